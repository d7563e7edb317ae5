package blocks

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	// mirrorOverhead is about what a copy holds besides its fields and its body.
	mirrorOverhead = 4 << 10
	// maxMirrorReply is how much of a reply is read to keep its connection.
	maxMirrorReply = 256 << 10
)

type mirror struct {
	*route.Mirror
	host, path, query template
	env               Env
	backend           exchange.Handler
	closeBackend      func()
	inFlight          atomic.Int64
	complaints        rate.Sometimes

	open   context.Context //nolint:containedctx // the life of the block
	cancel context.CancelFunc
}

func newMirror(settings *route.Mirror, env Env) (Block, error) {
	target, err := route.ParseUpstream(settings.Upstream)
	if err != nil {
		return nil, err
	}
	target.Tenant = env.Tenant
	backend := route.NewBackend(target)
	backend.MaxInFlight = settings.MaxInFlight
	b := &mirror{Mirror: settings, env: env, complaints: rate.Sometimes{Interval: time.Minute}}
	path, query := settings.Target()
	b.host, b.path, b.query = newTemplate(settings.Host), newTemplate(path), newTemplate(query)
	b.backend, b.closeBackend = env.Upstreams.Open(env.Name, backend)
	b.open, b.cancel = context.WithCancel(context.Background())
	return b, nil
}

// Close gives up the copies in flight.
func (b *mirror) Close() {
	b.cancel()
	b.closeBackend()
}

func (b *mirror) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if ex.Request.Upgrade == nil && rand.Float64()*100 < b.Percent {
		b.copyRequest(ex)
	}
	return next.Handle(ex)
}

func (b *mirror) copyRequest(ex *exchange.Exchange) {
	request := &ex.Request
	if !b.SkipBody && request.Length > int64(b.MaxBody) {
		b.complain("its body is larger than max_body")
		return
	}
	host, target, err := b.address(ex)
	if err != nil {
		b.complain(err.Error())
		return
	}
	c := &mirrorCopy{block: b}
	if !c.take(mirrorOverhead + len(host) + len(target) + mirrorFieldsSize(&request.Header)) {
		return
	}
	c.fork = ex.Fork()
	copied := &c.fork.Request
	copied.Length, copied.AcceptsTrailers = request.Length, request.AcceptsTrailers
	if b.host != nil {
		copied.Host = copied.Header.Keep(host)
	}
	if b.path != nil {
		copied.Target = copied.Header.Keep(target)
	}
	if b.SkipBody && request.Body != nil {
		copied.Length = 0
		copied.Header.Delete("Trailer")
	}
	if b.SkipBody || request.Body == nil {
		c.send()
		return
	}
	tee := &mirrorTee{Body: request.Body, trailer: &request.Trailer, pending: c}
	request.Body = tee
	ex.Hold(tee)
}

// address returns the Host and the target of a request's copy.
func (b *mirror) address(ex *exchange.Exchange) (host, target []byte, err error) {
	host, target = ex.Request.Host, ex.Request.Target
	if b.host != nil {
		host = b.host.expand(ex, inField)
		err = checkBuiltHost(ex, host)
	}
	if b.path != nil {
		target = b.path.expandPath(ex)
		err = cmp.Or(err, checkBuiltPath(ex, target))
	}
	if query := b.query.expand(ex, inQuery); len(query) > 0 {
		target = concat(ex, target, []byte("?"), query)
	}
	return host, target, err
}

// complain logs on another goroutine, so that a slow log holds up no real request.
func (b *mirror) complain(reason string) {
	if b.open.Err() != nil {
		return
	}
	b.complaints.Do(func() {
		b.env.Go(func() { b.env.Log.Warn("request not mirrored", "block", b.env.Name, "reason", reason) })
	})
}

func mirrorFieldsSize(header *exchange.Header) (size int) {
	for _, f := range header.Fields {
		size += len(f.Name) + len(f.Value)
	}
	return size
}

