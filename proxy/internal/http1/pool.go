package http1

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	// maxIdle bounds the idle connections to one endpoint.
	maxIdle = 8192
	// trustedIdle is how long a connection is reused without asking whether it is still open.
	trustedIdle = 50 * time.Millisecond
	// doubtTime is how long every connection is checked after one was found closed.
	doubtTime = 10 * time.Second
)

// pool holds idle connections. The newest is used first, so the surplus ages out.
type pool struct {
	mu         sync.Mutex
	idle       []*clientConn // oldest first
	doubtUntil time.Duration
	sweeper    *time.Timer // nil unless a sweep is due
	closed     bool
}

// get returns an idle connection, or nil.
func (p *pool) get(alwaysCheck bool) *clientConn {
	for {
		p.mu.Lock()
		last, doubtUntil := len(p.idle)-1, p.doubtUntil
		if last < 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.idle[last]
		p.idle[last], p.idle = nil, p.idle[:last]
		p.mu.Unlock()

		now := monotonic.Now()
		trusted := !alwaysCheck && !c.suspect && now-c.idleSince <= trustedIdle && now > doubtUntil
		if trusted || c.conn.Quiet() {
			return c
		}
		c.conn.Close()
	}
}

func (p *pool) put(c *clientConn) {
	c.conn.Shrink()
	c.idleSince = monotonic.Now()
	p.mu.Lock()
	keep := !p.closed && len(p.idle) < maxIdle
	if keep {
		p.idle = append(p.idle, c)
		if p.sweeper == nil {
			p.sweeper = time.AfterFunc(wire.UpstreamIdle, p.sweep)
		}
	}
	p.mu.Unlock()
	if !keep {
		c.conn.Close()
	}
}

// doubt records that the endpoint closed a connection without saying so.
func (p *pool) doubt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doubtUntil = monotonic.Now() + doubtTime
}

// sweep closes the connections that have been idle too long, or all once the pool is closed.
func (p *pool) sweep() {
	// Those that are nearly due go too, so that sweeps come in batches.
	const slack = 100 * time.Millisecond
	p.mu.Lock()
	cutoff, n := monotonic.Now()-wire.UpstreamIdle, 0
	for n < len(p.idle) && (p.closed || p.idle[n].idleSince <= cutoff+slack) {
		n++
	}
	expired := slices.Clone(p.idle[:n])
	p.idle = slices.Delete(p.idle, 0, n)
	switch {
	case len(p.idle) > 0:
		p.sweeper.Reset(p.idle[0].idleSince - cutoff)
	case p.sweeper != nil:
		p.sweeper.Stop()
		p.sweeper, p.idle = nil, nil
	}
	p.mu.Unlock()
	for _, c := range expired {
		c.conn.Close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.sweep()
}
