package upstream

import (
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"syscall"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var (
	errNoUpstream = &exchange.Error{Status: http.StatusServiceUnavailable, Type: "destination_unavailable", Message: "no upstream is available"}
	errUnresolved = &exchange.Error{Status: http.StatusServiceUnavailable, Type: "dns_timeout", Message: "no upstream is available"}
)

// Balancer is the last handler of a location: it sends requests to a backend.
type Balancer struct {
	backend *backend
	group   atomic.Pointer[group]
}

// Handle implements [exchange.Handler].
func (bl *Balancer) Handle(ex *exchange.Exchange) error {
	b := bl.backend
	ex.Record.Responder = exchange.Upstreams
	if err := b.slots.acquire(ex); err != nil {
		b.complaints.Do(func() {
			b.log.Warn("backend is at max_in_flight, and refuses requests", "backend", b.id)
		})
		return err
	}
	// A tunnel gives its slot back at once: it may last for days, and waits for nothing.
	held := false
	defer func() {
		if !held {
			b.slots.Release()
		}
	}()
	b.retries.earn()
	err := bl.forward(ex)
	if held = err == nil && ex.Response.Tunnel == nil; held {
		ex.Hold(&b.slots)
	}
	return err
}

// forward tries members until one replies, or it is not safe to try another.
func (bl *Balancer) forward(ex *exchange.Exchange) error {
	b := bl.backend
	m, err := bl.first(ex)
	if err != nil {
		return err
	}
	body := keepBody(ex)
	tried := make([]*member, 0, maxTries)
	for attempts := 0; ; {
		err := b.attempt(ex, m)
		if err == nil {
			return nil
		}
		failure, ok := errors.AsType[*wire.UpstreamError](err)
		if !ok {
			return err
		}
		b.blame(m, failure)
		tried = append(tried, m)
		delivered := failure.Stage >= wire.Unanswered
		if delivered || wire.IsTimeout(failure) {
			attempts++
		}

		next := bl.group.Load().choose(b, ex, tried)
		if next == nil && failure.Stale {
			next = m // only its connection was at fault
		}
		if next == nil || attempts == maxAttempts || len(tried) == maxTries ||
			!mayRepeat(failure, ex.Request.Idempotent()) || !body.rewind() || delivered && !b.retries.spend() {
			b.complaints.Do(func() { b.report(slog.LevelWarn, "request failed", m, slog.String("error", failure.Error())) })
			return gatewayError(failure)
		}
		m = next
	}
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

func (b *backend) attempt(ex *exchange.Exchange, m *member) error {
	wasEjected := m.ejected()
	m.inFlight.Add(1)
	if err := m.endpoint.transport.Handle(ex); err != nil {
		m.Release()
		return err
	}
	ex.Hold(m)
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
		b.unreachable(m, failure)
	default:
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
	switch timeout := wire.IsTimeout(failure); {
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
