package observe

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// scraped returns the samples whose names begin with prefix, without it and without empty labels.
func scraped(t *testing.T, o *Observer, prefix string) []string {
	t.Helper()
	reply := httptest.NewRecorder()
	o.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, 200, reply.Code, reply.Body.String())
	var samples []string
	for line := range strings.SplitSeq(reply.Body.String(), "\n") {
		if line, ok := strings.CutPrefix(line, prefix); ok {
			for _, label := range []string{"backend", "host", "location", "namespace", "upstream"} {
				line = strings.NewReplacer(label+`="",`, "", ","+label+`=""`, "", label+`=""`, "").Replace(line)
			}
			samples = append(samples, strings.ReplaceAll(line, `"`, ""))
		}
	}
	return samples
}

func TestRequestsAreCountedByClass(t *testing.T) {
	o := counting(t, route.ByLocation)
	r := o.Route(Labels{})
	for _, status := range []int{101, 200, 204, 308, 404, 498, 499, 502, 600, 999} {
		r.Finished(proxied(status))
	}
	assert.Equal(t, []string{
		"{status=1xx} 1", "{status=2xx} 2", "{status=3xx} 1", "{status=499} 1", "{status=4xx} 2", "{status=5xx} 1", "{status=other} 2",
	}, scraped(t, o, "sluice_requests_total"))
}

func TestLatencyLeavesOutTheLifeOfTunnels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := counting(t, route.ByLocation)
		r := o.Route(Labels{})
		finish := func(ex *exchange.Exchange, after time.Duration) {
			time.Sleep(after)
			r.Finished(ex)
		}
		finish(proxied(200), 5*time.Millisecond)
		finish(answered("respond", 200, nil), 5*time.Millisecond+time.Microsecond)
		finish(proxied(200), 61*time.Second)
		finish(proxied(101), time.Hour)
		r.Opened()
		finish(tcp(proxied(200)), time.Hour)

		assert.Subset(t, scraped(t, o, "sluice_request_duration_seconds_"), []string{
			"bucket{le=0.0025} 0", "bucket{le=0.005} 1", "bucket{le=0.01} 2", "bucket{le=60} 2", "bucket{le=+Inf} 3", "sum{} 61.010001", "count{} 3",
		})
		assert.Subset(t, scraped(t, o, "sluice_upstream_duration_seconds_"), []string{"bucket{le=0.001} 0", "sum{} 0.0045", "count{} 3"})
	})
}

func TestOnlyRefusalsByBlocksCountAsBlocked(t *testing.T) {
	o := counting(t, route.ByLocation)
	r, failure := o.Route(Labels{}), &exchange.Error{}
	for _, ex := range []*exchange.Exchange{
		answered("ip_filter", 403, failure), answered("ip_filter", 403, failure),
		answered("forward_auth", 401, nil), answered("forward_auth", 503, failure),

		proxied(403), answered(exchange.Upstreams, 503, failure), answered("", 404, failure),
		answered("oauth2", 302, nil), answered("respond", 200, nil), answered("cache", 403, nil),
		answered("body_limit", 499, exchange.ErrClientGone),
	} {
		r.Finished(ex)
	}
	assert.Equal(t, []string{"{block=forward_auth} 2", "{block=ip_filter} 2"}, scraped(t, o, "sluice_blocked_requests_total"))
}

func TestSeriesLastFromFirstUseToLastRoute(t *testing.T) {
	o := counting(t, route.ByLocation)
	labels := Labels{"shop", "app.test", "/"}
	old := o.Route(labels)
	assert.Empty(t, scraped(t, o, "sluice_request"))

	old.Finished(proxied(200))
	successor := o.Route(labels)
	old.Close()
	old.Close()
	old.Finished(proxied(200))
	successor.Finished(proxied(200))
	assert.Equal(t, []string{"{host=app.test,location=/,namespace=shop,status=2xx} 3"}, scraped(t, o, "sluice_requests_total"))

	successor.Close()
	successor.Finished(proxied(200))
	assert.Empty(t, scraped(t, o, "sluice_request"))
	assert.Empty(t, o.places)
	assert.Empty(t, o.groups)

	o.Route(labels)
	successor.Finished(proxied(200))
	assert.Empty(t, scraped(t, o, "sluice_request"))
}

func TestDetailAppliesToExistingRoutes(t *testing.T) {
	o := counting(t, route.ByLocation)
	routes := []*Route{o.Route(Labels{"n", "a", "/1"}), o.Route(Labels{"n", "a", "/2"}), o.Route(Labels{"n", "b", "/1"})}
	requestsWith := func(metrics route.Metrics) []string {
		o.Configure(metrics, false)
		for _, r := range routes {
			r.Finished(proxied(200))
		}
		return scraped(t, o, "sluice_requests_total")
	}
	assert.Len(t, requestsWith(by(route.ByLocation)), 3)
	assert.Equal(t, []string{"{host=a,namespace=n,status=2xx} 2", "{host=b,namespace=n,status=2xx} 1"}, requestsWith(by(route.ByHost)))
	assert.Empty(t, requestsWith(route.Metrics{Detail: route.ByHost}))
	assert.Equal(t, []string{"{namespace=n,status=2xx} 3"}, requestsWith(by(route.ByNamespace)))
	assert.Equal(t, []string{"{namespace=n,status=2xx} 6"}, requestsWith(by(route.ByNamespace)), "equal settings change nothing")

	routes[0].Close()
	routes[1].Close()
	assert.Equal(t, []string{"{namespace=n,status=2xx} 6"}, scraped(t, o, "sluice_requests_total"))
	routes[2].Close()
	assert.Empty(t, o.groups)
}

