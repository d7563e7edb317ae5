package proxy

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

// catalog is what the sources have sent and what has become of it, indexed so that
// a change touches only what it concerns. No request reads it. The proxy's lock guards it.
type catalog struct {
	// server is nil until the file has published.
	server *route.Server
	// written is the server as the file has it, without the peers of other sources.
	written *route.Server
	states  map[route.Source]*sourceState
	claims  map[string]router.Claims
	// ownBindings counts the served names whose hosts have an address of their own.
	ownBindings map[binding]int

	// compiled has the hosts that have won at least one name.
	compiled map[hostKey]*host
	// users has the compiled hosts that lead to a backend, even to one that their source lacks.
	users map[route.BackendID]map[*host]struct{}
	// tables is the live snapshot. Neither it nor a table changes once built.
	tables map[binding]*table

	// conflicts are by name.
	conflicts map[string][]route.Conflict
	// troubles are the problems that the proxy has found with a compiled host.
	troubles map[hostKey][]route.Problem
}

func newCatalog() catalog {
	return catalog{
		states:      map[route.Source]*sourceState{},
		claims:      map[string]router.Claims{},
		ownBindings: map[binding]int{},
		compiled:    map[hostKey]*host{},
		users:       map[route.BackendID]map[*host]struct{}{},
		conflicts:   map[string][]route.Conflict{},
		troubles:    map[hostKey][]route.Problem{},
	}
}

// hostKey identifies a host from one state of its source to the next.
type hostKey struct {
	name, listen string
	source       route.Source
	tcp          bool
}

func keyOf(source route.Source, h *route.Host) hostKey {
	key := hostKey{name: h.Name, source: source, tcp: h.TCP != nil}
	if !isGuest(source, h) { // a change finds it by its name alone
		key.listen = strings.Join(h.Listen, " ")
	}
	return key
}

func compareKeys(a, b hostKey) int {
	if a.name != b.name {
		return cmp.Compare(a.name, b.name)
	}
	order := cmp.Or(cmp.Compare(b.source, a.source), cmp.Compare(a.listen, b.listen))
	switch {
	case order != 0 || a.tcp == b.tcp:
		return order
	case a.tcp:
		return 1
	}
	return -1
}

// sourceState is a [route.State], or a change of one. In a change, an empty value removes its key.
type sourceState struct {
	hosts    map[hostKey]*route.Host
	backends map[route.BackendID]*route.Backend
	problems map[string]originProblems
	degraded bool
	revision uint64
	// peers is nil in a change that leaves them, and never in a state.
	peers *route.Peers
}

type originProblems struct {
	// rank keeps the order in which a whole state listed the origins.
	rank int
	list []route.Problem
}

func newSourceState() *sourceState {
	return &sourceState{hosts: map[hostKey]*route.Host{}, backends: map[route.BackendID]*route.Backend{}, problems: map[string]originProblems{}, peers: &route.Peers{}}
}

// stateOf returns an empty state for a source that has sent none.
func (c *catalog) stateOf(source route.Source) *sourceState {
	if state := c.states[source]; state != nil {
		return state
	}
	return newSourceState()
}

// changeTo returns the change that leads from s to next.
func (s *sourceState) changeTo(source route.Source, next route.State) *sourceState {
	change := newSourceState()
	change.degraded, change.revision, change.peers = next.Degraded, next.Revision, cmp.Or(next.Peers, change.peers)
	hosts := make(map[hostKey]*route.Host, len(next.Hosts))
	for _, h := range next.Hosts {
		hosts[keyOf(source, h)] = h
	}
	addDifferences(change.hosts, s.hosts, hosts)
	addDifferences(change.backends, s.backends, next.Backends)
	for i, problem := range next.Problems {
		known := change.problems[problem.Origin]
		change.problems[problem.Origin] = originProblems{cmp.Or(known.rank, i+1), append(known.list, problem)}
	}
	for origin := range s.problems {
		if _, stays := change.problems[origin]; !stays {
			change.problems[origin] = originProblems{}
		}
	}
	return change
}

func addDifferences[K comparable, V any](change, before, after map[K]*V) {
	remaining := 0
	for key, value := range after {
		old := before[key]
		if old != nil {
			remaining++
		}
		if old != value {
			change[key] = value
		}
	}
	if remaining == len(before) {
		return
	}
	for key := range before {
		if after[key] == nil {
			change[key] = nil
		}
	}
}

// changeOf files a source's change under the proxy's keys.
func changeOf(source route.Source, c route.Change) *sourceState {
	change := newSourceState()
	change.degraded, change.revision, change.peers = c.Degraded, c.Revision, c.Peers
	for name, h := range c.Hosts {
		change.hosts[hostKey{name: name, source: source}] = nil
		change.hosts[hostKey{name: name, source: source, tcp: true}] = nil
		if h != nil {
			change.hosts[keyOf(source, h)] = h
		}
	}
	maps.Copy(change.backends, c.Backends)
	for origin, list := range c.Problems {
		change.problems[origin] = originProblems{list: list}
	}
	return change
}

// trim takes out of a change the hosts and backends that s has already.
func (s *sourceState) trim(change *sourceState) {
	maps.DeleteFunc(change.hosts, func(key hostKey, h *route.Host) bool { return reflect.DeepEqual(s.hosts[key], h) })
	maps.DeleteFunc(change.backends, func(id route.BackendID, b *route.Backend) bool { return s.backends[id] == b })
}

func (s *sourceState) apply(change *sourceState) {
	s.degraded, s.revision, s.peers = change.degraded, change.revision, cmp.Or(change.peers, s.peers)
	for key, h := range change.hosts {
		setOrDelete(s.hosts, key, h, h != nil)
	}
	for id, b := range change.backends {
		setOrDelete(s.backends, id, b, b != nil)
	}
	for origin, problems := range change.problems {
		setOrDelete(s.problems, origin, problems, len(problems.list) > 0)
	}
}

// origins returns those of the problems, in the order in which they are reported.
func (s *sourceState) origins() []string {
	return slices.SortedFunc(maps.Keys(s.problems), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.problems[a].rank, s.problems[b].rank), cmp.Compare(a, b))
	})
}

// setOrDelete keeps a value under its key, or else removes the key.
func setOrDelete[K comparable, V any](m map[K]V, key K, value V, keep bool) {
	if keep {
		m[key] = value
	} else {
		delete(m, key)
	}
}

// namesWon returns the names that a host is served under, its own first.
func (c *catalog) namesWon(source route.Source, h *route.Host) []string {
	return slices.DeleteFunc(h.Names(), func(name string) bool { return c.claims[name][0].Source != source })
}
