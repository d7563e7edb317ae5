package sources

import (
	"maps"
	"reflect"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// Reuse puts the live state's pointers into the next one wherever they lead to
// equal values, so that the proxy rebuilds only what changed. It also reports
// whether anything did. Before the first state, live is nil.
func Reuse(live *route.State, next route.State) (state route.State, changed bool) {
	if live == nil {
		return next, true
	}
	liveHosts := make(map[string]*route.Host, len(live.Hosts))
	for _, host := range live.Hosts {
		liveHosts[host.Name] = host
	}
	for i, host := range next.Hosts {
		if old := liveHosts[host.Name]; reflect.DeepEqual(old, host) {
			next.Hosts[i] = old
		}
	}
	for id, backend := range next.Backends {
		if old := live.Backends[id]; reflect.DeepEqual(old, backend) {
			next.Backends[id] = old
		}
	}
	same := slices.Equal(live.Hosts, next.Hosts) && maps.Equal(live.Backends, next.Backends) && slices.Equal(live.Problems, next.Problems)
	return next, !same || live.Degraded != next.Degraded
}
