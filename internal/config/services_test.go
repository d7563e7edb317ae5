package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestTheDefaultStoreFollowsTheEnvironment(t *testing.T) {
	enter(t, nil)
	for env, want := range map[[3]string]Store{
		{"/xdg", "/unit", "/home"}:    {URL: "file:/xdg/sluice/sluice.db", StateDir: "/xdg/sluice"},
		{"", "/unit:/other", "/home"}: {URL: "file:/unit/sluice.db", StateDir: "/unit"},
		{"relative", "", "/home"}:     {URL: "file:/home/.local/state/sluice/sluice.db", StateDir: "/home/.local/state/sluice"},
		{}:                            {URL: "memory:"},
	} {
		t.Setenv("XDG_STATE_HOME", env[0])
		t.Setenv("STATE_DIRECTORY", env[1])
		t.Setenv("HOME", env[2])
		assert.Equal(t, want, Defaults().Store)
		assert.Equal(t, want, mustLoad(t, ``).Store)
		assert.Equal(t, want, mustLoad(t, `store {}`).Store)
	}
}

func TestServiceSettingsReachTheConfig(t *testing.T) {
	chain, _ := newPair(t, tomorrow(), "ca")
	enter(t, files{"ca.pem": chain, "etc/s.hcl": "store {\nurl = \"file:a.db\"\nstate_dir = \"state\"\n}"})

	config := mustLoad(t, `include = ["etc/s.hcl"]
		admin {;token = "w";read_token = "r";advertise = "10.0.0.5:7555";}
		docker {;endpoint = "tcp://engine:2375";mode = "swarm";keep_stopped = "1s";}
		lets_encrypt {;email = "a@example.com";directory = "https://ca/dir";ca_file = "ca.pem";eab_key_id = "id";eab_key = "a2V5cw==";}`)

	assert.Equal(t, Store{"file:" + absolute("etc/a.db"), absolute("etc/state"), true}, config.Store)
	assert.Equal(t, &Admin{"127.0.0.1:7555", "w", "r", "10.0.0.5:7555"}, config.Admin)
	assert.Equal(t, &Docker{"tcp://engine:2375", "swarm", time.Second}, config.Docker)
	assert.Equal(t, &LetsEncrypt{"a@example.com", false, "https://ca/dir", chain, "id", "a2V5cw"}, config.LetsEncrypt)
	assert.Empty(t, config.State.Problems)

	config = mustLoad(t, `docker {};lets_encrypt { staging = true };store { state_dir = "/s" }`)
	assert.Equal(t, &Docker{Mode: "container", KeepStopped: 10 * time.Minute}, config.Docker)
	assert.Equal(t, "https://acme-staging-v02.api.letsencrypt.org/directory", config.LetsEncrypt.Directory)
	assert.Equal(t, Store{URL: "file:/s/sluice.db", StateDir: "/s"}, config.Store)

	config = mustLoad(t, `docker { enabled = false };lets_encrypt { enabled = false }`)
	assert.Nil(t, config.Docker)
	assert.Nil(t, config.LetsEncrypt)

	for written, want := range map[string]string{
		"memory:": "memory:", "file:///a/b.db": "file:/a/b.db", "REDIS://:p%2F@db/1": "redis://:p%2F@db/1", "rediss://db": "rediss://db",
		"postgresql:///db?host=/run": "postgres:///db?host=/run", "postgres://a:1,b:2/db": "postgres://a:1,b:2/db", "kubernetes://ns": "kubernetes://ns",
	} {
		assert.Equal(t, want, mustLoad(t, `store { url = "`+written+`" }`).Store.URL)
	}
}

