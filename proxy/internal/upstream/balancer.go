package upstream

import (
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var (
	errNoUpstream = &exchange.Error{Status: http.StatusServiceUnavailable, Type: "destination_unavailable", Message: "no upstream is available"}
	errUnresolved = &exchange.Error{Status: http.StatusServiceUnavailable, Type: "dns_timeout", Message: "no upstream is available"}
)

// Balancer sends requests to the members of one backend.
type Balancer struct {
	backend *backend
	group   atomic.Pointer[group]
}

// call is one request, on its way over one or more attempts.
type call struct {
	ex    *exchange.Exchange
	retry *route.Retry
	body  *replay
	start time.Duration
	// preferred, if it is usable, gets the first attempt.
	preferred *member
	// member had the latest attempt.
	member *member
}

func newCall(ex *exchange.Exchange, retry *route.Retry) call {
	ex.Record.Responder = exchange.Upstreams
	return call{ex: ex, retry: retry, body: keepBody(ex), start: monotonic.Now()}
}

// Handle implements [exchange.Handler], with the default rules for retries.
func (bl *Balancer) Handle(ex *exchange.Exchange) error {
	var retry route.Retry
	retry.SetDefaults()
	c := newCall(ex, &retry)
	return bl.serve(&c)
}

func (bl *Balancer) serve(c *call) error {
	b, ex := bl.backend, c.ex
	if err := b.slots.acquire(ex); err != nil {
		b.complaints.Do(func() {
			b.log.Warn("backend is at max_in_flight, and refuses requests", "backend", b.id)
		})
		return err
	}
	held := false
	defer func() {
		if !held {
			b.slots.Release()
		}
	}()
	b.retries.earn()
	err := bl.forward(c)
	// An upgraded connection gives its slot back at once: it may last for days, and waits for nothing.
	if held = err == nil && ex.Response.Status != http.StatusSwitchingProtocols; held {
		ex.Hold(&b.slots)
	}
	return err
}

// forward tries members until one gives a reply that will do, or it is not safe to try another.
func (bl *Balancer) forward(c *call) error {
	b, ex := bl.backend, c.ex
	if c.member = c.preferred; c.member == nil || !c.member.usable() {
		var err error
		if c.member, err = bl.first(ex); err != nil {
			return err
		}
	}
	tried := make([]*member, 0, maxTries)
	for left := c.retry.Attempts; ; b.counters.retries.Add(1) {
		mark := ex.Mark()
		err := b.attempt(c)
		if err == nil && !slices.Contains(c.retry.Statuses, ex.Response.Status) {
			return nil
		}
		failure, failed := errors.AsType[*wire.UpstreamError](err)
		if err != nil && !failed {
			return err
		}
		if !failed || failure.Stage >= wire.Unanswered || wire.IsTimeout(failure) {
			left--
		}
		var next *member
		if tried = append(tried, c.member); left > 0 && len(tried) < maxTries {
			next = bl.group.Load().choose(b, ex, tried)
			if next == nil && failed && failure.Stale {
				next = c.member // only its connection was at fault
			}
		}
		switch {
		case failed && (next == nil || !b.recovers(c, failure)):
			b.complaints.Do(func() { b.report(slog.LevelWarn, "request failed", c.member, slog.String("error", failure.Error())) })
			return gatewayError(failure)
		case !failed && (next == nil || !b.drops(c, mark)):
			return nil // the unwanted reply is the best there is
		}
		c.member = next
	}
}

// recovers prepares another attempt after a failure, if one is allowed.
func (b *backend) recovers(c *call, failure *wire.UpstreamError) bool {
	return mayRepeat(failure, c.ex.Request.Idempotent(), c.retry.OnTimeout) && c.body.rewind() &&
		(failure.Stage < wire.Unanswered || b.retries.spend())
}

// drops gives up a reply for another attempt, if one is allowed.
func (b *backend) drops(c *call, mark exchange.Mark) bool {
	if !c.ex.Request.Idempotent() || !c.body.isWhole() || !b.retries.spend() {
		return false
	}
	c.ex.DropResponse(mark)
	return c.body.rewind()
}

// first returns the member for a request's first attempt. It waits for names that have not been looked up yet.
func (bl *Balancer) first(ex *exchange.Exchange) (*member, error) {
	b, g := bl.backend, bl.group.Load()
	m := g.choose(b, ex, nil)
	for i := 0; m == nil && i < len(g.pending); i++ {
		if err := await(ex, g.pending[i], ex.Timeouts.Connect, errUnresolved); err != nil {
			return nil, err
		}
		m = b.latest.Load().choose(b, ex, nil)
	}
	if m == nil {
		return nil, errNoUpstream
	}
	return m, nil
}

func (g *group) choose(b *backend, ex *exchange.Exchange, tried []*member) *member {
	if m := g.pick(b, ex, filter{tried: tried}); m != nil {
		return m
	}
	return g.pick(b, ex, filter{tried: tried, desperate: true})
}

func (b *backend) attempt(c *call) error {
	ex, m := c.ex, c.member
	wasEjected := m.ejected()
	m.inFlight.Add(1)
	held := false
	defer func() { // also after a panic
		if !held {
			m.Release()
		}
	}()
	err := m.endpoint.transport.Handle(ex)
	ex.Record.Upstream, ex.Record.UpstreamTime = m.endpoint.address, monotonic.Now()-c.start
	ex.Record.Attempts++
	if err != nil {
		if failure, ok := errors.AsType[*wire.UpstreamError](err); ok {
			b.counters.count(failure)
			b.blame(m, failure)
		}
		return err
	}
	held = true
	ex.Hold(m)
	m.count(ex.Response.Status >= http.StatusInternalServerError)
	if wasEjected && ex.Response.Status < http.StatusInternalServerError {
		m.ejectedUntil.Store(0)
	}
	b.observe(m, ex.Response.Status)
	return nil
}

func (b *backend) blame(m *member, failure *wire.UpstreamError) {
	switch {
	case failure.Stale, isLocal(failure):
	case failure.Stage == wire.Unreachable:
		m.count(true)
		b.unreachable(m, failure)
	default:
		m.count(true)
		b.badReply(m)
	}
}

// isLocal reports that this machine ran out of something, which is no upstream's fault.
func isLocal(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOBUFS)
}

// gatewayError is what the client learns of a failure.
func gatewayError(failure *wire.UpstreamError) *exchange.Error {
	e := &exchange.Error{Status: http.StatusBadGateway, Cause: failure}
	_, handshake := errors.AsType[handshakeError](failure)
	_, forbidden := errors.AsType[*route.ForbiddenError](failure)
	switch timeout := wire.IsTimeout(failure); {
	case forbidden:
		e.Type, e.Message = "destination_ip_prohibited", "the upstream's address is not allowed"
	case failure.Stage == wire.Unreachable && timeout:
		e.Status, e.Type, e.Message = http.StatusGatewayTimeout, "connection_timeout", "connecting to the upstream timed out"
	case timeout:
		e.Status, e.Type, e.Message = http.StatusGatewayTimeout, "http_response_timeout", "the upstream did not reply in time"
	case handshake:
		e.Type, e.Message = "tls_protocol_error", "no secure connection to the upstream could be made"
	case failure.Stage == wire.Unreachable:
		e.Type, e.Message = "connection_refused", "the upstream cannot be reached"
	case failure.Stage == wire.Garbled:
		e.Type, e.Message = "http_protocol_error", "the upstream's reply is not valid"
	default:
		e.Type, e.Message = "connection_terminated", "the upstream closed the connection"
	}
	return e
}
