package http1

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// requestBody is a client's body. Another goroutine may be reading it while
// the reply is sent, so what the server needs to know of it is atomic.
type requestBody struct {
	body   body
	conn   *wire.Conn
	ex     *exchange.Exchange
	length int64

	begun, ended atomic.Bool
	// awaited is the number, from 1, of the byte that a read is waiting for, or else zero.
	awaited atomic.Int64
}

func (b *requestBody) open(conn *wire.Conn, f framing, ex *exchange.Exchange) {
	b.body, b.conn, b.ex, b.length = newBody(conn, f, &ex.Request.Message), conn, ex, ex.Request.Length
	b.ended.Store(f == noBody)
	if f != noBody {
		b.begun.Store(false)
		ex.Request.Body = b
	}
}

// limit is looked up late, because routing sets the timeout after the body is opened.
func (b *requestBody) limit() wire.Limit {
	return wire.Limit{Wait: b.ex.Timeouts.Idle, Progress: &b.ex.Progress}
}

// Ready implements [exchange.Body].
func (b *requestBody) Ready() bool { return b.body.Ready() }

// Next implements [exchange.Body]. Its errors say what the client did wrong.
func (b *requestBody) Next() ([]byte, error) {
	if !b.body.Ready() {
		b.conn.LimitReads(b.limit())
		b.awaited.Store(b.ex.Record.Received + 1)
		defer b.awaited.Store(0)
	}
	piece, err := b.body.Next()
	if len(piece) > 0 {
		b.begun.Store(true)
		b.ex.Record.Received += int64(len(piece))
	}
	if err == nil {
		return piece, nil
	}
	if b.body.ended() {
		b.ended.Store(true)
		return piece, io.EOF
	}
	if syntax, ok := errors.AsType[syntaxError](err); ok {
		return nil, exchange.BadRequest(syntax.Error())
	}
	switch {
	case errors.Is(err, wire.ErrInterrupted):
		b.body.err = nil // nothing was lost, so discard can go on from here
		return nil, exchange.ErrUploadStopped
	case wire.IsTimeout(err):
		return nil, exchange.ErrUploadStalled
	}
	return nil, exchange.ErrClientGone
}

// discard reads what nobody wanted, and reports whether the body ended cleanly.
func (b *requestBody) discard() bool {
	if b.body.err == nil {
		b.conn.LimitReads(wire.Limit{Total: wire.LingerTotal})
	}
	for b.body.err == nil {
		_, _ = b.body.Next() // the error stays in b.body.err
	}
	return b.body.ended()
}
