package blackbox

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// metricSamples holds the value of each series, by its name and labels as they are served.
type metricSamples map[string]float64

// scrapeMetrics returns Sluice's own series.
func scrapeMetrics(t *testing.T, s *harness.Sluice) metricSamples {
	t.Helper()
	reply := adminGet(t, s, "/metrics")
	require.Equal(t, 200, reply.Status, reply.Body)
	samples := metricSamples{}
	for line := range strings.SplitSeq(reply.Body, "\n") {
		if strings.HasPrefix(line, "sluice_") {
			space := strings.LastIndexByte(line, ' ')
			value, err := strconv.ParseFloat(line[space+1:], 64)
			require.NoError(t, err, line)
			samples[line[:space]] = value
		}
	}
	return samples
}

// of returns the series of a family that have the labels, each written as name=value.
func (m metricSamples) of(family string, labels ...string) metricSamples {
	found := maps.Clone(m)
	maps.DeleteFunc(found, func(series string, _ float64) bool {
		name, have, _ := strings.Cut(series, "{")
		return name != family || slices.ContainsFunc(labels, func(label string) bool {
			name, value, _ := strings.Cut(label, "=")
			return !strings.Contains(","+have, fmt.Sprintf(",%s=%q", name, value))
		})
	})
	return found
}

func (m metricSamples) sum() (total int) {
	for _, value := range m {
		total += int(value)
	}
	return total
}

// awaitMetric waits until series add up to want: a request is counted after its last byte.
func awaitMetric(t *testing.T, s *harness.Sluice, want int, family string, labels ...string) metricSamples {
	t.Helper()
	var samples metricSamples
	met := false
	defer func() {
		if !met {
			t.Logf("%s is %v", family, samples.of(family))
		}
	}()
	harness.Await(t, fmt.Sprintf("%s%q is %d", family, labels, want), func() bool {
		samples = scrapeMetrics(t, s)
		found := samples.of(family, labels...)
		met = len(found) > 0 && found.sum() == want
		return met
	})
	return samples
}

func tcpForward(name, address string, lines ...string) string {
	return harness.Block(fmt.Sprintf("tcp %q", name), append(lines, harness.Set("listen", address))...)
}

func TestMetricsCountRequestsByRouteAndClass(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, wire.HTTP1, harness.Named("app"))
	s := harness.Start(t, adminBlock(), harness.Host("app.test",
		harness.Location("/users/:id", app.HCL()),
		harness.Location("/closed", harness.Block("ip_filter", `allow = ["192.0.2.0/24"]`), app.HCL()),
		harness.Location("/missing", harness.Serve(t, wire.HTTP1, http.NotFoundHandler()).HCL()),
		harness.Location("/idle", app.HCL()),
	))
	assert.Empty(t, scrapeMetrics(t, s).of("sluice_requests_total"))

	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "app.test")
		require.Equal(t, "app12345", client.Send(wire.Message{Method: "POST", Target: "/users/7", Body: "12345"}).Reply().Body)
		require.Equal(t, 403, client.Get("/closed").Status)
		require.Equal(t, 404, client.Get("/missing").Status)
		require.Equal(t, 404, client.Get("/nowhere").Status)
	}
	awaitMetric(t, s, 16, "sluice_request_duration_seconds_count")
	m := awaitMetric(t, s, 16, "sluice_requests_total")
	assert.Equal(t, metricSamples{
		`sluice_requests_total{host="app.test",location="/users/:id",namespace="",status="2xx"}`: 4,
		`sluice_requests_total{host="app.test",location="/closed",namespace="",status="4xx"}`:    4,
		`sluice_requests_total{host="app.test",location="/missing",namespace="",status="4xx"}`:   4,
		`sluice_requests_total{host="app.test",location="",namespace="",status="4xx"}`:           4,
	}, m.of("sluice_requests_total"))
	assert.Equal(t, metricSamples{
		`sluice_blocked_requests_total{block="ip_filter",host="app.test",location="/closed",namespace=""}`: 4,
	}, m.of("sluice_blocked_requests_total"))
	assert.Equal(t, 4*5, m.of("sluice_request_bytes_total", "location=/users/:id").sum())
	assert.Equal(t, 4*8, m.of("sluice_response_bytes_total", "location=/users/:id").sum())
	awaitMetric(t, s, 8, "sluice_upstream_duration_seconds_count")

	text := adminGet(t, s, "/metrics").Body
	assert.Contains(t, text, "\ngo_goroutines ")
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestMetricsTakeNoLabelFromARequest(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, wire.HTTP1, harness.Named("app"))
	s := harness.Start(t, adminBlock(), harness.Host("*.app.test", harness.Location("/users/:id", app.HCL()), harness.Location("^/re/(.*)", app.HCL())))
	sent := 0
	invent := func(word string) []string {
		for _, protocol := range harness.ClientProtocols() {
			client := s.Dial(t, protocol, word+".app.test")
			for _, request := range []wire.Message{
				{Target: "/users/" + word + "?" + word, Method: word},
				{Target: "/re/" + word, Fields: wire.Fields{"X-Forwarded-Host: " + word, "User-Agent: " + word}},
				{Target: "/" + word},
				{Host: word + ".example"},
				{Target: "/" + word + "%00"},
			} {
				client.Send(request).Reply()
				sent++
			}
		}
		awaitMetric(t, s, sent, "sluice_request_duration_seconds_count")
		return slices.Sorted(maps.Keys(awaitMetric(t, s, sent, "sluice_requests_total")))
	}
	first := invent("invented")
	assert.Equal(t, first, invent("another"))
	assert.NotContains(t, fmt.Sprint(first), "invented")
	assert.Contains(t, first, `sluice_requests_total{host="*.app.test",location="/users/:id",namespace="",status="2xx"}`)
	assert.Contains(t, first, `sluice_requests_total{host="",location="",namespace="",status="4xx"}`)
}

