// Package cache is a shared HTTP cache in bounded memory (RFC 9111), with stale
// replies (RFC 5861) and Cache-Status (RFC 9211).
//
// Its decisions are pure functions of heads and times. One mutex guards the
// index, the accounts and the fetches under way; no I/O happens under it.
package cache

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// maxWaits lets a request wait for a first reply, and then for its own variant of it.
const maxWaits = 2

var errNotCached = &exchange.Error{Status: http.StatusGatewayTimeout, Type: "proxy_internal_response", Message: "the reply is not in the cache"}

// Cache is the state of one cache block.
type Cache struct {
	settings *route.Cache
	maxBody  int64
	spawn    func(task func())

	mu sync.Mutex
	store
	unattended map[*fetch]bool
	tidying    *time.Timer // nil while the cache is empty
	closed     bool
}

// New returns an empty cache. Spawn runs its goroutines.
func New(settings *route.Cache, budget Budget, spawn func(task func())) *Cache {
	return &Cache{
		settings:   settings,
		maxBody:    int64(cmp.Or(settings.MaxEntrySize, settings.MaxSize/4)),
		spawn:      spawn,
		store:      store{budget: budget, limit: int64(settings.MaxSize), resources: map[string]*resource{}},
		unattended: map[*fetch]bool{},
	}
}

// Close empties the cache and cancels what no client waits for. Replies under way are completed.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.tidying != nil {
		c.tidying.Stop()
	}
	for _, res := range c.resources {
		c.invalidate(res)
	}
	for f := range c.unattended {
		delete(c.unattended, f)
		c.leave(f)
	}
}

// scheduleTidy is called with the mutex held.
func (c *Cache) scheduleTidy() {
	if c.tidying != nil || c.closed || len(c.resources) == 0 {
		return
	}
	c.tidying = time.AfterFunc(tidyInterval, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.tidying = nil
		c.tidy(time.Now())
		c.scheduleTidy()
	})
}

// request is a GET or HEAD that the cache may answer.
type request struct {
	ex    *exchange.Exchange
	asked directives
	name  string
	// selector is the last that selectorFor returned.
	selector selector

	// reason is why it could not be answered at once, in the words of RFC 9211 §2.2.
	reason string
	waits  int
	// heard is the outcome of the last fetch that it waited for.
	heard outcome
	// distrusts is set once a 304 has failed to confirm the stored reply.
	distrusts bool
}

// Handle answers from the cache, or through next.
func (c *Cache) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	switch ex.Request.Method {
	case http.MethodGet, http.MethodHead:
	case http.MethodOptions, http.MethodTrace:
		return bypass(ex, next, "method")
	default:
		return c.write(ex, next)
	}
	asked := parseDirectives(&ex.Request.Header)
	switch {
	case !bypasses(ex, asked):
		return c.read(&request{ex: ex, asked: asked, name: nameOf(ex.Request.Hostname, ex.Request.Target), selector: selector{partition: partitionOf(ex)}}, next)
	case asked.onlyIfCached:
		return errNotCached
	}
	return bypass(ex, next, "bypass")
}

func bypass(ex *exchange.Exchange, next exchange.Handler, reason string) error {
	err := next.Handle(ex)
	if err == nil {
		ex.Response.Header.Add("Cache-Status", "sluice; fwd="+reason)
	}
	return err
}

func (c *Cache) write(ex *exchange.Exchange, next exchange.Handler) error {
	hostname, target := ex.Request.Hostname, ex.Request.Target // a later block may rewrite them
	if err := bypass(ex, next, "method"); err != nil || ex.Response.Status >= http.StatusBadRequest {
		return err
	}
	names := changedBy(hostname, target, &ex.Response.Header)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		if res := c.resources[name]; res != nil {
			c.invalidate(res)
		}
	}
	return nil
}

func (c *Cache) read(r *request, next exchange.Handler) error {
	for {
		now := time.Now()
		switch p := c.plan(r, now); p.action {
		case refuse:
			return errNotCached
		case reuse:
			r.ex.Hold(p.ticket)
			r.reply(p.entry, now, r.reuseNote(), true)
			if p.refresh != nil {
				c.spawn(func() { p.refresh(next) })
			}
			return nil
		case wait:
			if err := r.wait(p.ticket); err != nil {
				return err
			}
		case ask:
			mark := r.ex.Mark()
			if err := c.forward(r, p, next); !errors.Is(err, errUnconfirmed) {
				return err
			}
			r.ex.DropResponse(mark)
			r.distrusts = true
		}
	}
}

