package cache

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// maxUnattended bounds the fetches that go on with no client reading them.
const maxUnattended = 64

// fetch is one request to the next handler. It runs on a fork, so that it belongs
// to no client: it is cancelled only when the last that wants it has left.
// The cache's mutex guards it.
type fetch struct {
	selector
	resource   *resource
	generation int
	fork       *exchange.Exchange // nil once the fetch has ended
	// body is set once the reply is being kept.
	body    *body
	tickets int

	// settled is closed when those who wait should look again. It is nil if nobody may wait.
	settled  chan struct{}
	patience *time.Timer
	outcome  outcome

	// relayed gives the fork to the first client, who ends the fetch unless it is gone already.
	relayed, firstGone bool
}

// outcome is what those who waited for a fetch learn of it.
type outcome uint8

const (
	pending outcome = iota
	shared
	unshared
	failed
)

// start registers a fetch for r. The mutex is held.
func (c *Cache) start(r *request, joinable bool) *fetch {
	res := c.resources[r.name]
	if res == nil {
		res = &resource{name: r.name}
		c.resources[r.name] = res
	}
	f := &fetch{selector: r.selectorFor(res.vary(r.selector.partition)), resource: res, generation: res.generation, fork: r.ex.Fork()}
	res.fetches++
	if joinable && len(res.joinable) < maxVariants {
		res.joinable = append(res.joinable, f)
		f.settled = make(chan struct{})
		log := r.ex.Peer.Log
		f.patience = time.AfterFunc(c.settings.MaxWait, func() {
			defer wire.Recover(log)
			c.mu.Lock()
			defer c.mu.Unlock()
			if f.outcome == pending {
				c.pass(f)
			}
		})
	}
	return f
}

// settle wakes those who wait for f. The mutex is held.
func (f *fetch) settle(o outcome) {
	if f.outcome != pending {
		return
	}
	f.outcome = o
	if f.settled != nil {
		f.resource.joinable = slices.DeleteFunc(f.resource.joinable, func(other *fetch) bool { return other == f })
		f.patience.Stop()
		close(f.settled)
	}
}

// pass sends those who wait for f their own ways, and those who come soon after. The mutex is held.
func (c *Cache) pass(f *fetch) {
	now := time.Now()
	c.put(f, &entry{selector: f.selector, freshness: freshness{received: now}}, now)
	f.settle(unshared)
}

// current reports whether f's reply may still be stored. The mutex is held.
func (c *Cache) current(f *fetch) bool { return !c.closed && f.generation == f.resource.generation }

// put stores an entry that f has brought. The mutex is held.
func (c *Cache) put(f *fetch, e *entry, now time.Time) bool {
	if !c.current(f) || !c.add(f.resource, e, now) {
		return false
	}
	c.scheduleTidy()
	return true
}

// discard takes a body that will never be whole out of the index. The mutex is held.
func (c *Cache) discard(f *fetch) {
	if f.body != nil && f.body.filler != nil {
		c.removeFunc(f.resource, func(e *entry) bool { return e.body == f.body })
	}
}

// detach lets f go on without clients, unless too many do. The mutex is held.
func (c *Cache) detach(f *fetch) {
	if f.fork != nil && !c.unattended[f] && !c.closed && len(c.unattended) < maxUnattended {
		c.unattended[f] = true
		f.tickets++
	}
}

// leave gives up one claim on f. The mutex is held.
func (c *Cache) leave(f *fetch) {
	if f.tickets--; f.tickets == 0 && f.fork != nil {
		f.generation = -1
		c.discard(f)
		f.settle(unshared)
		f.fork.Cancel(exchange.ErrClientGone)
	}
}

// end is called by whoever has the fork, when done with it. It may be called again.
func (c *Cache) end(f *fetch) {
	c.mu.Lock()
	fork := f.fork
	if fork != nil {
		f.fork = nil
		f.settle(unshared)
		c.discard(f)
		if f.body != nil {
			c.letGo(f.body)
		}
		delete(c.unattended, f)
		f.resource.fetches--
		c.forgetIfEmpty(f.resource)
	}
	c.mu.Unlock()
	if fork != nil {
		fork.Recycle()
	}
}

// ticket is one client's claim on a fetch, a body or both.
type ticket struct {
	cache *Cache
	fetch *fetch
	body  *body
	// first is set for the client that the fetch was made for.
	first *exchange.Exchange
	left  bool
}

// claim returns a ticket for those of f and b that are not nil. The mutex is held.
func (c *Cache) claim(f *fetch, b *body) *ticket {
	if f != nil {
		f.tickets++
	}
	if b != nil {
		b.holders++
	}
	return &ticket{cache: c, fetch: f, body: b}
}

// Abort implements [exchange.Aborter].
func (t *ticket) Abort() {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	t.leave()
}

func (t *ticket) leave() {
	if t.fetch != nil && !t.left {
		t.left = true
		t.cache.leave(t.fetch)
	}
}

// Release implements [exchange.Resource].
func (t *ticket) Release() {
	c := t.cache
	if t.first != nil {
		_ = t.first.OnCancel(nil)
		c.mu.Lock()
		relayed := t.fetch.relayed
		t.fetch.firstGone = true
		c.mu.Unlock()
		if relayed {
			c.end(t.fetch) // before leaving, which would cancel the fork and cost its connection
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t.leave()
	if t.body != nil {
		c.letGo(t.body)
	}
}

// informer passes interim replies to the first client, whose failure must not end the fetch.
type informer struct {
	exchange.NoClient
	client exchange.Client
}

// Inform implements [exchange.Client].
func (i informer) Inform(status int, header *exchange.Header) error {
	_ = i.client.Inform(status, header)
	return nil
}
