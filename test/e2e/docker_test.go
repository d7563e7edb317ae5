//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const dockerPlainHTTP = "--label=sluice.tls=false"

// dockerProxy is a Sluice that serves an engine's containers.
type dockerProxy struct{ controller }

func dockerConfig(endpoint, admin string, lines ...string) string {
	return harness.Block("docker", append(lines, "enabled = true", harness.Set("endpoint", endpoint))...) +
		harness.Block("admin", harness.Set("listen", admin), harness.Set("token", adminToken))
}

func startDockerProxy(t *testing.T, engine *testbed.Docker, lines ...string) dockerProxy {
	return dockerProxy{controller{harness.Start(t, dockerConfig(engine.Endpoint(), "127.0.0.1:0", lines...)), t}}
}

// runDockerProxy runs Sluice in a container named "proxy", with automatic certificates on.
func runDockerProxy(t *testing.T, engine *testbed.Docker, lines ...string) dockerProxy {
	s := harness.New(t)
	s.WriteConfig(
		dockerConfig("unix:///engine.sock", ":7555", lines...),
		harness.Block("server", `http_address = ":80"`),
		harness.Block("lets_encrypt", "enabled = true", `directory = "https://127.0.0.1:1/never-asked"`),
	)
	args := []string{"run", "--detach", "--name=proxy", "--hostname=another-name", "--env=XDG_STATE_HOME=/state",
		"--volume=" + engine.Socket() + ":/engine.sock", "--volume=" + harness.Binary(t) + ":/sluice:ro", "--volume=" + s.Dir + ":/config:ro"}
	for _, libraries := range []string{"/lib", "/lib64"} { // a test's build may be linked to the C library
		if _, err := os.Stat(libraries); err == nil {
			args = append(args, "--volume="+libraries+":"+libraries+":ro")
		}
	}
	engine.Run(append(args, testbed.DockerImage, "/sluice", "run", "-c", "/config/"+harness.ConfigFile)...)
	ip := engine.Run("inspect", "--format={{.NetworkSettings.Networks.bridge.IPAddress}}", "proxy")
	s.HTTP, s.Admin = ip+":80", ip+":7555"
	harness.Await(t, "Sluice is ready", func() bool { return strings.Contains(engine.Logs("proxy"), `"msg":"ready"`) })
	return dockerProxy{controller{s, t}}
}

func (p dockerProxy) status() sourceStatus { return p.statusOf("docker") }

func (p dockerProxy) awaitProblem(origin, part string) (message string) {
	p.t.Helper()
	return p.awaitProblemOf("docker", origin, part)
}

// awaitUpstreams asks the admin API: a retry would hide from requests that a stopped container is still listed.
func (p dockerProxy) awaitUpstreams(host string, want int) {
	p.t.Helper()
	harness.Await(p.t, fmt.Sprintf("%s has %d upstreams", host, want), func() bool {
		count := 0
		for line := range strings.Lines(harness.Get(p.t, p.Admin, p.Admin+"/metrics", "Authorization: Bearer "+adminToken).Body) {
			if strings.HasPrefix(line, "sluice_upstream_healthy{") && strings.Contains(line, `"docker:`+host+`/"`) {
				count++
			}
		}
		return count == want
	})
}