func TestMetricsSurviveChangesAndEndWithTheirRoute(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, adminBlock())
	const rounds = 4
	var series []int
	for round := range rounds {
		pod, passing := harness.Serve(t, wire.HTTP1, harness.Named("pod")), fmt.Sprintf("passing-%d.test", round)
		s.Reconfigure(adminBlock(), harness.Site(passing, pod.HCL()),
			harness.Host("app.test", harness.Location("/", pod.HCL()), harness.Location(fmt.Sprint("/v", round), pod.HCL())))
		for _, url := range []string{"app.test/", fmt.Sprint("app.test/v", round), passing} {
			require.Equal(t, 200, s.Get(url).Status)
		}
		awaitMetric(t, s, round+3, "sluice_upstream_duration_seconds_count")
		m := awaitMetric(t, s, round+1, "sluice_requests_total", "host=app.test", "location=/")
		assert.Equal(t, m.of("sluice_upstream_healthy", "upstream="+pod.Address), m.of("sluice_upstream_healthy"))
		series = append(series, len(m))
	}
	assert.Equal(t, slices.Repeat(series[:1], rounds), series)

	// A request that outlives its route does not bring the series back.
	slow, origin := harness.Script(t, wire.HTTP1)
	s.Reconfigure(adminBlock(), accessLogOn(), harness.Site("app.test", slow.HCL()))
	call := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{Target: "/late"})
	up := origin.Next()
	s.Reconfigure(adminBlock(), accessLogOn())
	up.Send(ok("late"))
	require.Equal(t, "late", call.Reply().Body)
	awaitAccess(t, s, "/late")
	assert.NotContains(t, fmt.Sprint(scrapeMetrics(t, s)), ".test")
}

