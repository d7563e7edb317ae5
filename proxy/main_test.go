package proxy_test

import (
	"context"
	"io"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
)

func TestMain(m *testing.M) {
	// The clock of backtracking expressions stops by itself, a second after the last match.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2.runClock"))
}

// start runs a proxy on state, and returns it with its HTTP and HTTPS addresses.
func start(t testing.TB, state route.State, others ...route.Source) (p *proxy.Proxy, http, https string) {
	t.Helper()
	p = proxy.New(proxy.Options{Log: slog.New(slog.DiscardHandler), Sources: append(others, route.File), AccessLog: io.Discard})
	t.Cleanup(func() { p.Shutdown(context.Background()) })
	require.NoError(t, p.Publish(route.File, state))
	listeners := p.Status().Listeners
	return p, listeners[0].Address, listeners[1].Address
}

// fileState has listeners on free ports, and no hosts yet.
func fileState() route.State {
	server := route.NewServer()
	server.HTTPAddress, server.HTTPSAddress = "127.0.0.1:0", "127.0.0.1:0"
	return route.State{Server: server, Backends: map[route.BackendID]*route.Backend{}}
}

// withHost adds a host whose every path goes to the upstreams.
func withHost(t testing.TB, state route.State, name string, upstreams ...string) route.State {
	t.Helper()
	backend := route.NewBackend()
	for _, text := range upstreams {
		upstream, err := route.ParseUpstream(text)
		require.NoError(t, err)
		backend.Upstreams = append(backend.Upstreams, upstream)
	}
	id := route.BackendID(name)
	state.Backends[id] = backend
	state.Hosts = append(state.Hosts, &route.Host{Name: name, Locations: []route.Location{{Path: route.Path{Text: "/"}, Backend: id}}})
	return state
}