func TestDockerContainersComeAndGo(t *testing.T) {
	engine := testbed.StartDocker(t)
	engine.RunWeb("one", "shop.test")
	sluice := startDockerProxy(t, engine, `keep_stopped = "3s"`)
	sluice.awaitAnswers("shop.test/", "one")

	engine.RunWeb("two", "shop.test,www.shop.test", "--health-cmd=busybox test -e /well", "--health-interval=200ms", "--health-retries=1", "--health-start-period=1h")
	sluice.awaitAnswers("www.shop.test/", "503")
	assert.Equal(t, []string{"one"}, sluice.answers("shop.test/"), "before its first health check has passed")
	engine.Run("exec", "two", "busybox", "touch", "/well")
	sluice.awaitAnswers("shop.test/", "one", "two")

	engine.Run("pause", "one")
	sluice.awaitUpstreams("shop.test", 1)
	assert.Equal(t, []string{"two"}, sluice.answers("shop.test/"))
	engine.Run("unpause", "one")
	sluice.awaitAnswers("shop.test/", "one", "two")

	engine.Run("exec", "two", "busybox", "rm", "/well")
	sluice.awaitUpstreams("shop.test", 1)
	assert.Equal(t, []string{"one"}, sluice.answers("shop.test/"), "once the other is unhealthy")

	engine.RunWeb("typo", "shop.test", "--label=sluice.path=/admin", "--label=sluice.block=ip_filter {}")
	sluice.awaitProblem("container typo", "did you mean sluice.blocks?")
	assert.Equal(t, []string{"503"}, sluice.answers("shop.test/admin"))
	assert.Equal(t, []string{"one"}, sluice.answers("shop.test/"))

	engine.RunWeb("guarded", "ops.test", "--network=host", `--label=sluice.blocks=basic_auth { user = "ops"  pass = "secret" }`)
	const credentials = "Authorization: Basic b3BzOnNlY3JldA=="
	harness.Await(t, "the host's network is served", func() bool { return sluice.Get("ops.test/", credentials).Body == "guarded" })
	engine.Run("stop", "guarded")
	sluice.awaitUpstreams("ops.test", 0)
	assert.Equal(t, http.StatusServiceUnavailable, sluice.Get("ops.test/", credentials).Status)
	assert.Equal(t, http.StatusUnauthorized, sluice.Get("ops.test/").Status)
	sluice.awaitAnswers("ops.test/", "404")
}

// Its CA is Let's Encrypt, so every name here is one that is never ordered.
func TestRunDockerNeedsNoFile(t *testing.T) {
	engine := testbed.StartDocker(t)
	s := harness.New(t)
	s.Env = []string{"DOCKER_HOST=" + engine.Endpoint(), "SLUICE_ADMIN_TOKEN=" + adminToken}
	sluice := dockerProxy{controller{s.Run("run", "--docker", "--admin=127.0.0.1:0"), t}}
	s.HTTP, s.HTTPS = "127.0.0.1:80", "127.0.0.1:443"

	engine.RunWeb("shop", "shop.test")
	sluice.awaitAnswers("shop.test/", "shop")
	assert.Contains(t, sluice.awaitProblem("container shop", "stays on plain HTTP"), "sluice.tls=false")

	engine.RunWeb("ops", "ops.test", "--label=sluice.tls=self-signed")
	sluice.awaitAnswers("ops.test/", "308")
	harness.Await(t, "HTTPS is served", func() bool { return s.Dial(t, wire.HTTP1TLS, "ops.test").Get("/").Body == "ops" })
	harness.Await(t, "the state folder has the local copy", func() bool {
		copies, _ := filepath.Glob(s.Path(".local/state/sluice/docker-*.json")) // the pattern is valid
		return copies != nil
	})
	assert.Empty(t, s.Logs("ordering a certificate"))
}

func TestAContainerGetsAnAutomaticCertificate(t *testing.T) {
	engine := testbed.StartDocker(t)
	ca := testbed.StartPebble(t, testbed.PebbleOptions{})
	s := harness.Start(t, acmeSettings(ca), harness.Block("docker", "enabled = true", harness.Set("endpoint", engine.Endpoint())))
	newACMEBalancer(t, ca.HTTP).sendTo(s.HTTP)
	engine.RunWeb("shop", "shop.test")
	acmeAwait(t, ca, "shop.test", nil, s)
	assert.Equal(t, "shop", s.Dial(t, wire.HTTP1TLS, "shop.test").Get("/").Body)
}

