// Package router decides what serves a request: it merges the states of all
// sources, and finds hosts and locations. All of it is pure.
package router

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// Merge gives each host name to one source: the one of the highest priority,
// unless the file has locked the host.
func Merge(states map[route.Source]route.State) route.Merged {
	order := slices.Sorted(maps.Keys(states))
	slices.Reverse(order)

	size := 0
	for _, state := range states {
		size += len(state.Hosts)
	}
	owners := make(map[string]route.Claim, size)
	for _, host := range states[route.File].Hosts {
		if host.Locked {
			for _, name := range host.Names() {
				owners[name] = route.Claim{Source: route.File, Origin: host.Origin}
			}
		}
	}

	merged := route.Merged{Sites: make([]route.Site, 0, size)}
	for _, source := range order {
		for _, host := range states[source].Hosts {
			claim := route.Claim{Source: source, Origin: host.Origin}
			for _, name := range host.Names() {
				owner, taken := owners[name]
				if taken && owner.Source != source {
					merged.Conflicts = append(merged.Conflicts, route.Conflict{Name: name, Winner: owner, Loser: claim})
					continue
				}
				if !taken {
					owners[name] = claim
				}
				merged.Sites = append(merged.Sites, route.Site{Name: name, Source: source, Host: host})
			}
		}
	}
	return merged
}