func TestMetricsSettingsApplyWithoutARestart(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, wire.HTTP1, harness.Named("app"))
	sites := harness.Host("a.test", harness.Location("/", app.HCL()), harness.Location("/x", app.HCL())) + harness.Site("b.test", app.HCL())
	s := harness.Start(t, adminBlock(), sites, accessLogOn())
	visit := func(setting string) {
		s.Reconfigure(adminBlock(), sites, accessLogOn(), harness.Block("metrics", setting))
		logged := len(s.AccessLog())
		for _, url := range []string{"a.test/", "a.test/x", "b.test/"} {
			require.Equal(t, 200, s.Get(url).Status)
		}
		harness.Await(t, "the requests have ended", func() bool { return len(s.AccessLog()) == logged+3 })
	}
	for _, c := range []struct {
		detail string
		series int
		absent string
	}{
		{"host", 2, `(location|backend|upstream)="[^"]`},
		{"namespace", 1, `(host|location|backend|upstream)="[^"]`},
		{"location", 3, `namespace="[^"]`},
	} {
		visit(harness.Set("detail", c.detail))
		m := awaitMetric(t, s, 3, "sluice_requests_total")
		assert.Len(t, m.of("sluice_requests_total"), c.series, c.detail)
		assert.Len(t, m.of("sluice_upstream_healthy"), c.series, c.detail)
		assert.NotRegexp(t, c.absent, fmt.Sprint(m))
	}
	visit("enabled = false")
	assert.Empty(t, scrapeMetrics(t, s).of("sluice_requests_total"))
}

func TestMetricsRefuseAnUnknownDetail(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteConfig(harness.Block("metrics", `detail = "path"`))
	result := s.Exec("check")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "config.hcl:2")
	assert.Contains(t, result.Stderr, "namespace")
}

func TestMetricsShowFailingUpstreams(t *testing.T) {
	t.Parallel()
	down, up := harness.NewEndpoint(t, wire.HTTP1), harness.Serve(t, wire.HTTP1, harness.Named("up"))
	slow, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, adminBlock(),
		harness.Site("retried.test", `balance = "round_robin"`, down.HCL(), up.HCL()),
		harness.Site("checked.test", harness.Block("health_check", `interval = "100ms"`, "unhealthy_after = 1"), down.HCL(), up.HCL()),
		harness.Site("slow.test", timeouts("response", brief), slow.HCL()),
	)
	for range 2 {
		require.Equal(t, "up", s.Get("retried.test").Body)
	}
	m := scrapeMetrics(t, s)
	retries := m.of("sluice_upstream_retries_total", "host=retried.test").sum()
	assert.Positive(t, retries)
	assert.Equal(t, retries, m.of("sluice_upstream_errors_total", "host=retried.test", "kind=connect").sum())

	m = awaitMetric(t, s, 0, "sluice_upstream_healthy", "host=checked.test", "upstream="+down.Address)
	assert.Equal(t, 1, m.of("sluice_upstream_healthy", "host=checked.test", "upstream="+up.Address).sum())
	assert.Equal(t, 2, m.of("sluice_upstreams", "host=checked.test").sum())

	call := s.Dial(t, wire.HTTP1, "slow.test").Send(wire.Message{})
	origin.Next()
	require.Equal(t, 504, call.Reply().Status)
	awaitMetric(t, s, 1, "sluice_upstream_errors_total", "host=slow.test", "kind=timeout")
	awaitMetric(t, s, 1, "sluice_requests_total", "host=slow.test", "status=5xx")
}

func TestMetricsTellHowRequestsEnded(t *testing.T) {
	t.Parallel()
	app, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, adminBlock(), harness.Site("app.test", app.HCL()))

	near, far := openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin)
	near.CloseWrite()
	far.ExpectClosed()
	far.Hangup()
	assert.Empty(t, awaitMetric(t, s, 1, "sluice_requests_total", "status=1xx").of("sluice_request_duration_seconds_count"))

	for i, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		call := s.Dial(t, protocol, "app.test").Send(wire.Message{})
		origin.Next()
		awaitMetric(t, s, 1, "sluice_upstream_in_flight_requests")
		call.Abort()
		awaitMetric(t, s, i+1, "sluice_requests_total", "status=499")
		awaitMetric(t, s, 0, "sluice_upstream_in_flight_requests")
	}
	assert.Empty(t, scrapeMetrics(t, s).of("sluice_upstream_errors_total"), "a client that leaves is no fault of the upstream's")

	for i, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		call := s.Dial(t, protocol, "app.test").Send(wire.Message{})
		up := origin.Next()
		up.Send(wire.Message{Status: http.StatusEarlyHints})
		require.Equal(t, 103, call.Head().Status)
		up.Begin(wire.Message{Status: 200})
		require.Equal(t, 200, call.Head().Status)
		up.Abort()
		call.ExpectBroken()
		awaitMetric(t, s, i+1, "sluice_broken_responses_total")
	}
	m := scrapeMetrics(t, s)
	assert.Equal(t, 2, m.of("sluice_requests_total", "status=2xx").sum())
	assert.Equal(t, 5, m.of("sluice_requests_total").sum())
}

