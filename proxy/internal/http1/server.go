package http1

import (
	"bytes"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// ErrHTTP2 is returned by Serve, with nothing consumed, for a client that opens
// with HTTP/2's preface (RFC 9113 §3.3).
var ErrHTTP2 = errors.New("the client speaks HTTP/2")

// ServerConn serves the requests of one client connection.
type ServerConn struct {
	server wire.Server
	conn   *wire.Conn
	peer   *exchange.Peer
	state  atomic.Int32

	// These belong to the current request.
	hop       hop
	body      requestBody
	expecting bool // the client waits for a 100 that it has not got
	watch     watch
}

// The states of a connection, as CloseIfIdle and InFlight see it.
const (
	spared = iota // without a request, but not to be closed
	waiting
	busy
	closing
)

// NewServerConn prepares to serve conn.
func NewServerConn(server wire.Server, conn *wire.Conn, peer *exchange.Peer) *ServerConn {
	c := &ServerConn{server: server, conn: conn, peer: peer}
	c.watch.conn, c.watch.body, c.watch.log = conn, &c.body, peer.Log
	return c
}

// Serve answers requests until the connection ends. The caller closes it.
func (c *ServerConn) Serve() error {
	defer c.watch.close()
	for first := true; ; first = false {
		if !c.await(first) {
			return nil
		}
		if first && c.opensWithPreface() {
			return ErrHTTP2
		}
		if !c.serveRequest() {
			return nil
		}
	}
}

// CloseIfIdle ends the connection unless a request has begun. Any goroutine may call it.
func (c *ServerConn) CloseIfIdle() {
	if c.state.CompareAndSwap(waiting, closing) {
		c.conn.Interrupt()
	}
}

// InFlight returns 1 from the first byte of a request to its end. Any goroutine may call it.
func (c *ServerConn) InFlight() int64 {
	if c.state.Load() == busy {
		return 1
	}
	return 0
}

// Cancel gives up the request in flight, if any. Any goroutine may call it.
func (c *ServerConn) Cancel() { c.watch.cancel() }

// await waits for the first byte of a request, and reports whether one came.
func (c *ServerConn) await(first bool) bool {
	c.state.Store(waiting) // before Draining, so that either this or CloseIfIdle sees the other
	head, idle := c.server.Timeouts()
	switch {
	case len(c.conn.Buffered()) > 0:
		idle = 0
	case c.server.Draining():
		idle = wire.DrainGrace
		c.state.CompareAndSwap(waiting, spared) // this wait gets the whole grace, and ends by itself
	case first:
		idle = 0
	}
	c.conn.LimitReads(wire.Limit{Wait: idle, Total: head})
	for {
		switch b := c.conn.Buffered(); {
		case bytes.HasPrefix(b, []byte("\r\n")):
			c.conn.Take(2) // RFC 9112 §2.2
		case len(b) > 0 && string(b) != "\r":
			return c.state.Swap(busy) != closing
		case c.conn.Fill() != nil:
			return false
		}
	}
}

func (c *ServerConn) opensWithPreface() bool {
	const start = "PRI * HTTP/2.0\r\n"
	for c.peer.TLS == nil {
		b := c.conn.Buffered()
		n := min(len(b), len(start))
		if string(b[:n]) != start[:n] || n < len(start) && c.conn.Fill() != nil {
			break
		}
		if n == len(start) {
			return true
		}
	}
	return false
}

// serveRequest reports whether the connection can take another request.
func (c *ServerConn) serveRequest() bool {
	head, err := readHead(c.conn)
	ex := exchange.New(c, c.peer)
	defer c.finish(ex)
	if err == nil {
		c.hop, err = parseRequest(&ex.Request, head)
	}
	if err != nil {
		c.refuse(ex, err)
		return false
	}
	c.conn.Shrink() // the head has been copied
	c.body.open(c.conn, c.hop.framing, ex)
	c.expecting = ex.Request.Body != nil && ex.Request.Header.HasKind(exchange.Expect) && ex.Request.Header.HasElement("Expect", "100-continue")
	c.watch.start(ex)
	ex.Run(c.server)
	if ex.Response.Tunnel != nil {
		c.tunnel(ex)
		return false
	}
	return c.reply(ex)
}

func (c *ServerConn) finish(ex *exchange.Exchange) {
	c.watch.stop(nil)
	ex.Recycle()
}

// refuse answers a head that could not be read. Nothing after it can be trusted.
func (c *ServerConn) refuse(ex *exchange.Exchange, err error) {
	c.hop = hop{}
	c.body.open(c.conn, noBody, ex)
	ex.Fail(headError(err))
	c.reply(ex)
}

func headError(err error) error {
	syntax, ok := errors.AsType[syntaxError](err)
	switch {
	case wire.IsTimeout(err):
		return exchange.Refuse(http.StatusRequestTimeout, "the request's head did not arrive in time")
	case !ok:
		return exchange.ErrClientGone
	case syntax == errHeadTooLarge, syntax == errTooManyFields:
		return exchange.Refuse(http.StatusRequestHeaderFieldsTooLarge, syntax.Error())
	case syntax == errLineTooLong:
		return exchange.Refuse(http.StatusRequestURITooLong, syntax.Error())
	case syntax == errVersion:
		return exchange.Refuse(http.StatusHTTPVersionNotSupported, syntax.Error())
	}
	return exchange.BadRequest(syntax.Error())
}

// Inform implements [exchange.Client].
func (c *ServerConn) Inform(status int, header *exchange.Header) error {
	if c.hop.old { // RFC 9110 §15.2
		return nil
	}
	if status == http.StatusContinue {
		if !c.expecting {
			return nil
		}
		c.expecting = false
	}
	c.conn.SetPending(append(appendFields(appendStatusLine(c.conn.Pending(), status, nil), header), "\r\n"...))
	c.conn.LimitWrites(c.body.limit())
	if c.conn.Flush() != nil {
		return exchange.ErrClientGone
	}
	return nil
}

// Flush implements [exchange.Client].
func (c *ServerConn) Flush() {
	if c.conn.Flush() != nil {
		c.conn.Abort()
	}
}

// StopUpload implements [exchange.Client].
func (c *ServerConn) StopUpload() {
	if !c.body.ended.Load() {
		c.conn.Interrupt()
	}
}
