package http2

import (
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// Lull says what the connection waits for. Any goroutine may call it.
func (c *ServerConn) Lull() wire.Lull {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lull()
}

// Evict closes the connection if it is still in that lull, and reports whether it did.
// Any goroutine may call it.
func (c *ServerConn) Evict(seen wire.Lull) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.lull(); now.Kind != seen.Kind || now.Since.After(seen.Since) {
		return false
	}
	if c.evicted = true; c.working == 0 {
		c.goAway(http2.ErrCodeNo) // tells the client that a stream on its way may be sent again
	} else {
		c.conn.Reset()
	}
	return true
}

func (c *ServerConn) lull() wire.Lull {
	if c.working == 0 {
		return wire.Lull{Kind: wire.Idle, Since: c.lastUsed}
	} else if len(c.open) < c.working {
		return wire.Lull{}
	}
	patience, _ := c.server.Timeouts()
	lull := wire.Lull{Kind: wire.Dawdling}
	for _, s := range c.open {
		if !s.dawdles(patience) {
			return wire.Lull{}
		} else if s.ex.Start.After(lull.Since) {
			lull.Since = s.ex.Start
		}
	}
	return lull
}

// dawdles spares a quiet upload that has a reply, as the two sides of a gRPC stream take turns.
func (s *stream) dawdles(patience time.Duration) bool {
	age := time.Since(s.ex.Start)
	drips := s.in.awaited && s.status == 0 && wire.Drips(s.in.received, age)
	return age >= patience && (drips || s.blocked && monotonic.Now()-s.ex.Progress.Last() > patience)
}