func TestMetricsShowSourcesCertificatesAndSnapshots(t *testing.T) {
	t.Parallel()
	issued := testca.New(t).Issue("secure.test")
	certificate := harness.Block("certificate", harness.Set("pem", issued.PEM), harness.Set("key", issued.Key))
	s := harness.Start(t, adminBlock())
	applied := scrapeMetrics(t, s).of("sluice_snapshot_apply_duration_seconds_count").sum()
	s.Reconfigure(adminBlock(), harness.Site("app.test", harness.Respond("")),
		harness.Host("secure.test", certificate, harness.Location("/", harness.Respond("")), harness.Location("/x", harness.Respond(""))))

	m := awaitMetric(t, s, applied+1, "sluice_snapshot_apply_duration_seconds_count")
	assert.Equal(t, 2, m.of("sluice_source_hosts", "source=file").sum())
	assert.Equal(t, 3, m.of("sluice_source_routes", "source=file").sum())
	assert.Equal(t, metricSamples{
		`sluice_certificate_expiry_timestamp_seconds{host="secure.test"}`: float64(issued.TLS.Leaf.NotAfter.Unix()),
	}, m.of("sluice_certificate_expiry_timestamp_seconds"))
	assert.Positive(t, m.of("sluice_budget_limit_bytes", "budget=cache").sum())
}

func TestMetricsFollowTCPConnections(t *testing.T) {
	t.Parallel()
	app, origin := harness.Script(t, wire.HTTP1)
	open, closed, down := harness.ReserveAddress(t), harness.ReserveAddress(t), harness.ReserveAddress(t)
	upstream := fmt.Sprintf("upstream %q {}", app.Address)
	s := harness.Start(t, adminBlock(), accessLogOn(),
		tcpForward("open", open, upstream),
		tcpForward("closed", closed, upstream, harness.Block("ip_filter", `allow = ["192.0.2.0/24"]`)),
		tcpForward("down", down, fmt.Sprintf("upstream %q {}", harness.ReserveAddress(t))),
	)
	const request, reply = "GET / HTTP/1.1\r\nHost: a\r\n\r\n", "no HTTP"
	near := wire.Dial(t, wire.HTTP1, open, "").Conn
	near.Put(request)
	far := origin.Next().Conn
	far.Put(reply)
	near.Expect(reply)
	awaitMetric(t, s, len(request), "sluice_tcp_received_bytes_total")
	m := awaitMetric(t, s, len(reply), "sluice_tcp_sent_bytes_total")
	assert.Equal(t, 1, m.of("sluice_tcp_open_connections").sum())

	near.CloseWrite()
	far.ExpectClosed()
	far.Hangup()
	awaitMetric(t, s, 1, "sluice_tcp_connections_total", "result=connected")
	entry := awaitAccess(t, s, `"status":200`)
	assert.Equal(t, []string{"TCP", "127.0.0.1", app.Address}, []string{entry.Protocol, entry.Client, entry.Upstream})
	assert.Equal(t, []int{len(request), len(reply)}, []int{entry.Received, entry.Sent})

	listens(t, closed)
	listens(t, down)
	awaitMetric(t, s, 1, "sluice_tcp_connections_total", "result=blocked")
	m = awaitMetric(t, s, 1, "sluice_tcp_connections_total", "result=failed")
	assert.Equal(t, 1, m.of("sluice_blocked_requests_total", "block=ip_filter").sum())
	assert.Len(t, m.of("sluice_tcp_open_connections"), 3, "each listener has series of its own")
	assert.Zero(t, m.of("sluice_tcp_open_connections").sum())
	assert.Empty(t, m.of("sluice_requests_total"))
	assert.Equal(t, "connection_refused", awaitAccess(t, s, `"status":502`).Error)
}
