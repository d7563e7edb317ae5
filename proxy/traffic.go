package proxy

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/report"
)

// Stats returns this replica's traffic over the last window, of 1 s to 5 min. It fails while metrics are off.
func (p *Proxy) Stats(window time.Duration) (report.Stats, error) {
	stats, err := p.observer.Stats(window)
	if err == nil {
		stats.InFlight = p.InFlight()
	}
	return stats, err
}

// Series is [Proxy.Stats] in steps of time, for one host or, if that is empty, for all.
func (p *Proxy) Series(window time.Duration, host string) (report.Series, error) {
	return p.observer.Series(window, host)
}

// InFlight returns how many requests and TCP connections are being served. It
// asks every connection, so that requests need share no counter.
func (p *Proxy) InFlight() (n int64) {
	for _, l := range p.active.all() {
		l.each(func(c *connection) { n += c.inFlight() })
	}
	return n
}

func (c *connection) inFlight() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.front == nil {
		return 0
	}
	return c.front.InFlight()
}

// activeListeners are those that accept connections, or still drain them.
type activeListeners struct {
	mu  sync.Mutex
	set map[*listener]bool
}

func (a *activeListeners) add(l *listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.set == nil {
		a.set = map[*listener]bool{}
	}
	a.set[l] = true
}

func (a *activeListeners) remove(l *listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.set, l)
}

func (a *activeListeners) all() []*listener {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.set))
}