// mirrorTee copies a body as it passes. The copy is sent only after the clean
// end, so the mirror can neither hold up the upload nor get a part of it.
type mirrorTee struct {
	exchange.Body
	trailer *exchange.Header
	pending *mirrorCopy // nil once it is sent or dropped
}

// Next implements [exchange.Body].
func (t *mirrorTee) Next() ([]byte, error) {
	piece, err := t.Body.Next()
	ended := err == io.EOF //nolint:errorlint // the contract of a body
	switch c := t.pending; {
	case c == nil:
	case err != nil && !ended, !c.add(piece), ended && !c.end(t.trailer):
		t.Release()
	case ended:
		t.pending = nil
		c.send()
	}
	return piece, err
}

// Release implements [exchange.Resource].
func (t *mirrorTee) Release() {
	if t.pending != nil {
		t.pending.drop()
		t.pending = nil
	}
}

// mirrorCopy is a request for the mirror, and that request's body.
type mirrorCopy struct {
	block *mirror
	fork  *exchange.Exchange
	body  []byte
	taken int64
}

func (c *mirrorCopy) take(n int) bool {
	if !c.block.env.Budgets.mirror.Take(int64(n)) {
		c.block.complain("the budget mirror is spent")
		return false
	}
	c.taken += int64(n)
	return true
}

func (c *mirrorCopy) add(piece []byte) bool {
	size, most := len(c.body)+len(piece), int64(c.block.MaxBody)
	if int64(size) > most {
		c.block.complain("its body is larger than max_body")
		return false
	}
	if size > cap(c.body) {
		if declared := c.fork.Request.Length; declared != exchange.NoLength {
			most = declared
		}
		room := max(size, int(min(2*int64(cap(c.body)), most)))
		if !c.take(room - cap(c.body)) {
			return false
		}
		c.body = append(make([]byte, 0, room), c.body...)
	}
	c.body = append(c.body, piece...)
	return true
}

func (c *mirrorCopy) end(trailer *exchange.Header) bool {
	request := &c.fork.Request
	request.Trailer.AddAll(trailer)
	request.Body = c
	return c.take(mirrorFieldsSize(trailer))
}

func (c *mirrorCopy) send() {
	b := c.block
	finish := func() {
		c.drop()
		b.inFlight.Add(-1)
	}
	switch {
	case b.inFlight.Add(1) > int64(b.MaxInFlight):
		b.complain("max_in_flight copies await their replies")
		finish()
	case b.open.Err() != nil:
		finish()
	default:
		b.env.Go(func() {
			defer wire.Recover(b.env.Log)
			defer finish()
			c.deliver()
		})
	}
}

func (c *mirrorCopy) deliver() {
	b, fork := c.block, c.fork
	ctx, cancel := context.WithTimeout(b.open, b.Timeout)
	cancelled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		fork.Cancel(ctx.Err())
		close(cancelled)
	})
	defer func() {
		if !stop() {
			<-cancelled
			b.complain("the mirror did not reply within its timeout")
		}
		cancel()
	}()
	fork.Timeouts = exchange.Timeouts{Connect: min(fork.Timeouts.Connect, b.Timeout), Response: b.Timeout, Idle: b.Timeout}
	if b.backend.Handle(fork) == nil { // the balancer logs its own failures
		_ = exchange.Discard(fork.Response.Body, maxMirrorReply)
	}
	fork.Release() // may wait for the upload, so it is under the timeout too
}

func (c *mirrorCopy) drop() {
	c.fork.Recycle()
	c.block.env.Budgets.mirror.Give(c.taken)
}

// Ready implements [exchange.Body].
func (c *mirrorCopy) Ready() bool { return true }

// Next implements [exchange.Body]. Small pieces let the transport hear an early reply.
func (c *mirrorCopy) Next() ([]byte, error) {
	piece := c.body[:min(len(c.body), wire.LargeBuffer/2)]
	if c.body = c.body[len(piece):]; len(c.body) == 0 {
		return piece, io.EOF
	}
	return piece, nil
}
