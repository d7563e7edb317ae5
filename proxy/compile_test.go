package proxy

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

// mutate returns a state with one random change, in which hosts share backends, lack some, and compete for names.
func mutate(random *rand.Rand, source route.Source, state route.State) route.State {
	state = route.State{Hosts: slices.Clone(state.Hosts), Backends: maps.Collect(maps.All(state.Backends))}
	someBackend := func() route.BackendID { return route.BackendID(fmt.Sprint(source, random.IntN(5))) }
	name := fmt.Sprint("h", random.IntN(6))
	at := slices.IndexFunc(state.Hosts, func(h *route.Host) bool { return h.Name == name })
	host := &route.Host{Name: name, Locations: []route.Location{
		{Path: route.Path{Text: "/"}, Backend: someBackend()}, {Path: route.Path{Text: "/a"}, Backend: someBackend()},
	}}
	host.Aliases = slices.DeleteFunc([]string{name + "a", name + "b"}, func(string) bool { return random.IntN(2) == 0 })
	switch change := random.IntN(7); {
	case change < 2:
		upstream, _ := route.ParseUpstream(fmt.Sprint("127.0.0.1:", 1+random.IntN(3)))
		state.Backends[someBackend()] = route.NewBackend(upstream)
	case change == 2:
		delete(state.Backends, someBackend())
	case at < 0:
		state.Hosts = slices.Insert(state.Hosts, random.IntN(len(state.Hosts)+1), host)
	case change == 3:
		state.Hosts[at] = new(*state.Hosts[at])
	case change == 4:
		state.Hosts[at] = host
	default:
		state.Hosts = slices.Delete(state.Hosts, at, at+1)
	}
	return state
}

func heldBackends(p *Proxy) (ids []route.BackendID) {
	p.backends.Prune(func(id route.BackendID) bool {
		ids = append(ids, id)
		return true
	})
	slices.Sort(ids)
	return ids
}

// heldSeries opens a connection's count on each host, so that a series shows for as long as its route is open.
func heldSeries(p *Proxy, opened map[*host]bool) (series []string) {
	for _, h := range p.snapshot.hosts() {
		if !opened[h] {
			opened[h] = true
			h.observer.Opened()
		}
	}
	reply := httptest.NewRecorder()
	p.Metrics().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	for line := range strings.Lines(reply.Body.String()) {
		if name, _, _ := strings.Cut(line, " "); strings.HasPrefix(name, "sluice_tcp_open") {
			series = append(series, name)
		}
	}
	return series
}

func TestChangesComeToWhatAFreshStartWould(t *testing.T) {
	sources := []route.Source{route.Docker, route.Store}
	options := Options{Log: slog.New(slog.DiscardHandler), Sources: append(sources, route.File), AccessLog: io.Discard}
	states := map[route.Source]route.State{route.File: {Server: &route.Server{Metrics: route.Metrics{Enabled: true}}}}
	start := func() *Proxy {
		p := New(options)
		for source, state := range states {
			require.NoError(t, p.Publish(source, state))
		}
		return p
	}
	random, p, opened := rand.New(rand.NewPCG(1, 2)), start(), map[*host]bool{}
	defer p.Shutdown(context.Background())
	for step := range 200 {
		source := sources[random.IntN(len(sources))]
		for range 1 + random.IntN(3) {
			states[source] = mutate(random, source, states[source])
		}
		require.NoError(t, p.Publish(source, states[source]))
		fresh := start()
		require.Equal(t, fresh.Hosts(), p.Hosts(), "step %d", step)
		require.Equal(t, heldBackends(fresh), heldBackends(p), "step %d", step)
		require.Equal(t, heldSeries(fresh, opened), heldSeries(p, opened), "step %d", step)
		fresh.Shutdown(context.Background())
	}
}
