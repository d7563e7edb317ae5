package proxy_test

import (
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
)

// startExplained serves one host of each kind, and returns what replaces the names of ports in URLs.
func startExplained(t *testing.T) (*proxy.Proxy, *strings.Replacer) {
	t.Helper()
	file := withHost(t, fileState(), "up", "127.0.0.1:1", "127.0.0.1:2")
	at := func(path string) route.Location { return route.Location{Path: route.Path{Text: path}, Backend: "up"} }
	exact, posted, broken, answered, empty := at("/users/me"), at("/users/:id"), at("/broken"), at("/hello"), at("/empty")
	exact.Path.Exact, broken.Fault, empty.Backend = true, "no such Service", ""
	posted.Match = &route.Match{Methods: []string{"POST"}, Headers: map[string]route.ValuePattern{"X-Key": "secret"}}
	answered.Blocks = []route.Block{blockNamed("respond")}
	root := []route.Location{at("/")}
	file.Hosts = []*route.Host{
		{Name: "app.test", Locations: []route.Location{at("/users"), at("/users/:id"), posted, exact, at(`^/users/\d+$`), broken, answered, empty}},
		{Name: "*", Locations: []route.Location{at("/any")}},
		{Name: "*.wild.test", Locations: root},
		{Name: "own.wild.test", Locations: root},
		{Name: "xn--bcher-kva.test", Locations: root},
		{Name: "back.test", FallsBack: true, Locations: []route.Location{at("/only")}},
		{Name: "secure.test", Certificate: &route.Certificate{}, Locations: root},
		{Name: "locked.test", Origin: "f:1", Locked: true, Locations: root},
		{Name: "taken.test", Locations: root},
		{Name: "pass.test", TCP: &route.TCP{Mode: route.Passthrough}, Locations: root},
		{Name: "tcp/db", TCP: &route.TCP{}, Listen: []string{"127.0.0.1:0"}, Locations: root},
		{Name: "apart.test", Listen: []string{"localhost:0"}, Locations: root},
	}
	p, _, _ := start(t, file, route.Store)
	require.NoError(t, p.Publish(route.Store, route.State{Hosts: []*route.Host{{Name: "locked.test"}, {Name: "taken.test", Origin: "s", Fault: "unreadable"}}}))
	var ports []string
	for i, l := range p.Status().Listeners {
		_, port, _ := net.SplitHostPort(l.Address)
		ports = append(ports, []string{"PLAIN", "APART", "SECURE", "RAW"}[i], port)
	}
	return p, strings.NewReplacer(ports...)
}

