package upstream

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func TestAnAdminListenerIsKnownOnEveryAddressThatLeadsToIt(t *testing.T) {
	isOwn := func(addr netip.Addr) bool { return addr == netip.MustParseAddr("192.0.2.1") }
	for _, everywhere := range []string{"[::]:7555", "0.0.0.0:7555", "[::ffff:0.0.0.0]:7555"} {
		listeners := []netip.AddrPort{netip.MustParseAddrPort(everywhere), netip.MustParseAddrPort("192.0.2.2:9000")}
		for target, want := range map[string]bool{
			"192.0.2.1:7555": true, "[::ffff:192.0.2.1]:7555": true, "192.0.2.2:9000": true, "[64:ff9b::c000:202]:9000": true,
			"192.0.2.1:9000": false, "192.0.2.2:7555": false, "192.0.2.3:9000": false,
		} {
			assert.Equal(t, want, isAmong(netip.MustParseAddrPort(target), listeners, isOwn), target)
		}
	}
	assert.True(t, isOwnAddress(netip.MustParseAddr("127.0.0.1")))
	assert.False(t, isOwnAddress(netip.MustParseAddr("203.0.113.77")))

	// The guard is only asked: nothing is dialled.
	guard := NewRegistry(slog.New(slog.DiscardHandler), func() []netip.AddrPort {
		return []netip.AddrPort{netip.MustParseAddrPort("192.0.2.2:9000")}
	}).Guard(true)
	assert.ErrorContains(t, guard("tcp4", "192.0.2.2:9000", nil), "admin listener")
	assert.NoError(t, guard("tcp4", "192.0.2.2:80", nil))
}

func get(bl *Balancer) error {
	ex := request("/")
	defer ex.Recycle()
	ex.Request.Method, ex.Request.Target = http.MethodGet, []byte("/")
	if err := bl.Handle(ex); err != nil {
		return err
	}
	return exchange.Discard(ex.Response.Body, 1024)
}

func TestATenantGetsNoConnectionToLoopbackNotEvenTheOperators(t *testing.T) {
	var connections atomic.Int32
	serve := func(network, address string) string {
		listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
		require.NoError(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler(), ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}}}
		server.Start()
		t.Cleanup(server.Close)
		return listener.Addr().String()
	}
	address := serve("tcp", "127.0.0.1:0")
	_, port, _ := net.SplitHostPort(address)
	t.Chdir(t.TempDir()) // for a short path
	for _, upstream := range []route.Upstream{{Address: address}, {Address: "app.test.:" + port}, {Address: serve("unix", "s"), Unix: true}} {
		r := newTestRegistry(t)
		r.lookup = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
		upstream.Weight = 1
		require.NoError(t, get(r.Update("operator", route.NewBackend(upstream), false)))
		before := connections.Load()

		upstream.Tenant = true
		for _, upstream.Protocol = range []route.Protocol{"", route.HTTP2} {
			bl := r.Update("tenant", route.NewBackend(upstream), false)
			refusal, ok := errors.AsType[*exchange.Error](get(bl))
			require.True(t, ok, upstream)
			assert.Equal(t, "destination_ip_prohibited", refusal.Type)
			for _, path := range []string{"", "/"} {
				err := probe(t.Context(), bl.group.Load().choices[0].endpoint, route.HealthCheck{Path: path, Timeout: time.Minute})
				assert.ErrorContains(t, err, "which an Ingress may not reach")
			}
		}
		assert.Equal(t, before, connections.Load())
	}
}

func TestAStickyCookieOfOneHostMeansNothingOnAnother(t *testing.T) {
	shares := []Share{{Weight: 1, Balancer: newTestRegistry(t).Update("b", weighted(1), false)}}
	member := shares[0].Balancer.group.Load().choices[0].member
	sticky := NewSticky(&route.Sticky{Cookie: "s", SameSite: "lax"}, "/", NewSealer(func() []byte { return []byte("key") }))
	first := request("/")
	first.Request.Hostname = []byte("a.test")
	sticky.pin(first, "", member)
	for host, want := range map[string]bool{"a.test": true, "b.test": false} {
		ex := request("/")
		ex.Request.Hostname = []byte(host)
		ex.Request.Header.AddBytes("Cookie", first.Response.Header.Get("Set-Cookie"))
		_, found := sticky.find(ex, shares)
		assert.Equal(t, want, found == member, host)
	}
}
