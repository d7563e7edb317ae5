package proxy_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
)

func metricsText(p *proxy.Proxy) string {
	reply := httptest.NewRecorder()
	p.Metrics().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func startWithOptions(t *testing.T, options proxy.Options, state route.State) *proxy.Proxy {
	t.Helper()
	options.Log, options.AccessLog, options.Sources = slog.New(slog.DiscardHandler), io.Discard, append(options.Sources, route.File)
	p := proxy.New(options)
	t.Cleanup(func() { p.Shutdown(context.Background()) })
	require.NoError(t, p.Publish(route.File, state))
	return p
}

func blockNamed(name string) route.Block {
	for _, kind := range route.BlockKinds() {
		if kind.Name == name {
			return route.Block{Name: name, Priority: kind.Priority, Settings: kind.New()}
		}
	}
	panic(name)
}

func TestHostsAppearUnderTheNamesThatTheyServe(t *testing.T) {
	file := withHost(t, fileState(), "b.test", "127.0.0.1:1")
	h := file.Hosts[0]
	h.Aliases, h.Origin, h.Certificate = []string{"c.test", "d.test"}, "f:1", &route.Certificate{}
	h.Blocks, h.Locations[0].Blocks = []route.Block{blockNamed("compress")}, []route.Block{blockNamed("request_id")}
	p, _, _ := start(t, file, route.Store)
	require.NoError(t, p.Publish(route.Store, route.State{Hosts: []*route.Host{{Name: "b.test", Fault: "unreadable"}}}))

	assert.Equal(t, []report.Host{
		{Name: "b.test", Source: route.Store, TLS: "none", Fault: "unreadable", Locations: []report.Location{}},
		{Name: "c.test", Aliases: []string{"d.test"}, Origin: "f:1", TLS: "self-signed", Locations: []report.Location{{
			Name:     "/",
			Blocks:   []report.Block{{Name: "request_id"}, {Name: "compress", Priority: 40, Inherited: true}},
			Backends: []report.Backend{{ID: "b.test", Weight: 1, Balance: "least_request", Upstreams: []report.Upstream{{Address: "127.0.0.1:1", Healthy: true}}}},
		}}},
	}, p.Hosts())
}

type reportingIssuer struct {
	proxy.Issuer

	certificates []report.Certificate
}

func (reportingIssuer) Want(map[string]bool)           {}
func (i reportingIssuer) Report() []report.Certificate { return i.certificates }

func TestAutomaticCertificatesAreReportedInPlaceOfTheirStandIns(t *testing.T) {
	issued := report.Certificate{Name: "a.test", Kind: "automatic", State: "valid", NotAfter: time.Unix(4e9, 0)}
	failing := report.Certificate{Name: "b.test", Kind: "automatic", State: "failing", Failures: 3}
	state := fileState()
	state.Hosts = []*route.Host{
		{Name: "plain.test"},
		{Name: "own.test", Certificate: &route.Certificate{}},
		{Name: "b.test", Certificate: &route.Certificate{Automatic: true}},
		{Name: "a.test", Aliases: []string{"unwanted.test"}, Certificate: &route.Certificate{Automatic: true}},
	}
	p := startWithOptions(t, proxy.Options{Issuer: reportingIssuer{certificates: []report.Certificate{failing, issued}}}, state)

	certificates := p.Certificates()
	require.Len(t, certificates, 4)
	assert.Equal(t, []report.Certificate{issued, failing}, certificates[:2])
	for i, name := range []string{"own.test", "unwanted.test"} {
		c := certificates[2+i]
		assert.Equal(t, []string{name, "self-signed", "valid"}, []string{c.Name, c.Kind, c.State})
		assert.True(t, c.NotAfter.After(time.Now()))
		assert.Empty(t, c.Serial, "a report makes no certificate")
	}
	metrics := metricsText(p)
	assert.Contains(t, metrics, `expiry_timestamp_seconds{host="a.test"} 4e+09`)
	assert.Contains(t, metrics, `expiry_timestamp_seconds{host="own.test"}`)
	assert.NotContains(t, metrics, `expiry_timestamp_seconds{host="b.test"}`)
	assert.Contains(t, metrics, `sluice_automatic_certificate_failures{host="b.test"} 3`)
	assert.Contains(t, metrics, `sluice_automatic_certificates_missing{host="b.test"} 1`)
	assert.Contains(t, metrics, `sluice_automatic_certificates_missing{host="a.test"} 0`)
}

func TestASourceOutOfReachShowsInStatusAndMetrics(t *testing.T) {
	contacts := map[route.Source]time.Time{route.Store: time.Now().Add(-1000 * time.Second)}
	p := startWithOptions(t, proxy.Options{Sources: []route.Source{route.Store}, LastContact: func(s route.Source) time.Time { return contacts[s] }}, fileState())
	require.NoError(t, p.Publish(route.Store, route.State{Degraded: true}))
	assert.Equal(t, contacts[route.Store], p.Status().Sources[0].LastContact)
	metrics := metricsText(p)
	assert.Contains(t, metrics, `sluice_source_degraded{source="store"} 1`)
	assert.Regexp(t, `sluice_source_last_contact_age_seconds\{source="store"\} 10\d\d\n`, metrics)
	assert.Regexp(t, `sluice_source_last_contact_age_seconds\{source="file"\} \d\d?\n`, metrics)
}

func TestAHostWithoutAListenerIsAProblemUntilItHasOne(t *testing.T) {
	file := fileState()
	file.Server.HTTPSAddress = ""
	p := startWithOptions(t, proxy.Options{Sources: []route.Source{route.Store}}, file)
	require.NoError(t, p.Publish(route.Store, route.State{Hosts: []*route.Host{
		{Name: "plain.test"},
		{Name: "secure.test", Aliases: []string{"alias.test"}, Origin: "stored", Certificate: &route.Certificate{}},
	}}))
	problems := p.Status().Sources[0].Problems
	require.Len(t, problems, 1)
	assert.Equal(t, "stored", problems[0].Origin)
	assert.Contains(t, problems[0].Message, "set https_address")

	require.NoError(t, p.Publish(route.File, fileState()))
	assert.Empty(t, p.Status().Sources[0].Problems)
}

func TestInFlightCountsRequestsAndTCPConnectionsButNoIdleOnes(t *testing.T) {
	var arrived sync.WaitGroup
	release := make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		<-release
	}))
	defer origin.Close()
	state := withHost(t, withHost(t, fileState(), "a.test", origin.URL), "tcp/db", origin.Listener.Addr().String())
	state.Hosts[1].TCP, state.Hosts[1].Listen = &route.TCP{}, []string{"127.0.0.1:0"}
	p, address, _ := start(t, state)
	expect := func(n int64) {
		t.Helper()
		assert.Eventually(t, func() bool { return p.InFlight() == n }, 10*time.Second, time.Millisecond, "%d in flight", n)
	}

	var requests sync.WaitGroup
	for _, http2 := range []bool{false, true} {
		client := &http.Client{Transport: &http.Transport{Protocols: protocols(http2)}}
		defer client.CloseIdleConnections()
		for range 2 {
			arrived.Add(1)
			requests.Go(func() {
				_, _, err := echo(client, address, "a.test", "")
				assert.NoError(t, err)
			})
			arrived.Wait()
		}
	}
	conn, err := net.Dial("tcp", p.Status().Listeners[2].Address)
	require.NoError(t, err)
	expect(5)
	require.NoError(t, p.Publish(route.File, withHost(t, fileState(), "a.test", origin.URL)))
	assert.EqualValues(t, 5, p.InFlight(), "a closed listener's connection is still served")

	close(release)
	requests.Wait()
	expect(1)
	stats, err := p.Stats(time.Minute)
	require.NoError(t, err)
	assert.EqualValues(t, 1, stats.InFlight)
	assert.InDelta(t, 4.0/60, stats.Total.Requests, 1e-9)
	conn.Close()
	expect(0)
}

func TestAClusterLimitFollowsTheNumberOfReplicas(t *testing.T) {
	state := fileState()
	for _, scope := range []route.RateLimitScope{route.PerReplica, route.PerCluster} {
		limit := &route.RateLimit{Requests: 6, Per: time.Hour, Scope: scope, Key: route.RateLimitKey{Key: route.Key{Kind: route.PathKey}}}
		state = withHost(t, state, string(scope))
		state.Hosts[len(state.Hosts)-1].Blocks = []route.Block{{Name: "rate_limit", Settings: limit}}
	}
	var replicas atomic.Int32
	p := startWithOptions(t, proxy.Options{Replicas: func() int { return int(replicas.Load()) }}, state)
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	admitted := func(host string) (n int) {
		for range 8 {
			status, _, err := echo(client, fmt.Sprintf("%s/%d", p.Status().Listeners[0].Address, replicas.Load()), host, "")
			require.NoError(t, err)
			if status != http.StatusTooManyRequests {
				n++
			}
		}
		return n
	}
	for count, share := range map[int32]int{1: 6, 3: 2, 10: 1} {
		replicas.Store(count)
		assert.Equal(t, share, admitted("cluster"), "%d replicas", count)
		assert.Equal(t, 6, admitted("replica"))
	}
}