func TestTCPConnectionsAreCountedWhileTheyLast(t *testing.T) {
	o := counting(t, route.ByLocation)
	r := o.Route(Labels{Host: "db"})
	for range 3 {
		r.Opened()
	}
	assert.Equal(t, []string{"open_connections{host=db} 3"}, scraped(t, o, "sluice_tcp_"))
	r.Moved(5, 0)
	r.Moved(0, 7)
	r.Finished(tcp(answered("ip_filter", 403, &exchange.Error{})))
	r.Finished(tcp(answered(exchange.Upstreams, 502, &exchange.Error{})))
	assert.Equal(t, []string{
		"connections_total{host=db,result=blocked} 1", "connections_total{host=db,result=failed} 1",
		"open_connections{host=db} 1", "received_bytes_total{host=db} 5", "sent_bytes_total{host=db} 7",
	}, scraped(t, o, "sluice_tcp_"))

	// The last one outlives its route and a change of detail.
	o.Route(Labels{Host: "db"})
	r.Close()
	o.Configure(by(route.ByNamespace), false)
	assert.Equal(t, []string{"open_connections{} 1"}, scraped(t, o, "sluice_tcp_"))
	ex := tcp(proxied(200))
	ex.Record.Received, ex.Record.Sent = 5, 7
	r.Finished(ex)
	assert.Equal(t, []string{"connections_total{result=connected} 1", "open_connections{} 0"}, scraped(t, o, "sluice_tcp_"))
	assert.Empty(t, scraped(t, o, "sluice_re"))
}

func someState() State {
	return State{
		Sources:      []SourceState{{Name: "file", Hosts: 2, Routes: 3, Problems: 1, Degraded: true, Silence: time.Minute}},
		Orders:       []OrderState{{"a", true, 2}, {"a", false, 1}, {"b", false, 0}},
		Budgets:      []BudgetState{{"cache", 5, 10}},
		Certificates: []CertificateState{{"a", time.Unix(30, 0)}, {"a", time.Unix(20, 0)}, {"a", time.Unix(40, 0)}, {"b", time.Unix(10, 0)}},
		Backends: []BackendState{
			{"x", "n", "a", 2, map[string]uint64{"connect": 3, "reset": 0}, []UpstreamState{{"p", true, 1}, {"p", false, 2}, {"q", false, 0}}},
			{"y", "n", "a", 1, nil, []UpstreamState{{"p", true, 4}}},
			{"z", "n", "b", 0, nil, nil},
		},
	}
}

func TestStateFollowsTheDetail(t *testing.T) {
	o := counting(t, route.ByLocation)
	o.Watch(someState)
	assert.Equal(t, []string{
		"degraded{source=file} 1", "hosts{source=file} 2", "last_contact_age_seconds{source=file} 60", "problems{source=file} 1", "routes{source=file} 3",
	}, scraped(t, o, "sluice_source_"))
	assert.Equal(t, []string{"_failures{host=a} 3", "_failures{host=b} 0", "s_missing{host=a} 1", "s_missing{host=b} 0"}, scraped(t, o, "sluice_automatic_certificate"))
	assert.Equal(t, []string{"limit_bytes{budget=cache} 10", "used_bytes{budget=cache} 5"}, scraped(t, o, "sluice_budget_"))
	assert.Equal(t, []string{"{host=a} 20", "{host=b} 10"}, scraped(t, o, "sluice_certificate_expiry_timestamp_seconds"))
	assert.Equal(t, []string{
		"_errors_total{backend=x,host=a,kind=connect,namespace=n} 3",
		"_healthy{backend=x,host=a,namespace=n,upstream=p} 1",
		"_healthy{backend=x,host=a,namespace=n,upstream=q} 0",
		"_healthy{backend=y,host=a,namespace=n,upstream=p} 1",
		"_in_flight_requests{backend=x,host=a,namespace=n,upstream=p} 3",
		"_in_flight_requests{backend=x,host=a,namespace=n,upstream=q} 0",
		"_in_flight_requests{backend=y,host=a,namespace=n,upstream=p} 4",
		"_retries_total{backend=x,host=a,namespace=n} 2",
		"_retries_total{backend=y,host=a,namespace=n} 1",
		"s{backend=x,host=a,namespace=n} 2", "s{backend=y,host=a,namespace=n} 1", "s{backend=z,host=b,namespace=n} 0",
	}, scraped(t, o, "sluice_upstream"))

	o.Configure(by(route.ByHost), false)
	assert.Equal(t, []string{"{host=a,namespace=n} 3", "{host=b,namespace=n} 0"}, scraped(t, o, "sluice_upstreams"))

	o.Configure(by(route.ByNamespace), false)
	assert.Equal(t, []string{"{} 10"}, scraped(t, o, "sluice_certificate_expiry_timestamp_seconds"))
	assert.Equal(t, []string{
		"_errors_total{kind=connect,namespace=n} 3", "_healthy{namespace=n} 2", "_in_flight_requests{namespace=n} 7",
		"_retries_total{namespace=n} 3", "s{namespace=n} 3",
	}, scraped(t, o, "sluice_upstream"))
}

