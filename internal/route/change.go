package route

import (
	"cmp"
	"maps"
	"slices"
)

// Change is how a source's state differs from its last. What it does not name stays.
// Only a source whose hosts have distinct names can send one, and only its [ByPort] hosts may have Listen.
type Change struct {
	// Hosts are by name. Nil removes a host, and likewise a backend.
	Hosts    map[string]*Host
	Backends map[BackendID]*Backend
	// Problems replaces all those of an origin.
	Problems map[string][]Problem
	// Peers is nil if they are unchanged. The zero value takes them back.
	Peers    *Peers
	Degraded bool
	Revision uint64
}

// With returns the state after a change, with its hosts by name and its problems by origin.
func (s State) With(c Change) State {
	next := State{Server: s.Server, Peers: cmp.Or(c.Peers, s.Peers), Backends: map[BackendID]*Backend{}, Degraded: c.Degraded, Revision: c.Revision}
	for _, host := range s.Hosts {
		if _, changed := c.Hosts[host.Name]; !changed {
			next.Hosts = append(next.Hosts, host)
		}
	}
	for _, host := range c.Hosts {
		if host != nil {
			next.Hosts = append(next.Hosts, host)
		}
	}
	slices.SortFunc(next.Hosts, func(a, b *Host) int { return cmp.Compare(a.Name, b.Name) })

	maps.Copy(next.Backends, s.Backends)
	maps.Copy(next.Backends, c.Backends)
	maps.DeleteFunc(next.Backends, func(_ BackendID, b *Backend) bool { return b == nil })

	for _, problem := range s.Problems {
		if _, changed := c.Problems[problem.Origin]; !changed {
			next.Problems = append(next.Problems, problem)
		}
	}
	for _, problems := range c.Problems {
		next.Problems = append(next.Problems, problems...)
	}
	slices.SortStableFunc(next.Problems, func(a, b Problem) int { return cmp.Compare(a.Origin, b.Origin) })
	return next
}
