package http1

import (
	"cmp"
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// maxDiscard is the largest unwanted request body that is read to keep its connection.
const maxDiscard = 256 << 10

// reply sends the response, and reports whether both directions ended cleanly.
func (c *ServerConn) reply(ex *exchange.Exchange) bool {
	out, sent := c.send(ex)
	ex.Release()
	c.server.Finished(ex)
	if !sent {
		return false
	}
	c.watch.stop(nil)
	c.conn.Resume()
	if !out.keepAlive {
		c.linger(ex)
		return false
	}
	return c.body.discard()
}

// send writes the response whole, or else ends the connection.
func (c *ServerConn) send(ex *exchange.Exchange) (_ hop, sent bool) {
	if ex.Failure == exchange.ErrClientGone {
		return hop{}, false
	}
	request, response := &ex.Request, &ex.Response
	out := hop{old: c.hop.old}
	if exchange.HasContent(request.Method, response.Status) {
		out.framing = framingFor(&response.Message, out.old)
	}
	out.keepAlive = c.hop.keepAlive && out.framing != byClose && c.canReachNextRequest(ex) && !c.server.Leaving()

	c.conn.LimitWrites(c.body.limit())
	c.conn.SetPending(appendResponse(c.conn.Pending(), response, request.Method, out))
	s := newSender(c.conn, &response.Message, out.framing, &ex.Progress)
	s.queueAll()
	if s.done {
		if c.expecting && !c.body.begun.Load() {
			c.StopUpload()
		}
		ex.Release() // first, so that the client's next request finds the upstream free
	}
	s.flush()
	if ex.Record.Sent = s.sent; s.readErr != nil || s.writeErr != nil {
		ex.Record.Broken = cmp.Or(ex.Err(), s.readErr, s.writeErr)
		c.abort(out.framing)
		return out, false
	}
	return out, true
}

// canReachNextRequest reports whether the end of this request will be found cheaply.
func (c *ServerConn) canReachNextRequest(ex *exchange.Exchange) bool {
	if failure := ex.Failure; failure != nil && (failure.Status == http.StatusBadRequest || failure == exchange.ErrUploadStalled || failure == wire.ErrPanic) {
		return false
	}
	if ex.Request.Method == http.MethodConnect {
		return false // what follows may be meant for a tunnel
	}
	return c.body.ended.Load() || !c.expecting && c.hop.framing == byLength && c.body.length <= maxDiscard
}

// abort ends a reply in a way that no client can take for its end.
func (c *ServerConn) abort(f framing) {
	if f == byClose {
		c.conn.Reset()
	} else {
		c.conn.Abort()
	}
}

// linger is skipped for a client that has asked to close, and has sent no more.
func (c *ServerConn) linger(ex *exchange.Exchange) {
	if c.hop.keepAlive || ex.Failure != nil || !c.body.ended.Load() || !c.conn.Drained() {
		c.conn.Linger()
	}
}

// tunnel sends the 101, and then relays bytes for as long as either side wants.
func (c *ServerConn) tunnel(ex *exchange.Exchange) {
	c.watch.stop(ex)
	c.conn.LimitWrites(c.body.limit())
	c.conn.SetPending(appendResponse(c.conn.Pending(), &ex.Response, ex.Request.Method, hop{}))
	if ex.Record.Broken = c.conn.Flush(); ex.Record.Broken == nil {
		wire.Relay(c.conn, ex, nil)
	}
	ex.Release()
	c.server.Finished(ex)
}
