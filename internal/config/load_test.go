package config

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

type files map[string]string

// enter makes a new working directory that holds the files.
func enter(t testing.TB, contents files) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range contents {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

// loadText loads text as c.hcl in the working directory. A ";" stands for a line break.
func loadText(t *testing.T, text string) (*Config, error) {
	t.Helper()
	require.NoError(t, os.WriteFile("c.hcl", []byte(strings.ReplaceAll(text, ";", "\n")), 0o600))
	return Load("c.hcl")
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	config, err := loadText(t, text)
	require.NoError(t, err)
	return config
}

func site(name string) string { return fmt.Sprintf("host %q {\nrespond {}\n}\n", name) }

func hostNames(config *Config) []string {
	var names []string
	for _, host := range config.State.Hosts {
		names = append(names, host.Name)
	}
	return names
}

func newPair(t *testing.T, notAfter time.Time, names ...string) (chain, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: names, NotAfter: notAfter}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))
}

func tomorrow() time.Time { return time.Now().Add(24 * time.Hour) }

func TestSettingsReachTheModel(t *testing.T) {
	chain, key := newPair(t, tomorrow(), "example.com", "*.example.com")
	enter(t, files{"etc/a.pem": chain, "etc/a.key": key, "etc/token": "s3cret\r\n", "etc/c.hcl": `host "Example.com" {
  aliases = ["*.example.com"]
  locked  = true
  certificate {
    pem = "a.pem"
    key = file("a.key")
  }
  location "/a" {
    balance       = "hash"
    hash_by       = "header:${env("ID_HEADER")}"
    max_in_flight = num_cpus() * 2
    timeouts { idle = "5s" }
    health_check { path = "/up" }
    upstream "app:81" { weight = env("UNSET_WEIGHT", 3) }
    upstream "unix:app.sock" { protocol = "http2" }
    upstream "secure:8443" {
      tls { ca = "a.pem" }
    }
  }
  location "/a" {
    exact = true
    respond { priority = 7 }
  }
}
server {
  trusted_proxies = ["10.0.0.0/8"]
  drain_timeout   = "1m"
}
logging {
  level  = "DEBUG"
  format = "json"
}
admin { token = file("token") }
kubernetes {
  namespaces     = ["b", "a", "b"]
  kubeconfig     = "kube.yaml"
  external_names = true
}`})
	t.Setenv("ID_HEADER", "X-Id")

	config, err := Load("etc/c.hcl")
	require.NoError(t, err)

	server := route.NewServer()
	server.TrustedProxies, server.DrainTimeout = route.Networks{{Prefix: netip.MustParsePrefix("10.0.0.0/8")}}, time.Minute
	check := &route.HealthCheck{}
	check.SetDefaults()
	check.Path = "/up"
	timeouts := route.Timeouts{Idle: 5 * time.Second}
	timeouts.SetDefaults()
	respond := route.Block{Name: "respond", Priority: 7, Settings: &route.Respond{Status: 200, ContentType: "text/plain; charset=utf-8"}}
	assert.Equal(t, route.State{
		Server: server,
		Hosts: []*route.Host{{
			Name: "example.com", Aliases: []string{"*.example.com"}, Origin: "etc/c.hcl:1", Locked: true,
			Certificate: &route.Certificate{PEM: chain, Key: key},
			Locations: []route.Location{
				{Path: route.Path{Text: "/a"}, Origin: "etc/c.hcl:8", Timeouts: timeouts, Backend: "file:example.com/a"},
				{Path: route.Path{Text: "/a", Exact: true}, Origin: "etc/c.hcl:20", Blocks: []route.Block{respond}},
			},
		}},
		Backends: map[route.BackendID]*route.Backend{"file:example.com/a": {
			Balance: route.Hash, HashBy: route.Key{Kind: route.HeaderKey, Name: "X-Id"}, MaxInFlight: 2 * runtime.GOMAXPROCS(0), HealthCheck: check,
			Upstreams: []route.Upstream{
				{Address: "app:81", Weight: 3},
				{Address: absolute("etc/app.sock"), Unix: true, Weight: 1, Protocol: route.HTTP2},
				{Address: "secure:8443", Weight: 1, TLS: &route.UpstreamTLS{CA: chain}},
			},
		}},
	}, config.State)
	assert.Equal(t, Logging{slog.LevelDebug, "json"}, config.Logging)
	assert.Equal(t, &Admin{Listen: "127.0.0.1:7555", Token: "s3cret"}, config.Admin)
	assert.Equal(t, &Kubernetes{IngressClass: "sluice", Namespaces: []string{"a", "b"}, Kubeconfig: absolute("etc/kube.yaml"), ExternalNames: true, WriteStatus: true}, config.Kubernetes)
}

