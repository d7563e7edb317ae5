package proxy

import (
	"time"

	"github.com/sluice/sluice/proxy/internal/wire"
)

// evictable is a front end that knows how long it has been waiting for its client.
type evictable interface {
	Lull() wire.Lull
	// Evict closes the connection if it is still in that lull, and reports whether it did.
	Evict(wire.Lull) bool
}

func (c *connection) lull() wire.Lull {
	c.mu.Lock()
	defer c.mu.Unlock()
	front, ok := c.front.(evictable)
	switch {
	case ok:
		lull := front.Lull()
		if lull.Since.IsZero() {
			lull.Since = c.lastUsed
		}
		return lull
	case c.front != nil && c.front.InFlight() > 0:
		c.lastUsed = time.Now()
		return wire.Lull{}
	}
	return wire.Lull{Kind: wire.Idle, Since: c.lastUsed}
}

// evict closes the connection, unless it has got to work since lull was seen.
func (c *connection) evict(lull wire.Lull) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if front, ok := c.front.(evictable); ok {
		return front.Evict(lull)
	}
	if c.front != nil && c.front.InFlight() > 0 {
		return false
	}
	c.conn.Abort()
	return true
}
