package blocks

import (
	"context"
	"io"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// maxMirrorReply is how much of a reply is read to keep its connection.
const maxMirrorReply = 256 << 10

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
