package upstream

import (
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

// leastWarmth is the share of its weight with which a member starts.
const leastWarmth = 0.1

// startSlowly lets the member's weight grow anew, from that monotonic time.
func (m *member) startSlowly(at time.Duration) { m.warmingSince.Store(int64(at)) }

// warmth returns the share of its weight that a member has reached.
func (g *group) warmth(m *member) float64 {
	since := m.warmingSince.Load()
	if since == 0 || g.slowStart == 0 {
		return 1
	}
	age := monotonic.Now() - time.Duration(since)
	if age >= g.slowStart {
		m.warmingSince.CompareAndSwap(since, 0) // spares later requests the clock
		return 1
	}
	return max(leastWarmth, float64(age)/float64(g.slowStart))
}
