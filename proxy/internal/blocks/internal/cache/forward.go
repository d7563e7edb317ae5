package cache

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// forward runs the fetch of p for the client that it was made for, and answers that client.
func (c *Cache) forward(r *request, p plan, next exchange.Handler) error {
	ex, f, stale := r.ex, p.ticket.fetch, p.entry
	fork := f.fork
	// Unless the fork is passed on, the fetch ends with this call, however that ends.
	passedOn := false
	defer func() {
		if !passedOn {
			c.end(f)
		}
	}()
	p.ticket.first = ex
	ex.Hold(p.ticket)
	if err := ex.OnCancel(p.ticket); err != nil {
		return err
	}
	if !p.verbatim {
		askForWhole(&fork.Request, stale)
	}
	fork.Request.AcceptsTrailers = ex.Request.AcceptsTrailers
	a := arrival{requested: time.Now(), sentCookie: ex.Request.Header.Get("Cookie") != nil}
	fork.Client = informer{client: ex.Client}
	err := next.Handle(fork)
	fork.Client = exchange.NoClient{}
	a.status, a.header, a.received = fork.Response.Status, &fork.Response.Header, time.Now()
	copyRecord(ex, fork)

	note := "sluice; fwd=" + r.reason
	if err == nil && stale != nil {
		note += "; fwd-status=" + strconv.Itoa(a.status)
	}
	if err != nil || isFailure(a.status) {
		c.mu.Lock()
		f.settle(failed)
		c.mu.Unlock()
		if stale != nil && ex.Err() == nil && !blamesClient(err) && coversFailure(stale.freshness, r.asked, a.received) {
			ex.Record.Responder = ""
			r.reply(stale, a.received, note+"; detail=stale-if-error", true)
			return nil
		}
	}
	switch {
	case err != nil:
		return err
	case a.status == http.StatusNotModified && stale != nil:
		return c.freshen(r, f, stale, a, note)
	}

	passedOn = true
	if e, ok := c.newEntry(r, fork, a); ok && c.keep(r, f, e) {
		if !r.reply(e, a.received, note+"; stored", false) {
			c.mu.Lock()
			c.detach(f)
			c.mu.Unlock()
		}
	} else {
		c.passOn(r, p, note)
	}
	return ex.Err()
}

// blamesClient recognises the refusal of a block that stands behind the cache.
func blamesClient(err error) bool {
	refusal, ok := errors.AsType[*exchange.Error](err)
	return ok && !isFailure(refusal.Status)
}

func copyRecord(ex, fork *exchange.Exchange) {
	dst, src := &ex.Record, &fork.Record
	dst.Responder, dst.Upstream, dst.Attempts, dst.UpstreamTime = src.Responder, src.Upstream, dst.Attempts+src.Attempts, dst.UpstreamTime+src.UpstreamTime
	if src.RequestID != nil {
		dst.RequestID = ex.Request.Header.Keep(src.RequestID)
	}
	if src.User != nil {
		dst.User = ex.Request.Header.Keep(src.User)
	}
}

// newEntry returns the entry for a reply, without its body, and whether it may be stored.
func (c *Cache) newEntry(r *request, fork *exchange.Exchange, a arrival) (*entry, bool) {
	fresh, ok := admit(a, c.settings)
	// The fork is asked again who makes it, because a block behind the cache may have found out.
	ok = ok && fork.Request.Method == http.MethodGet && fork.Failure == nil && !identified(fork) &&
		!fork.Response.EndsByClose && !rewrittenForClient(&r.ex.Request, fork)
	e := &entry{freshness: fresh, status: a.status}
	if ok {
		if !a.header.HasKind(exchange.Date) {
			a.header.Add("Date", a.received.UTC().Format(http.TimeFormat)) // RFC 9110 §6.6.1
		}
		vary, _ := parseVary(a.header)
		e.selector, e.header = r.selectorFor(vary), clone(a.header)
	}
	return e, ok
}

// errUnconfirmed is a 304 about another reply than the stored one.
var errUnconfirmed = &exchange.Error{Status: http.StatusBadGateway, Type: "http_protocol_error", Message: "the upstream's reply is not valid"}

// freshen answers with the stored body, under the fields that a 304 has updated.
func (c *Cache) freshen(r *request, f *fetch, stale *entry, a arrival, note string) error {
	confirmed := confirms(a.header, &stale.header)
	a.status, a.header = stale.status, merge(&stale.header, a.header)
	e, ok := c.newEntry(r, f.fork, a)
	if e.body = stale.body; !ok {
		e.header = clone(a.header)
	}

	c.mu.Lock()
	c.removeFunc(f.resource, func(old *entry) bool { return old == stale })
	switch {
	case !confirmed:
	case ok:
		c.publish(f, e)
	default:
		c.pass(f)
	}
	c.mu.Unlock()
	if !confirmed {
		return errUnconfirmed
	}
	r.reply(e, a.received, note, false)
	return nil
}

// passOn gives the client a reply that is not stored.
func (c *Cache) passOn(r *request, p plan, note string) {
	f, fork := p.ticket.fetch, p.ticket.fetch.fork
	src, dst := &fork.Response, &r.ex.Response
	dst.Status, dst.Length, r.ex.Failure = src.Status, src.Length, fork.Failure
	if src.Reason != nil {
		dst.Reason = dst.Header.Keep(src.Reason)
	}
	dst.Header.AddAll(&src.Header)
	dst.Header.Add("Cache-Status", note)
	if !p.verbatim {
		r.applyConditions() // the upstream never saw them
	}
	if src.Body != nil && exchange.HasContent(r.ex.Request.Method, dst.Status) {
		dst.Body = &relay{fork: fork, trailer: &dst.Trailer}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	f.relayed = true
	// These say nothing of what a GET for the whole would bring.
	if fork.Request.Method != http.MethodGet || isFailure(src.Status) || src.Status == http.StatusNotModified || src.Status == http.StatusPartialContent {
		f.settle(unshared)
		return
	}
	if classOf(src.Status) != never {
		c.removeFunc(f.resource, func(old *entry) bool { return old.body != nil && r.matches(old.selector) })
	}
	c.pass(f)
}