func TestServiceSettingsThatCannotWorkAreRefused(t *testing.T) {
	enter(t, files{"junk": "junk"})
	const private = `lets_encrypt {;directory = "https://ca";`
	for text, want := range map[string]string{
		`store { url = "sluice.db" }`:                    `must start with "file:"`,
		`store { url = "file:" }`:                        `must name a file`,
		`store { url = "file://host/a" }`:                `must name a file`,
		`store { url = "memory:x" }`:                     `nothing after`,
		`store { url = "redis:db" }`:                     `must have the form`,
		`store { url = "postgres://u:1/2@db" }`:          `percent-encoded`,
		`store { url = "kubernetes://" }`:                `must name a namespace`,
		`store { url = "" }`:                             `url is empty`,
		`store { state_dir = "" }`:                       `state_dir is empty`,
		`admin { read_token = "r" }`:                     `set token too`,
		`admin {;token = "t";read_token = "t";}`:         `the same as token`,
		`admin {;token = "t";read_token = "a b";}`:       `read_token is sent in a header`,
		`admin { advertise = "0.0.0.0:1" }`:              `advertise must be`,
		`admin { advertise = "node" }`:                   `advertise must be`,
		`docker { mode = "compose" }`:                    `"container" or "swarm"`,
		`docker { endpoint = "/run/docker.sock" }`:       `must be a socket or an address`,
		`lets_encrypt { email = "Ops <a@example.com>" }`: `one plain address`,
		`lets_encrypt { directory = "http://ca" }`:       `must be the HTTPS URL`,
		`lets_encrypt { ca_file = "junk" }`:              `ca_file `,
		private + `staging = true;}`:                     `contradicts directory`,
		private + `eab_key_id = "i";}`:                   `set eab_key too`,
		private + `eab_key_id = "i";eab_key = "a+b/";}`:  `base64url`,

		`lets_encrypt {;eab_key_id = "i";eab_key = "a2V5";}`:        `no effect at Let's Encrypt`,
		`docker {};server {;http_address = "";https_address = "";}`: `both are switched off`,
		`lets_encrypt {};` + inHost(`tls = true`):                   `no automatic one, because a name without a domain`,
		`lets_encrypt {};` + inHost(`hsts {}`):                      `no automatic one`,
	} {
		_, err := loadText(t, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestServicesOpenTheDefaultAddresses(t *testing.T) {
	enter(t, nil)
	for text, open := range map[string]bool{`docker {}`: true, `lets_encrypt {}`: true, `store {};admin {}`: true, `store {}`: true, `admin {}`: false} {
		server := mustLoad(t, text).State.Server
		assert.Equal(t, [2]bool{open, open}, [2]bool{server.HTTPAddress == ":80", server.HTTPSAddress == ":443"}, text)
	}
}

func TestServicesNeedARestart(t *testing.T) {
	chain, _ := newPair(t, tomorrow(), "ca")
	enter(t, files{"ca.pem": chain})
	running := mustLoad(t, `admin {};docker {};lets_encrypt {}`)
	for text, want := range map[string][]string{
		`admin {;token = "w";read_token = "r";};docker {};lets_encrypt {};store {}`: nil,
		`admin { advertise = "a:1" };store { url = "memory:" }`:                     {"admin.advertise", "store.url", "lets_encrypt.enabled", "docker.enabled"},
		`admin {};store { state_dir = "s" };lets_encrypt { staging = true };docker {;endpoint = "unix:///s";mode = "swarm";keep_stopped = "0s";}`: {
			"store.state_dir", "lets_encrypt.staging", "docker.endpoint", "docker.mode", "docker.keep_stopped",
		},
		`admin {};docker {};lets_encrypt {;email = "a@b.c";directory = "https://ca";ca_file = "ca.pem";eab_key_id = "i";eab_key = "a2V5";}`: {
			"lets_encrypt.email", "lets_encrypt.directory", "lets_encrypt.ca_file", "lets_encrypt.eab_key_id", "lets_encrypt.eab_key",
		},
	} {
		assert.Equal(t, want, running.NeedsRestart(mustLoad(t, text)), text)
	}
}

func TestHostsWithoutACertificateGetAnAutomaticOne(t *testing.T) {
	enter(t, files{"later.hcl": `lets_encrypt {}`})
	automatic := &route.Certificate{Automatic: true}
	const up = `upstream "u:1" {};`
	for _, c := range []struct {
		name, inside string
		want         *route.Certificate
		warning      string
	}{
		{"a.com", `respond {}`, automatic, ""},
		{"a.com", `tls = true;hsts {};respond {}`, automatic, ""},
		{"a.com", `tcp {;` + up + `}`, automatic, ""},
		{"a.com", `tcp {;passthrough = true;` + up + `}`, nil, ""},
		{"a.com", `tls = false;respond {}`, nil, ""},
		{"a.com", `self_signed = true;respond {}`, &route.Certificate{}, ""},
		{"*", `respond {}`, nil, ""},
		{"a.test", `tls = false;respond {}`, nil, ""},
		{"a.test", `respond {}`, nil, `"a.test" stays on plain HTTP, because names under .test are not public`},
		{"*.a.com", `aliases = ["a.com"];respond {}`, automatic, `"*.a.com" is served with a self-signed certificate, because a wildcard`},
	} {
		stored, err := ParseHost(c.name, lines(c.inside), Untrusted{Source: route.Store, LetsEncrypt: NewLetsEncrypt()})
		require.NoError(t, err, c.inside)
		for _, state := range []route.State{stored, mustLoad(t, `include = ["later.hcl"];host "`+c.name+`" {;`+c.inside+`;}`).State} {
			assert.Equal(t, c.want, state.Hosts[0].Certificate, c.inside)
			if c.warning == "" {
				assert.Empty(t, state.Problems, c.inside)
			} else if assert.Len(t, state.Problems, 1, c.inside) {
				assert.Contains(t, state.Problems[0].Message, c.warning)
			}
		}
	}
}

func TestAPrivateCAMayBeAskedForMoreNames(t *testing.T) {
	private := &LetsEncrypt{Directory: "https://ca.internal/directory"}
	for want, names := range map[[2]bool][]string{
		{true, true}:   {"example.com", "a.github.io", "a.co.uk", "a.co.za", "xn--bcher-kva.de"},
		{false, true}:  {"192.0.2.1", "::1", "localhost", "com", "co.uk", "a.internal", "a.local", "a.test", "a.example", "a.home.arpa", "a.onion", "a_b.example.com"},
		{false, false}: {"*", "*.example.com"},
	} {
		for _, name := range names {
			for _, public := range []*LetsEncrypt{NewLetsEncrypt(), {Directory: stagingDirectory}} {
				assert.Equal(t, want, [2]bool{public.CanIssue(name) == nil, private.CanIssue(name) == nil}, name)
			}
		}
	}
}

func TestURLsLoseTheirPasswords(t *testing.T) {
	for url, want := range map[string]string{
		"memory:":                    "memory:",
		"file:/a@b/c.db":             "file:/a@b/c.db",
		"redis://db:6379/1":          "redis://db:6379/1",
		"redis://:hunter2@db":        "redis://:(redacted)@db",
		"redis://hunter2@db":         "redis://(redacted)@db",
		"redis://u:hunter@2@db":      "redis://u:(redacted)@db",
		"redis://:12/hunter2@db":     "redis://(redacted)",
		"redis://:hunter2":           "redis://(redacted)",
		"host=db password=hunter2":   "(redacted)",
		"postgres://u@db/d?a=b":      "postgres://u@db/d?a=b",
		"postgres://db?password=a@b": "postgres://(redacted)",

		"postgres://db/d?%70assword=x&sslpassword=y&sslmode=require": "postgres://db/d?%70assword=(redacted)&sslpassword=(redacted)&sslmode=require",
	} {
		assert.Equal(t, want, RedactURL(url))
	}
}
