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

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// someNames are few, so that sources compete for them.
func someNames() []string { return []string{"a.test", "b.test", "c.test", "*.test", "*"} }

// someHost shares backends with others of its source, and may lack them.
// Its aliases are the names or the aliases of other sources' hosts, never of its own source's.
func someHost(random *rand.Rand, source route.Source, name string) *route.Host {
	h := &route.Host{Name: name, Origin: fmt.Sprint(source, random.IntN(2)), Locked: random.IntN(3) == 0}
	for _, path := range []string{"/", "/a"} {
		h.Locations = append(h.Locations, route.Location{Path: route.Path{Text: path}, Backend: someBackend(random, source)})
	}
	if random.IntN(2) == 0 {
		h.Aliases = append(h.Aliases, "www."+strings.ReplaceAll(name, "*", "any"))
	}
	if source == route.Store && name == "b.test" && random.IntN(2) == 0 {
		h.Aliases = append(h.Aliases, "a.test")
	}
	h.Certificate = pick(random, nil, nil, &route.Certificate{}, &route.Certificate{Automatic: true}, &route.Certificate{PEM: "broken"})
	switch random.IntN(8) {
	case 0:
		h.Certificate, h.TCP, h.Locations = nil, &route.TCP{Mode: route.Passthrough}, h.Locations[:1]
	case 1:
		h.TLS.ClientAuth = &route.ClientAuth{CA: "broken"}
	case 2, 3:
		if source == route.File {
			h.Listen = []string{"127.0.0.1:00"} // a free port, but not the server's binding
		}
	}
	return h
}

func someBackend(random *rand.Rand, source route.Source) route.BackendID {
	return route.BackendID(fmt.Sprint(source, random.IntN(4)))
}

func someChange(random *rand.Rand, source route.Source) route.Change {
	c := route.Change{
		Hosts: map[string]*route.Host{}, Backends: map[route.BackendID]*route.Backend{}, Problems: map[string][]route.Problem{},
		Degraded: random.IntN(2) == 0, Revision: random.Uint64N(9),
	}
	for range 1 + random.IntN(4) {
		switch random.IntN(5) {
		case 0, 1:
			upstream, _ := route.ParseUpstream(fmt.Sprint("127.0.0.1:", 1+random.IntN(3)))
			c.Backends[someBackend(random, source)] = pick(random, nil, route.NewBackend(upstream), route.NewBackend(upstream))
		case 2, 3:
			if name := pick(random, someNames()...); source != route.Store || name != "a.test" {
				c.Hosts[name] = pick(random, nil, someHost(random, source, name))
			}
		default:
			origin := pick(random, "x", "y")
			c.Problems[origin] = pick(random, nil, []route.Problem{{Origin: origin, Message: pick(random, "this", "that")}})
		}
	}
	return c
}

func someServer(random *rand.Rand) *route.Server {
	server := route.NewServer()
	server.HTTPAddress, server.HTTPSAddress = "127.0.0.1:0", pick(random, "", "127.0.0.1:0", "127.0.0.1:0")
	server.PublicHTTPSPort = pick(random, 443, 4443)
	return server
}

// wantList is an issuer that only keeps what it is told.
type wantList struct {
	Issuer
	names map[string]bool
}

func (w wantList) Report() []report.Certificate { return nil }

func (w wantList) Want(names map[string]bool) {
	for name, wanted := range names {
		setOrDelete(w.names, name, true, wanted)
	}
}

// portrait is all that a proxy serves, reports and holds.
type portrait struct {
	Hosts                        []report.Host
	Sources                      []route.SourceStatus
	Conflicts                    []route.Conflict
	Tables, Series, Certificates []string
	Backends                     []route.BackendID
	Wanted                       map[string]bool
	Listeners, Claims, Users     int
}

func portray(t *testing.T, p *Proxy, opened map[*host]bool) portrait {
	t.Helper()
	status := p.Status()
	all := portrait{
		Hosts: p.Hosts(), Sources: status.Sources, Conflicts: status.Conflicts, Series: heldSeries(p, opened), Backends: p.backends.IDs(),
		Wanted: p.options.Issuer.(wantList).names, Listeners: len(status.Listeners), Claims: len(p.claims), Users: len(p.users),
	}
	for _, source := range all.Sources {
		slices.SortStableFunc(source.Problems, func(a, b route.Problem) int { return strings.Compare(a.Origin, b.Origin) })
	}
	for key, c := range p.keyring {
		all.Certificates = append(all.Certificates, fmt.Sprint(key, c.users))
	}
	slices.Sort(all.Certificates)
	for _, b := range slices.SortedFunc(maps.Keys(p.listeners), compareBindings) {
		table := p.listeners[b].table.Load()
		all.Tables = append(all.Tables, fmt.Sprint(b, table.httpsPort, table.tcpNames, table.passthroughNames, table.clientAuthNames))
		for _, name := range append(someNames(), "other.test", "www.a.test", "www.b.test", "www.c.test", "www.any.test", "www.any") {
			for _, h := range []*host{table.hosts.Find([]byte(name)), table.serverNames.Find([]byte(name))} {
				var key hostKey
				if h != nil {
					key = h.key
					require.Same(t, p.compiled[key], h, "a table has a host that has ended")
				}
				all.Tables = append(all.Tables, fmt.Sprint(name, key))
			}
		}
	}
	return all
}

// heldSeries opens a connection's count on each host, so that a series shows for as long as its route is open.
func heldSeries(p *Proxy, opened map[*host]bool) (series []string) {
	for _, h := range p.compiled {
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

// owners gives each name to a source, by the rule as it is documented. The sources rise in priority.
func owners(sources []route.Source, states map[route.Source]route.State) map[string]route.Source {
	owner, locked := map[string]route.Source{}, map[string]bool{}
	for _, source := range sources {
		for _, h := range states[source].Hosts {
			for _, name := range h.Names() {
				if !locked[name] {
					owner[name], locked[name] = source, source == route.File && h.Locked
				}
			}
		}
	}
	return owner
}

func TestChangesComeToWhatAFreshStartWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sources := []route.Source{route.File, route.Kubernetes, route.Store}
	states := map[route.Source]route.State{route.File: {Server: someServer(random)}}
	start := func() *Proxy {
		p := New(Options{Log: slog.New(slog.DiscardHandler), Sources: sources, AccessLog: io.Discard, Issuer: wantList{names: map[string]bool{}}})
		for _, i := range random.Perm(len(sources)) {
			require.NoError(t, p.Publish(sources[i], states[sources[i]]))
		}
		return p
	}
	p, opened := start(), map[*host]bool{}
	defer p.Shutdown(context.Background())
	for step := range 100 {
		for range 1 + random.IntN(8) {
			source := pick(random, sources...)
			change := someChange(random, source)
			state := states[source].With(change)
			if source == route.File && random.IntN(4) == 0 {
				state.Server = someServer(random)
			}
			if states[source] = state; source != route.File && random.IntN(3) > 0 {
				p.Amend(source, change)
			} else {
				require.NoError(t, p.Publish(source, state))
			}
		}
		fresh := start()
		want := portray(t, fresh, opened)
		fresh.Shutdown(context.Background())
		require.Equal(t, want, portray(t, p, opened), "step %d", step)

		served := map[string]route.Source{}
		for _, site := range p.live().sites {
			served[site.Name] = site.Source
		}
		require.Equal(t, owners(sources, states), served, "step %d", step)
	}
}