func TestAHostsRespondAnswersEveryPath(t *testing.T) {
	enter(t, nil)
	for text, want := range map[string]int{
		``:                              1,
		`location "/" {}`:               1,
		`location "/a" {}`:              2,
		`location "/" { exact = true }`: 2,
	} {
		locations := mustLoad(t, `host "a" {;respond {};`+text+`;}`).State.Hosts[0].Locations
		require.Len(t, locations, want, text)
		assert.Equal(t, route.Path{Text: "/"}, locations[want-1].Path)
	}
}

func TestBackendIDsAreReadableAndDistinct(t *testing.T) {
	enter(t, nil)
	const up = `;upstream "u:1" {};};`
	config := mustLoad(t, `host "a" {;location "/x" {`+up+`location "/x" {;exact = true`+up+`location "^/x" {`+up+`}
		host "a" {;listen = [":82", ":81"];location "/x" {`+up+`}`)

	assert.Len(t, config.State.Backends, 4)
	for _, id := range []route.BackendID{"file:a/x", "file:a=/x", "file:a^/x", "file:a@:81,:82/x"} {
		assert.Contains(t, config.State.Backends, id)
	}
}

func TestOnlyAddressesThatAreWrittenOrNeededAreOpened(t *testing.T) {
	enter(t, nil)
	const secure = `host "s" {;self_signed = true;respond {};`
	for text, want := range map[string][2]string{
		``:                                  {"", ""},
		site("a"):                           {":80", ""},
		secure + `}`:                        {":80", ":443"},
		secure + `listen = [":80"];}`:       {"", ""},
		`kubernetes {}`:                     {":80", ":443"},
		`kubernetes { enabled = false }`:    {"", ""},
		`server { https_address = ":443" }`: {"", ":443"},
		`server { http_address = "" };` + secure + `}`:                        {"", ":443"},
		`kubernetes {};` + secure + `listen = [":443"];}`:                     {":80", ":443"},
		`server {;http_address = ":0";https_address = ":0";};` + secure + `}`: {":0", ":0"},
	} {
		server := mustLoad(t, text).State.Server
		assert.Equal(t, want, [2]string{server.HTTPAddress, server.HTTPSAddress}, text)
	}
}

func TestIncludesAreRelativeOrderedAndTakenOnce(t *testing.T) {
	enter(t, files{
		"[x]/c.hcl":             `include = ["sites/*.hcl", "sites/a.hcl", "none/*.hcl", "teams/*/hosts.hcl", "link.hcl"]` + "\n" + site("main"),
		"[x]/sites/b.hcl":       `include = ["../c.hcl", "deep/*"]` + "\n" + site("b"),
		"[x]/sites/a.hcl":       site("a"),
		"[x]/sites/.#a.hcl":     "an editor's lock",
		"[x]/sites/d.hcl/note":  "in a directory",
		"[x]/sites/deep/c":      site("c"),
		"[x]/teams/1/hosts.hcl": site("team"),
		"[x]/teams/2/other":     "not matched",
		"[x]/teams/README":      "not a directory",
	})
	require.NoError(t, os.Symlink("sites/a.hcl", "[x]/link.hcl"))

	config, err := Load("[x]/c.hcl")

	require.NoError(t, err)
	assert.Equal(t, []string{"main", "a", "b", "c", "team"}, hostNames(config))
}

