// Package reuse is for the sources that publish their whole state. The proxy
// compares by pointer, so they must keep the pointers of what has not changed.
package reuse

import (
	"maps"
	"reflect"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// Unchanged puts the live state's pointers into the next one wherever they lead to equal
// values. It also reports whether anything differs. Before the first state, live is nil.
func Unchanged(live *route.State, next route.State) (state route.State, changed bool) {
	if live == nil {
		return next, true
	}
	// Hosts on different addresses may share a name, and one origin may declare several.
	type key struct{ name, origin string }
	liveHosts := make(map[key]*route.Host, len(live.Hosts))
	for _, host := range live.Hosts {
		liveHosts[key{host.Name, host.Origin}] = host
	}
	for i, host := range next.Hosts {
		next.Hosts[i] = oldIfEqual(liveHosts[key{host.Name, host.Origin}], host)
	}
	for id, backend := range next.Backends {
		next.Backends[id] = oldIfEqual(live.Backends[id], backend)
	}
	next.Server = oldIfEqual(live.Server, next.Server)
	same := slices.Equal(live.Hosts, next.Hosts) && maps.Equal(live.Backends, next.Backends) && slices.Equal(live.Problems, next.Problems)
	return next, !same || live.Server != next.Server || live.Degraded != next.Degraded
}

func oldIfEqual[T any](old, next *T) *T {
	if reflect.DeepEqual(old, next) {
		return old
	}
	return next
}