func TestASharedCounterNeverFalls(t *testing.T) {
	o := counting(t, route.ByNamespace)
	var state State
	o.Watch(func() State { return state })
	retriesOf := func(backends ...BackendState) []string {
		state.Backends = backends
		return scraped(t, o, "sluice_upstream_retries_total")
	}
	assert.Equal(t, []string{"{} 15"}, retriesOf(BackendState{ID: "a", Retries: 10}, BackendState{ID: "b", Retries: 5}))
	assert.Equal(t, []string{"{} 16"}, retriesOf(BackendState{ID: "b", Retries: 6}))
	assert.Equal(t, []string{"{} 18"}, retriesOf(BackendState{ID: "b", Retries: 2}), "b was made anew")
	assert.Empty(t, retriesOf())
	assert.Empty(t, retriesOf(BackendState{ID: "c"}))
}

func TestLabelsThatAreNotUTF8DoNotFailTheScrape(t *testing.T) {
	o := counting(t, route.ByLocation)
	o.Watch(func() State {
		return State{Backends: []BackendState{{ID: "\xff", Retries: 1, Upstreams: []UpstreamState{{Address: "\xfe"}, {Address: "\xfd"}}}}}
	})
	o.Route(Labels{Location: "/\xff"}).Finished(proxied(200))
	o.Route(Labels{Location: "/\xfe"}).Finished(proxied(200))
	assert.Equal(t, []string{"{location=/\uFFFD,status=2xx} 2"}, scraped(t, o, "sluice_requests_total"))
}

// Dashboards and alerts depend on these names.
func TestFamiliesKeepTheirNamesAndPassTheLinter(t *testing.T) {
	o := counting(t, route.ByLocation)
	o.Watch(func() State {
		state := someState()
		state.Connections = ConnectionState{Open: 1, Limit: 2, Evicted: 3, Delayed: 4}
		return state
	})
	o.Applied(time.Millisecond)
	r, ex := o.Route(Labels{"n", "a", "/"}), proxied(200)
	ex.Record.Received, ex.Record.Sent, ex.Record.Broken = 1, 2, errors.New("cut")
	r.Finished(ex)
	r.Opened()
	r.Moved(1, 1)
	r.Finished(tcp(answered("ip_filter", 403, &exchange.Error{})))

	assert.Equal(t, []string{
		"access_log_dropped_lines_total counter", "automatic_certificate_failures gauge", "automatic_certificates_missing gauge",
		"blocked_requests_total counter", "broken_responses_total counter",
		"budget_limit_bytes gauge", "budget_used_bytes gauge", "certificate_expiry_timestamp_seconds gauge",
		"connections_delayed_total counter", "connections_evicted_total counter", "connections_limit gauge", "connections_open gauge",
		"request_bytes_total counter", "request_duration_seconds histogram", "requests_total counter", "response_bytes_total counter",
		"snapshot_applied_timestamp_seconds gauge", "snapshot_apply_duration_seconds histogram",

		"source_degraded gauge", "source_hosts gauge", "source_last_contact_age_seconds gauge", "source_problems gauge", "source_routes gauge",
		"tcp_connections_total counter", "tcp_open_connections gauge", "tcp_received_bytes_total counter", "tcp_sent_bytes_total counter",
		"upstream_duration_seconds histogram", "upstream_errors_total counter", "upstream_healthy gauge",
		"upstream_in_flight_requests gauge", "upstream_retries_total counter", "upstreams gauge",
	}, scraped(t, o, "# TYPE sluice_"))
	problems, err := testutil.GatherAndLint(o.registry)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestNoRequestIsLostAmidSwapsAndScrapes(t *testing.T) {
	o := counting(t, route.ByHost)
	o.Route(Labels{Host: "a", Location: "/kept"})
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for range 250 {
				r := o.Route(Labels{Host: "a", Location: "/"})
				o.Configure(by(route.ByHost), true)
				r.Close()
				r.Finished(answered("rate_limit", 429, nil))
			}
		})
	}
	scraped(t, o, "")
	workers.Wait()
	assert.Equal(t, []string{"{host=a,status=4xx} 1000"}, scraped(t, o, "sluice_requests_total"))
	assert.Equal(t, []string{"{block=rate_limit,host=a} 1000"}, scraped(t, o, "sluice_blocked_requests_total"))
}
