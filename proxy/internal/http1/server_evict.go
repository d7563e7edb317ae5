package http1

import (
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// Lull says what the connection waits for. Any goroutine may call it.
func (c *ServerConn) Lull() wire.Lull {
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	return c.lull()
}

// Evict closes the connection if it is still in that lull, and reports whether it did.
// Any goroutine may call it.
func (c *ServerConn) Evict(seen wire.Lull) bool {
	w := &c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := c.lull(); now.Kind != seen.Kind || now.Since.After(seen.Since) {
		return false
	}
	if w.evicted = true; w.ex == nil {
		c.conn.Abort()
	} else {
		c.conn.Reset()
		w.ex.Cancel(exchange.ErrClientGone)
	}
	return true
}

func (c *ServerConn) lull() wire.Lull {
	w := &c.watch
	switch {
	case w.ex == nil:
		return wire.Lull{Kind: wire.Idle, Since: w.lastUsed}
	case w.stage != off && c.dawdles(w.ex): // a tunnel may be as quiet as it likes
		return wire.Lull{Kind: wire.Dawdling, Since: w.ex.Start}
	}
	return wire.Lull{}
}

// dawdles gives a client as long as it gets for a head, before it judges its pace.
func (c *ServerConn) dawdles(ex *exchange.Exchange) bool {
	patience, _ := c.server.Timeouts()
	age := time.Since(ex.Start)
	if age < patience {
		return false
	}
	if next := c.body.awaited.Load(); next > 0 && wire.Drips(next, age) {
		return true
	}
	return monotonic.Now()-ex.Progress.Last() > patience && c.conn.Backlogged()
}
