package http1

import (
	"errors"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// inlineUpload is how much of a body is written before the reply is read. It
// fits the socket's buffer, so an upstream that answers early cannot block it.
const inlineUpload = 32 << 10

const (
	errUnaskedUpgrade syntaxError = "it switched to a protocol that was not offered"
	errTooManyInterim syntaxError = "it sent more than 128 interim replies"
)

// Client sends requests to one endpoint, over connections that it keeps.
type Client struct {
	dial wire.Dialer
	host string
	pool pool
}

// NewClient returns a client. Host is sent with a request that names none.
func NewClient(dial wire.Dialer, host string) *Client { return &Client{dial: dial, host: host} }

// Close closes the idle connections, and the others as their requests end.
func (c *Client) Close() { c.pool.close() }

// Handle implements [exchange.Handler]. The upstream's faults are a [*wire.UpstreamError].
func (c *Client) Handle(ex *exchange.Exchange) error {
	// A request that cannot simply be repeated is worth the system call of a check.
	conn := c.pool.get(ex.Request.Body != nil || !ex.Request.Idempotent())
	if conn == nil {
		dialed, err := c.dial(ex.Timeouts.Connect)
		if err != nil {
			return &wire.UpstreamError{Stage: wire.Unreachable, Err: err}
		}
		conn = &clientConn{client: c, conn: dialed}
		conn.ask = conn.flushRequest
	}
	if err := ex.OnCancel(conn.conn); err != nil {
		_ = ex.OnCancel(nil)
		conn.conn.Close()
		return err
	}
	conn.ex, conn.answered, conn.mark = ex, false, conn.conn.Written()
	if err := conn.roundTrip(); err != nil {
		return conn.fail(err)
	}
	ex.Hold(conn)
	return nil
}

// roundTrip turns a panic into a failure, which joins the upload. Left running,
// that would go on reading an exchange that has passed to another client.
func (c *clientConn) roundTrip() (err error) {
	defer wire.Contain(c.ex.Peer.Log, func() {
		c.ex.Cancel(wire.ErrPanic)
		err = wire.ErrPanic
	})
	c.send()
	return c.receive()
}

// clientConn is a connection to an upstream.
type clientConn struct {
	client    *Client
	conn      *wire.Conn
	idleSince time.Duration // zero until its first request has ended
	ask       func() bool   // flushRequest, made once
	suspect   bool          // its last reply declared a body that must not be sent

	// These belong to the current request.
	ex       *exchange.Exchange
	mark     int64 // bytes written before it
	sender   sender
	uploaded chan struct{} // closed by the upload goroutine, if there is one
	answered bool          // an interim reply came
	hop      hop
	body     body
}

// send writes the head, with the body if that is at hand. Otherwise a goroutine
// uploads it, so that both directions can stream at once.
func (c *clientConn) send() {
	ex, s := c.ex, &c.sender
	f := framingFor(&ex.Request.Message, false)
	c.conn.LimitWrites(wire.Limit{Wait: ex.Timeouts.Idle, Progress: &ex.Progress})
	c.conn.SetPending(appendRequest(c.conn.Pending(), &ex.Request, f, c.client.host))
	*s = newSender(c.conn, &ex.Request.Message, f, &ex.Progress)
	s.queueReady(inlineUpload)
	// On a new connection, an upstream may have spoken first.
	if s.done && s.writeErr == nil && c.idleSince != 0 && c.conn.Written() == c.mark && c.conn.CanDoze() {
		c.limitHead()
		c.conn.Doze(c.ask)
	}
	if !s.active() {
		c.finishUpload()
		return
	}
	uploaded := make(chan struct{})
	c.uploaded = uploaded
	go func() {
		defer close(uploaded)
		defer wire.Contain(ex.Peer.Log, func() { ex.Cancel(wire.ErrPanic) })
		s.queueAll()
		c.finishUpload()
		ex.Progress.Touch() // the wait for the reply starts here
	}()
}

func (c *clientConn) flushRequest() bool {
	c.sender.flush()
	return c.sender.writeErr == nil
}

func (c *clientConn) finishUpload() {
	s := &c.sender
	if s.readErr == nil {
		s.flush()
	}
	// The upstream must not take half a request for a whole one. If it was the
	// upstream that hung up, though, its reply may still be there to read.
	if s.readErr != nil || s.writeErr != nil && wire.IsTimeout(s.writeErr) {
		c.conn.Abort()
	}
}

func (c *clientConn) uploading() bool {
	select {
	case <-c.uploaded:
		return false
	default:
		return c.uploaded != nil
	}
}

// receive reads up to the head of the final reply, and passes interim ones on.
func (c *clientConn) receive() error {
	ex, response := c.ex, &c.ex.Response
	for range wire.MaxInterim + 1 {
		head, err := c.readHead()
		if err != nil {
			return err
		}
		c.answered = true
		if c.hop, err = parseResponse(response, head, ex.Request.Method); err != nil {
			return err
		}
		if response.Status == http.StatusSwitchingProtocols {
			return c.switchProtocols()
		}
		if response.Status >= http.StatusOK {
			c.openBody()
			return nil
		}
		if err := ex.Client.Inform(response.Status, &response.Header); err != nil {
			ex.Cancel(err)
			return err
		}
		response.Reset()
	}
	return errTooManyInterim
}

func (c *clientConn) limitHead() {
	timeout := c.ex.Timeouts.Response
	c.conn.LimitReads(wire.Limit{Wait: timeout, Total: timeout, Progress: &c.ex.Progress})
}

func (c *clientConn) readHead() ([]byte, error) {
	for {
		c.limitHead()
		head, err := readHead(c.conn)
		// An upload has its own timeouts, which know which side is at fault.
		if err == nil || !wire.IsTimeout(err) || !c.uploading() {
			return head, err
		}
	}
}

func (c *clientConn) openBody() {
	ex, response := c.ex, &c.ex.Response
	response.Upgrade = nil
	c.body = newBody(c.conn, c.hop.framing, &response.Message)
	c.suspect = !exchange.HasContent(ex.Request.Method, response.Status)
	if c.hop.framing != noBody {
		response.Body, response.EndsByClose = &c.body, c.hop.framing == byClose
		c.conn.LimitReads(wire.Limit{Wait: ex.Timeouts.Idle, Progress: &ex.Progress})
	}
}

func (c *clientConn) switchProtocols() error {
	ex := c.ex
	for protocol := range exchange.Elements(ex.Response.Upgrade) {
		if offers(ex.Request.Upgrade, protocol) && len(protocol) == len(ex.Response.Upgrade) {
			limit := wire.Limit{Wait: ex.Timeouts.Tunnel, Progress: &ex.Progress}
			c.conn.LimitReads(limit)
			c.conn.LimitWrites(limit)
			ex.Response.Tunnel, c.hop.keepAlive = c.conn, false
			return nil
		}
	}
	return errUnaskedUpgrade
}

// fail ends an attempt that brought no reply, and says who is to blame.
func (c *clientConn) fail(err error) error {
	ex := c.ex
	heard := c.answered || len(c.conn.Buffered()) > 0
	closedFirst := !heard && errors.Is(err, io.EOF) && !c.uploading() && c.closedBeforeRequest()
	c.conn.Abort()
	c.stopUpload(wire.RetryGrace)
	c.conn.Close()
	ex.Response.Reset()
	if cause := ex.OnCancel(nil); cause != nil {
		return cause
	}
	if readErr := c.sender.readErr; readErr != nil && !errors.Is(readErr, exchange.ErrUploadStopped) {
		return readErr
	}
	if wire.IsTimeout(c.sender.writeErr) {
		err = c.sender.writeErr
	}

	failure := &wire.UpstreamError{Stage: wire.Unanswered, Err: err}
	if _, garbled := errors.AsType[syntaxError](err); garbled {
		failure.Stage = wire.Garbled
	} else if closedFirst || c.conn.Written() == c.mark {
		failure.Stage = wire.NotTaken
	}
	if failure.Stale = c.idleSince != 0 && !heard && !wire.IsTimeout(err); failure.Stale {
		c.client.pool.doubt()
	}
	return failure
}

// closedBeforeRequest is asked after an orderly close. A FIN acknowledges all
// that its sender has received, so one that leaves the whole request
// unacknowledged was sent before any of it arrived. A reset proves nothing.
func (c *clientConn) closedBeforeRequest() bool {
	return !errors.Is(c.sender.writeErr, syscall.ECONNRESET) && c.conn.Undelivered(c.mark)
}

func (c *clientConn) stopUpload(grace time.Duration) {
	if c.uploading() {
		wire.JoinUpload(c.ex.Client, c.uploaded, grace)
	}
	c.uploaded = nil
}

// Release implements [exchange.Resource]. The connection is kept only if both
// directions ended cleanly.
func (c *clientConn) Release() {
	ex := c.ex
	clean := c.hop.keepAlive && c.body.ended()
	if c.uploading() && (!clean || !c.awaitUpload()) {
		clean = false
		c.conn.Abort()
	}
	c.stopUpload(0)
	cancelled := ex.OnCancel(nil) != nil
	clean = clean && !cancelled && c.sender.done && c.sender.writeErr == nil && c.conn.Drained()
	c.ex, c.sender, c.body = nil, sender{}, body{}
	if clean {
		c.client.pool.put(c)
	} else {
		c.conn.Close()
	}
}

// awaitUpload reports whether an upload that the reply has overtaken ran to its end.
func (c *clientConn) awaitUpload() bool {
	select {
	case <-c.uploaded: // it had only its last step left
		return true
	case <-time.After(5 * time.Millisecond):
	}
	if c.ex.Response.Status >= http.StatusMultipleChoices {
		return false
	}
	// The upstream accepted the request early, and still wants all of it.
	c.ex.Client.Flush()
	<-c.uploaded
	return true
}
