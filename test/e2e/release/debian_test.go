//go:build e2e && linux

package release

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// TestDebianPackage follows the package from its installation to its purge, under a real systemd.
func TestDebianPackage(t *testing.T) {
	const (
		web     = "127.0.0.1:80"
		mainPID = "systemctl show --property=MainPID --value sluice"
		client  = "SLUICE_TOKEN=$(cat /etc/sluice/admin-token) sluice "
		write   = `printf %s "$2" >"$1"`
	)
	app := harness.Serve(t, wire.HTTP1, harness.Named("app"))
	packages := t.TempDir()
	shell(t, repository, `cp "$1" "$2/first.deb"; scripts/pack-deb "$3" "$4" 0.98.7 "$2/next.deb"`, released(packageFile), packages, released(programFile), runtime.GOARCH)
	m := boot(t, packages)

	t.Log("It starts with its own configuration")
	assert.NotContains(t, m.run("dpkg --install /mnt/first.deb"), "warning")
	awaitBody(t, web, "any.test/", "Sluice is running")
	assert.Equal(t, versionLine(version), m.run("/usr/bin/sluice version"))
	assert.Equal(t, "0.98.7~rc.1", m.run("dpkg-query --show --showformat='${Version}' sluice"))
	assert.Equal(t, "enabled", m.run("systemctl is-enabled sluice"))
	assert.Empty(t, m.run("dpkg --verify sluice; systemd-analyze verify sluice.service"))

	t.Log("It is confined")
	pid := m.run(mainPID)
	assert.Equal(t, "sluice:sluice", m.run(`stat --format=%U:%G "/proc/$1"`, pid))
	status := m.run(`cat "/proc/$1/status"`, pid)
	const bindService = "0000000000000400"
	for _, line := range []string{"CapEff:\t" + bindService, "CapBnd:\t" + bindService, "NoNewPrivs:\t1", "Seccomp:\t2"} {
		assert.Contains(t, status, line)
	}
	m.run("systemd-analyze security --threshold=20 sluice.service")
	assert.Equal(t, "root:sluice 750\nroot:sluice 640\nsluice:sluice 700", m.run("stat --format='%U:%G %a' /etc/sluice /etc/sluice/admin-token /var/lib/sluice"))
	assert.Equal(t, 401, harness.Get(t, "127.0.0.1:7555", "127.0.0.1:7555/api/v1/status").Status)

	t.Log("It proxies the hosts of a file, and stored ones")
	m.run(write, "/etc/sluice/conf.d/app.hcl", harness.Site("app.test", app.HCL())+harness.Host("secure.test", "self_signed = true", harness.Location("/", app.HCL())))
	m.run("systemctl reload sluice")
	awaitBody(t, web, "app.test/", "app")
	assert.Equal(t, "app", wire.Dial(t, wire.HTTP2TLS, "127.0.0.1:443", "secure.test").Get("/").Body)
	m.run(write, "/tmp/stored.hcl", harness.Site("stored.test", app.HCL()))
	m.run(client + "apply -f /tmp/stored.hcl")
	awaitBody(t, web, "stored.test/", "app")

	t.Log("Its user backs up and restores the store that it serves")
	const store = "setpriv --reuid=sluice --regid=sluice --init-groups --reset-env sluice store -c /etc/sluice/config.hcl "
	m.run("umask 077; " + store + "export >/tmp/backup.jsonl")
	m.run(client + "delete route stored.test")
	awaitBody(t, web, "stored.test/", "Sluice is running")
	m.run(store + "import --replace - </tmp/backup.jsonl")
	awaitBody(t, web, "stored.test/", "app")

	t.Log("A mistake fails a reload and holds up a package's restart, and the process serves on")
	m.run(write, "/etc/sluice/conf.d/mistake.hcl", "hots {}")
	_, err := m.try("systemctl reload sluice")
	assert.Error(t, err)
	assert.Contains(t, m.run("dpkg --install /mnt/first.deb"), "The old Sluice serves on")
	m.run("rm /etc/sluice/conf.d/mistake.hcl")
	assert.Equal(t, "app", harness.Get(t, web, "app.test/").Body)
	require.Equal(t, pid, m.run(mainPID))

	t.Log("An upgrade restarts it, and keeps the configuration, the token and the state")
	token := m.run("cat /etc/sluice/admin-token")
	assert.Regexp(t, "^[0-9a-f]{64}$", token)
	m.run(`printf %s "$1" >>/etc/sluice/config.hcl`, harness.Site("edited.test", app.HCL()))
	m.run("dpkg --refuse-downgrade --install /mnt/next.deb")
	assert.NotEqual(t, pid, m.run(mainPID))
	for _, host := range []string{"app", "edited", "stored"} {
		awaitBody(t, web, fmt.Sprintf("%s.test/", host), "app")
	}
	assert.Equal(t, token, m.run("cat /etc/sluice/admin-token"))

	t.Log("Removal stops it, and only a purge deletes its data")
	m.run("dpkg --remove sluice; test ! -e /usr/bin/sluice; ls /etc/sluice/config.hcl /var/lib/sluice/sluice.db")
	_, err = fetch(t, web, "app.test/")
	assert.ErrorContains(t, err, "connection refused")
	m.run("dpkg --purge sluice")
	assert.Equal(t, "/etc/sluice/conf.d/app.hcl", m.run("find /etc/sluice /etc/systemd/system /var/lib/systemd ! -type d -path '*sluice*'; test ! -e /var/lib/sluice"))
}