func TestExplainNamesTheWinnerAndEachLoser(t *testing.T) {
	p, ports := startExplained(t)
	const forwarded = "forwarded to 2 upstreams"
	for _, c := range []struct {
		url, outcome, served string
		status               int
		// losers are patterns, and leave out the host "*" where it is merely less specific.
		losers []string
	}{
		{"APP.test./x/../users//%6de", forwarded + " (listener http 127.0.0.1:PLAIN)", "app.test =/users/me", 0,
			[]string{"^/users: .* is exact", "^/users/:id: .* is exact", "does not meet its match on method, header:x-key$"}},
		{"app.test/users/7", forwarded, `app.test ^/users/\d+$`, 0, []string{"regular expression", "regular expression", "does not meet"}},
		{"app.test/users/bo?x=y#z", forwarded, "app.test /users/:id", 0, []string{`^/users: the location "/users/:id" is more specific`, "does not meet"}},
		{"app.test", "404: no location matches", "app.test", 404, nil},
		{"app.test/broken", "503: no such Service", "app.test /broken", 503, nil},
		{"app.test/empty", "503: no upstream is available", "app.test /empty", 503, nil},
		{"app.test/hello", "answered by the block respond", "app.test /hello", 0, nil},
		{"app.test/%zz", "400: the path holds a broken percent escape", "", 400, nil},
		{"a.wild.test", forwarded, "*.wild.test /", 0, nil},
		{"own.wild.test", forwarded, "own.wild.test /", 0, []string{`^\*.wild.test: the name "own.wild.test" is more specific`}},
		{"http://user:password@Bücher.test", forwarded, "xn--bcher-kva.test /", 0, nil},
		{"other.test/any", forwarded, "* /any", 0, nil},
		{"back.test/any", forwarded, "* /any", 0, []string{"^back.test: .* falls back"}},
		{"back.test/none", "404: no location matches", "*", 404, []string{"^back.test: .* falls back"}},
		{"secure.test", forwarded + " (listener https 127.0.0.1:SECURE)", "secure.test /", 0, nil},
		{"http://secure.test/a?b", "308: redirected to https://secure.test:SECURE/a?b", "secure.test", 308, nil},
		{"http://secure.test:SECURE", "400: this port speaks HTTPS", "", 400, nil},
		{"https://app.test:PLAIN", "refused: this port speaks plain HTTP", "", 0, nil},
		{"http://app.test:1", "refused: no listener", "", 0, []string{"^app.test: .* own addresses", `^\*: .* own addresses`}},
		{"locked.test", forwarded, "locked.test /", 0, []string{"^locked.test: the file has locked this name in f:1"}},
		{"taken.test", "503: this route is not set up correctly: unreadable", "taken.test", 503, []string{"^taken.test: the source store ranks higher"}},
		{"pass.test", "the connection is " + forwarded, "pass.test /", 0, nil},
		{"http://pass.test/any", "308: redirected to https://pass.test:SECURE/any", "pass.test", 308, nil},
		{"tcp://localhost:RAW", "the connection is " + forwarded, "tcp/db /", 0, []string{"own addresses"}},
		{"apart.test/any", forwarded, "* /any", 0, []string{"^apart.test: it listens only on localhost:0"}},
		{"apart.test:APART", forwarded, "apart.test /", 0, []string{"own addresses"}},
		{"other.test:APART", "404: no host matches", "", 404, []string{"own addresses"}},
	} {
		t.Run(c.url, func(t *testing.T) {
			e, err := p.Explain("", ports.Replace(c.url), nil)
			require.NoError(t, err)
			assert.Regexp(t, "^"+regexp.QuoteMeta(ports.Replace(c.outcome)), e.Outcome)
			assert.Equal(t, c.status, e.Status)
			assert.NotContains(t, e.URL, "password")
			served := ""
			if e.Host != nil {
				served = e.Host.Name
			}
			if e.Location != nil {
				served += " " + e.Location.Name
			}
			assert.Equal(t, c.served, served)
			var losers []string
			for _, l := range e.Losers {
				if l.Name != "*" || !strings.HasSuffix(l.Reason, "is more specific") {
					losers = append(losers, l.Name+": "+l.Reason)
				}
			}
			require.Len(t, losers, len(c.losers))
			for i, pattern := range c.losers {
				assert.Regexp(t, pattern, losers[i])
			}
		})
	}
	assert.NotContains(t, metricsText(p), "sluice_requests_total")
}

func TestExplainTakesTheMethodAndHeaders(t *testing.T) {
	p, _ := startExplained(t)
	e, err := p.Explain("POST", "http://127.0.0.1/users/b%6f", http.Header{"Host": {"app.test"}, "X-Key": {"secret"}})
	require.NoError(t, err)
	assert.Equal(t, "/users/bo", e.Path)
	assert.Equal(t, map[string]string{"id": "bo"}, e.Captures)
	require.Len(t, e.Losers, 3)
	assert.Equal(t, "*", e.Losers[0].Name)
	assert.Contains(t, e.Losers[2].Reason, "has more conditions")

	e, err = p.Explain("GET", "https://secure.test", http.Header{"Host": {"pass.test"}})
	require.NoError(t, err)
	assert.Equal(t, http.StatusMisdirectedRequest, e.Status)
}

func TestExplainRunsNoBlock(t *testing.T) {
	state := withHost(t, fileState(), "a.test")
	state.Hosts[0].Blocks = []route.Block{{Name: "rate_limit", Settings: &route.RateLimit{Requests: 1, Per: 1 << 50, Key: route.RateLimitKey{Location: true}}}}
	p, address, _ := start(t, state)
	e, err := p.Explain("POST", "a.test", nil)
	require.NoError(t, err)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for _, want := range []int{e.Status, http.StatusTooManyRequests} {
		status, _, err := echo(client, address, "a.test", "")
		require.NoError(t, err)
		assert.Equal(t, want, status)
	}
}

func TestExplainRefusesWhatIsNoRequest(t *testing.T) {
	p, _, _ := start(t, fileState())
	for url, reason := range map[string]string{
		"": "needs a host", "/path": "needs a host", "ftp://a": "scheme", "a:http": "port", "a:65536": "port", "tcp://a": "needs a port",
		"a/" + strings.Repeat("x", 1<<16): "must fit",
	} {
		_, err := p.Explain("GET", url, nil)
		require.ErrorContains(t, err, reason)
	}
	_, err := p.Explain("G T", "a", nil)
	require.ErrorContains(t, err, "not a method")
	_, err = p.Explain("GET", "a", http.Header{"A": {"b\r\nc"}})
	assert.ErrorContains(t, err, "header")
}