func (r *request) reuseNote() string {
	switch r.heard {
	case pending:
		return "sluice; hit"
	case failed:
		return "sluice; fwd=" + r.reason + "; collapsed; detail=stale-if-error"
	default:
		return "sluice; fwd=" + r.reason + "; collapsed"
	}
}

// wait lasts until the fetch is settled. The ticket is kept, so that the fetch
// cannot be given up between the end of the wait and the next look.
func (r *request) wait(t *ticket) error {
	r.ex.Hold(t)
	select {
	case <-t.fetch.settled:
		r.waits, r.heard = r.waits+1, t.fetch.outcome
		if r.heard != shared {
			t.Abort()
		}
		return nil
	case <-r.ex.Context().Done():
		t.Abort()
		return r.ex.Err()
	}
}

// plan is the next step for a request.
type plan struct {
	action action
	// entry is the reply to reuse, or the one to validate.
	entry  *entry
	ticket *ticket
	// verbatim forwards the client's own method, conditions and range.
	verbatim bool
	refresh  func(next exchange.Handler)
}

type action uint8

const (
	refuse action = iota
	reuse
	wait
	ask
)

func (c *Cache) plan(r *request, now time.Time) plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	res := c.resources[r.name]
	if res == nil {
		res = &resource{}
	}
	e, passing := res.find(r, now)
	v := expired
	if e != nil {
		v = judge(e.freshness, r.asked, now)
		c.touch(e, now)
		// A body that is still arriving can be read along, but not validated.
		if r.distrusts || v != usable && e.body.filler != nil {
			e, v = nil, expired
		}
	}
	var underWay *fetch
	if i := slices.IndexFunc(res.joinable, func(f *fetch) bool { return r.matches(f.selector) }); i >= 0 {
		underWay = res.joinable[i]
	}
	if v >= usable || e != nil && r.heard == failed && coversFailure(e.freshness, r.asked, now) {
		if v >= usable && r.heard != shared {
			r.heard = pending // what it waited for is not what it gets
		}
		p := plan{action: reuse, entry: e, ticket: c.claim(e.body.filler, e.body)}
		if v == refreshable && underWay == nil && !r.asked.onlyIfCached {
			p.refresh = c.prepareRefresh(r, e)
		}
		return p
	}
	if r.asked.onlyIfCached {
		return plan{action: refuse}
	}

	r.reason = cmp.Or(r.reason, missReason(e, v, res.vary(r.selector.partition) != ""))
	joins := !passing && !c.closed && (e == nil || e.shareable()) && (r.heard == pending || r.heard == shared)
	if joins && underWay != nil && r.waits < maxWaits && !r.asked.noCache && r.asked.maxAge != 0 {
		return plan{action: wait, ticket: c.claim(underWay, nil)}
	}
	// Nothing shows that the whole reply could be kept, and it may be huge.
	verbatim := e == nil && (passing || c.closed || r.ex.Request.Method == http.MethodHead || r.ex.Request.Header.Get("Range") != nil)
	p := plan{action: ask, entry: e, verbatim: verbatim, ticket: c.claim(c.start(r, joins && underWay == nil && !verbatim), nil)}
	if e != nil {
		p.ticket.body = e.body
		e.body.holders++
	}
	return p
}

func missReason(e *entry, v verdict, varies bool) string {
	switch {
	case v == declined:
		return "request"
	case e != nil:
		return "stale"
	case varies:
		return "vary-miss"
	}
	return "uri-miss"
}

// prepareRefresh returns the task that validates e with no client waiting, or nil
// if enough are under way. The mutex is held.
func (c *Cache) prepareRefresh(r *request, e *entry) func(exchange.Handler) {
	if len(c.unattended) == maxUnattended || len(e.resource.joinable) == maxVariants {
		return nil
	}
	own := *r
	own.ex = r.ex.Fork()
	f := c.start(&own, true)
	c.detach(f)
	p := plan{entry: e, ticket: c.claim(f, e.body)}
	return func(next exchange.Handler) {
		defer own.ex.Recycle()
		// Nobody reads this reply, so only Close may cancel the fetch.
		p.ticket.Abort()
		_ = c.forward(&own, p, next)
	}
}