func TestRoutesOutliveTheDockerEngine(t *testing.T) {
	engine := testbed.StartDocker(t)
	sluice := startDockerProxy(t, engine)
	engine.RunWeb("shop", "shop.test", "--restart=always")
	engine.RunWeb("job", "job.test", "--rm")
	sluice.awaitAnswers("shop.test/", "shop")
	sluice.awaitAnswers("job.test/", "job")

	engine.KillEngine()
	sluice.awaitProblem("Docker engine "+engine.Endpoint(), "the last known routes stay in use")
	assert.True(t, sluice.status().Degraded)
	assert.Equal(t, []string{"shop"}, sluice.answers("shop.test/"))
	assert.Equal(t, http.StatusOK, sluice.probe("/readyz"))

	heals := func() {
		t.Helper()
		engine.StartEngine()
		harness.Await(t, "Sluice has healed", func() bool {
			answers := sluice.answers("shop.test/")
			require.NotContains(t, answers, "404")
			return !sluice.status().Degraded && slices.Equal(answers, []string{"shop"})
		})
		assert.Empty(t, sluice.status().Problems)
		assert.Equal(t, []string{"503"}, sluice.answers("job.test/"), "the engine has removed this one")
	}
	heals()
	engine.StopEngine()
	heals()
	engine.RunWeb("new", "new.test")
	sluice.awaitAnswers("new.test/", "new")
}

func TestSluiceInADockerContainer(t *testing.T) {
	engine := testbed.StartDocker(t)
	sluice := runDockerProxy(t, engine)
	assert.Contains(t, engine.Logs("proxy"), "would be lost with this container")
	engine.Run("network", "create", "apps")
	t.Cleanup(func() { engine.Run("rm", "--force", "proxy", "shop"); engine.Run("network", "rm", "apps") })
	engine.RunWeb("shop", "shop.test", "--network=apps", dockerPlainHTTP)

	command := strings.Split(sluice.awaitProblem("container shop", "shares no network"), "`")[1]
	assert.Equal(t, []string{"503"}, sluice.answers("shop.test/"))
	engine.Run(strings.Fields(command)[1:]...)
	sluice.awaitAnswers("shop.test/", "shop")

	engine.Run("run", "--detach", "--network=container:shop", "--label=sluice.enable=true", "--label=sluice.host=sidecar.test", "--label=sluice.port=8080", dockerPlainHTTP,
		"--stop-signal=KILL", testbed.DockerImage, "busybox", "sleep", "1h")
	sluice.awaitAnswers("sidecar.test/", "shop")

	engine.RunWeb("outside", "outside.test", "--network=host", dockerPlainHTTP)
	sluice.awaitAnswers("outside.test/", "outside")
}

func TestDockerSwarmTasksAreBalanced(t *testing.T) {
	engine := testbed.StartDocker(t)
	sluice := runDockerProxy(t, engine, `mode = "swarm"`)
	sluice.awaitProblem("Docker engine unix:///engine.sock", "not a Swarm manager")

	engine.Run("swarm", "init", "--advertise-addr=127.0.0.1", "--listen-addr=127.0.0.1")
	// The name sorts after "ingress", which a published port puts every task on.
	engine.Run("network", "create", "--driver=overlay", "--attachable", "web")
	engine.Run("network", "connect", "web", "proxy")
	engine.Run(append([]string{"service", "create", "--detach", "--no-resolve-image", "--name=shop", "--hostname=task{{.Task.Slot}}",
		"--network=web", "--publish=8081:8080", "--label=sluice.enable=true", "--label=sluice.host=shop.test", dockerPlainHTTP}, testbed.DockerWeb()...)...)
	sluice.awaitAnswers("shop.test/", "task1")
	assert.Empty(t, sluice.status().Problems)
	engine.Run("service", "scale", "--detach", "shop=2")
	sluice.awaitAnswers("shop.test/", "task1", "task2")

	engine.Run("service", "update", "--detach", "--label-add=sluice.network=ingress", "shop")
	sluice.awaitProblem("service shop", "its networks are [web]")
	engine.Run("service", "update", "--detach", "--label-rm=sluice.network", "shop")
	sluice.awaitAnswers("shop.test/", "task1", "task2")
	engine.Run("service", "scale", "--detach", "shop=0")
	sluice.awaitUpstreams("shop.test", 0)
	assert.Equal(t, []string{"503"}, sluice.answers("shop.test/"))
}
