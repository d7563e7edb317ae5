package blackbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const steerByHeader = `steer { headers = { X-Canary = "^(?!never)" } }`

func TestSteeringComesAfterACookieAndBeforeTheWeights(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", "sticky {}",
		splitGroup("stable", 1_000_000, named(t, "stable")),
		splitGroup("canary", 0, steerByHeader, `steer { query = { canary = "*" } }`, named(t, "canary")),
		splitGroup("down", 0, `steer { query = { down = "*" } }`, harness.NewEndpoint(t, wire.HTTP1).HCL())))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		stable, canary := client.Get("/", "X-Canary: never"), client.Get("/?down", "X-Canary: yes")
		assert.Equal(t, "stable", stable.Body)
		assert.Equal(t, "canary", canary.Body)
		assertPinned(t, client, canary)
		assert.Equal(t, "canary", client.Get("/?canary").Body)
		assert.Equal(t, "stable", client.Get("/?canary", pinnedBy(t, stable)).Body)
		assert.Equal(t, "stable", client.Get("/?down").Body)
	})
}

func TestACacheNeverStandsBeforeSteeringByClient(t *testing.T) {
	t.Parallel()
	groups := func(steer string) string {
		return splitGroup("stable", 1, named(t, "stable")) + splitGroup("canary", 0, steer, named(t, "canary"))
	}
	for _, host := range []string{
		harness.Site("app.test", "cache {}", groups(steerByHeader)),
		harness.Host("app.test", "cache {}", harness.Location("/", groups(`steer { cookies = { beta = "*" } }`))),
	} {
		s := harness.New(t)
		s.WriteConfig(host)
		result := s.Exec("check", "-c", harness.ConfigFile)
		assert.NotZero(t, result.Code)
		assert.Contains(t, result.Stderr, "cache would give that group's replies to every client")
	}
	s := harness.Start(t, harness.Site("app.test", "cache {}", groups(`steer { query = { beta = "*" } }`)))
	assert.Equal(t, "canary", s.Get("app.test/?beta").Body)
	assert.Equal(t, "stable", s.Get("app.test/").Body)
}

func TestLargeWeightsAreSpreadEvenly(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", splitGroup("a", 749_999, named(t, "a")), splitGroup("b", 250_001, named(t, "b"))))
	assert.InDeltaMapValues(t, map[string]int{"a": 30, "b": 10}, tally(s.Dial(t, wire.HTTP1, "app.test"), 40), 2)
}

func TestABackupServesOnlyWhileNoOtherGroupCan(t *testing.T) {
	t.Parallel()
	main := harness.NewEndpoint(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", "sticky {}",
		harness.Block(`group "spare"`, "backup = true", named(t, "spare")), splitGroup("main", 1, main.HCL())))
	client := s.Dial(t, wire.HTTP1, "app.test")
	spare := client.Get("/")
	assert.Equal(t, "spare", spare.Body)
	assertPinned(t, client, spare)
	main.Serve(t, harness.Named("main"))
	assert.Equal(t, "main", client.Get("/", pinnedBy(t, spare)).Body)
}

func TestAStickyCookieHoldsWithinItsDomain(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("*", roundRobin, named(t, "a"), named(t, "b"),
		harness.Block("sticky", `domain = "app.test"`, "secure = true", `same_site = "unset"`)))
	first := s.Get("www.app.test/")
	assert.Regexp(t, `=[\w-]{22}; Path=/; HttpOnly; Domain=app.test; Secure$`, first.Fields.Get("Set-Cookie"))
	assertPinned(t, s.Dial(t, wire.HTTP1, "app.test"), first)
	assert.True(t, s.Get("otherapp.test/", pinnedBy(t, first)).Fields.Has("Set-Cookie"))
}

func TestEveryPartOfAHashKeyCounts(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("*", `balance = "hash"`, `hash_by = "uri"`, `hash_also = ["host"]`, named(t, "a"), named(t, "b")))
	for _, format := range []string{"app.test/?%d", "h%d.test/"} {
		seen := map[string]bool{}
		for i := range 30 {
			url := fmt.Sprintf(format, i)
			body := s.Get(url).Body
			assert.Equal(t, body, s.Get(url).Body)
			seen[body] = true
		}
		assert.Len(t, seen, 2, format)
	}
}

func TestALocationMayAllowHTTPAndStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "logging { access_log = true }", harness.Host("app.test", "self_signed = true",
		harness.Location("/quiet", "allow_http = true", "access_log = false", harness.Respond("quiet")),
		harness.Location("^(?i)/(?!quiet)(.*)", "allow_http = true", `redirect { to = "/new/{1}" }`),
		harness.Location("/", harness.Respond("secure"))))
	client := s.Dial(t, wire.HTTP1, "app.test")
	assert.Equal(t, "quiet", client.Get("/quiet").Body)
	assert.Equal(t, http.StatusPermanentRedirect, client.Get("/QUIET").Status)
	assert.Equal(t, "/new/loud", client.Get("/loud").Fields.Get("Location"))
	harness.Await(t, "the last line", func() bool { return strings.Contains(fmt.Sprint(s.AccessLog()), "/loud") })
	assert.Len(t, s.AccessLog(), 2)
}

func TestOnlyATrustedProxyNamesTheClientInTheChosenHeader(t *testing.T) {
	t.Parallel()
	site := harness.Site("app.test", harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-Real-IP"), " ", r.Header.Get("X-Client"))
	})).HCL())
	const chosen = `client_ip_header = "X-Client"`
	s := harness.Start(t, site, harness.Server(chosen, `trusted_proxies = ["127.0.0.1"]`))
	assert.Equal(t, "192.0.2.1 192.0.2.1", s.Get("app.test/", "X-Client: 192.0.2.1", "X-Forwarded-For: 192.0.2.2").Body)
	assert.Equal(t, "192.0.2.2 ", s.Get("app.test/", "X-Forwarded-For: 192.0.2.3, 192.0.2.2").Body)
	assert.Equal(t, "192.0.2.2 unknown", s.Get("app.test/", "X-Client: unknown", "X-Forwarded-For: 192.0.2.2").Body)
	assert.Equal(t, "127.0.0.1 ", s.Get("app.test/").Body)
	s.Reconfigure(site, harness.Server(chosen))
	assert.Equal(t, "127.0.0.1 ", s.Get("app.test/", "X-Client: 192.0.2.1").Body)
}

func TestAPortTakesAProxyHeaderFromItsOwnPeers(t *testing.T) {
	t.Parallel()
	address := harness.ReserveAddress(t)
	harness.Start(t, harness.Block(`tcp "web"`, harness.Set("listen", address), `proxy_protocol = ["127.0.0.1"]`, `ip_filter { allow = ["192.0.2.1"] }`,
		fmt.Sprintf("upstream %q {}", harness.Serve(t, wire.HTTP1, harness.Named("a")).Address)))
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\nGET / HTTP/1.0\r\n\r\n")
	reply, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Contains(t, string(reply), "200 OK")
}

func TestMistakesInSteeringAndLocationSettingsAreRefused(t *testing.T) {
	t.Parallel()
	const up = `upstream "127.0.0.1:1" {}`
	group := func(lines ...string) string { return harness.Block(`group "a"`, append(lines, up)...) }
	assertMarkedMistakes(t, harness.Site, map[string]string{
		group("weight = 1", "!steer {}"):                                  "steer has no condition",
		group("weight = 1", `!steer { query = { a = "^(" } }`):            "regular expression",
		group("backup = true", "!weight = 1"):                             "no effect on a backup",
		group("backup = true", "!"+steerByHeader):                         "no effect on a backup",
		up + "\n!allow_http = true":                                       "without a certificate",
		up + "\n!hash_also = [\"uri\"]":                                   "no effect",
		up + "\n!sticky { domain = \"a; b\" }":                            "must be a domain",
		up + "\n!error_pages { statuses = [404] }":                        "nowhere",
		up + "\n" + harness.Block("error_pages", "!statuses = [200]", up): "300 to 599",
	})
}