func TestEncodingsGiveTheCleanResult(t *testing.T) {
	enter(t, nil)
	const clean = "# note\nhost \"xn--bcher-kva.example\" {\n  respond {\n    body = <<EOT\nhi\nEOT\n  }\n}\n"
	want := mustLoad(t, clean).State
	for _, text := range []string{
		"\ufeff" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, "  ", "\t"),
		strings.Replace(clean, "xn--bcher-kva", "BÜCHER", 1),
	} {
		assert.Equal(t, want, mustLoad(t, text).State, "%q", text)
	}
}

func TestASecretLosesWhatItsFileAdds(t *testing.T) {
	for saved, want := range map[string]string{
		"open sesame\n":            "open sesame",
		"\ufeffopen sesame\r\n":    "open sesame",
		"open sesame \t\n  \n\n ":  "open sesame",
		" its own blanks, no end ": " its own blanks, no end ",
	} {
		enter(t, files{"pass": saved})
		inFile := mustLoad(t, `host "a" {;basic_auth {;user = "u";pass = file("pass");};respond {};}`).State.Hosts[0].Blocks
		secret := &AuthSecret{Name: "staff", Data: map[string][]byte{"pass": []byte(saved)}}
		locations, _, err := ParseLocation("a", route.Path{Text: "/"}, `basic_auth { user = "u" }`, Untrusted{Source: route.Kubernetes, Secret: secret})
		require.NoError(t, err)
		for _, block := range []route.Block{inFile[0], locations[0].Blocks[0]} {
			assert.Equal(t, want, block.Settings.(*route.BasicAuth).Pass, "%q", saved)
		}
	}
}

func TestDoubtfulCertificatesLoadWithAWarning(t *testing.T) {
	chain, key := newPair(t, time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), "a")
	enter(t, files{"both.pem": key + chain})

	config := mustLoad(t, `host "a" {;aliases = ["b", "*"];certificate {;pem = "both.pem";key = "both.pem";};respond {};}`)

	assert.Equal(t, []route.Problem{
		{Origin: "c.hcl:4", Message: `the certificate of host "a" expired at 2020-01-02T00:00:00Z: renew it`},
		{Origin: "c.hcl:4", Message: `the certificate does not cover "b", so clients will refuse it: get one that lists this name`},
	}, config.State.Problems)
}

func TestNeedsRestartNamesEachSetting(t *testing.T) {
	enter(t, nil)
	running := mustLoad(t, `admin {};kubernetes { namespaces = ["a", "b"] }`)
	for text, want := range map[string][]string{
		`admin { token = "t" };kubernetes { namespaces = ["b", "a"] };logging { level = "warn" };server { http_address = ":1" }`: nil,
		`logging { format = "text" }`: {"admin", "logging.format", "kubernetes.enabled"},
		`admin { listen = "[::1]:1" };kubernetes {;ingress_class = "x";kubeconfig = "k";external_names = true;}`: {
			"admin.listen", "kubernetes.ingress_class", "kubernetes.namespaces", "kubernetes.kubeconfig", "kubernetes.external_names",
		},
	} {
		assert.Equal(t, want, running.NeedsRestart(mustLoad(t, text)), text)
	}
}

func manyHosts(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "host \"h%d.example.com\" {\n  location \"/\" {\n    upstream \"app%[1]d:80\" { weight = 2 }\n  }\n}\n", i)
	}
	return text.String()
}

func TestAllocationGrowsNoFasterThanTheHosts(t *testing.T) {
	enter(t, files{"200": manyHosts(200), "2000": manyHosts(2000)})
	allocated := func(path string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Load(path)
		require.NoError(t, err)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	assert.Less(t, allocated("2000"), 15*allocated("200"))
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprintf("hosts=%d", n), func(b *testing.B) {
			enter(b, files{"c.hcl": manyHosts(n)})
			for b.Loop() {
				_, err := Load("c.hcl")
				require.NoError(b, err)
			}
		})
	}
}
