package upstream

import (
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/proxy/internal/wire"
)

// counters last as long as their backend.
type counters struct {
	retries                           atomic.Uint64
	connect, timeout, reset, protocol atomic.Uint64
}

func (c *counters) count(failure *wire.UpstreamError) {
	switch {
	case failure.Stage == wire.Unreachable:
		c.connect.Add(1)
	case wire.IsTimeout(failure):
		c.timeout.Add(1)
	case failure.Stage == wire.Garbled:
		c.protocol.Add(1)
	default:
		c.reset.Add(1)
	}
}

// Stats is a backend's counters and members at one time.
type Stats struct {
	Retries uint64
	// These count failed attempts, by their cause.
	Connect, Timeout, Reset, Protocol uint64
	Members                           []MemberStats
}

// MemberStats is the state of one endpoint of a backend.
type MemberStats struct {
	Address  string
	Healthy  bool
	InFlight int64
}

// Stats describes the balancer's backend.
func (bl *Balancer) Stats() Stats {
	c := &bl.backend.counters
	stats := Stats{Retries: c.retries.Load(), Connect: c.connect.Load(), Timeout: c.timeout.Load(), Reset: c.reset.Load(), Protocol: c.protocol.Load()}
	for _, c := range bl.group.Load().choices {
		stats.Members = append(stats.Members, MemberStats{c.endpoint.address, c.usable(), c.inFlight.Load()})
	}
	return stats
}

// Available reports whether a request would be tried, or would at least wait for a name to resolve.
func (bl *Balancer) Available() bool {
	g := bl.group.Load()
	return len(g.pending) > 0 || slices.ContainsFunc(g.choices, func(c choice) bool { return filter{desperate: true}.admits(c.member) })
}
