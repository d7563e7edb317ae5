package http2

import (
	"errors"
	"os"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var errAbandoned = errors.New("the request was given up")

// call is one request to an upstream, and the body of its reply.
type call struct {
	stream
	sending

	conn *clientConn
}

// sending is the state of a call's request.
type sending struct {
	reused bool // the connection was there before
	bytes  int64
	// uploaded is closed by the upload's goroutine, if there is one. The link's lock guards uploading.
	uploaded  chan struct{}
	uploading bool
	// readErr says why the client's body failed.
	readErr error
}

func (s *call) roundTrip(ex *exchange.Exchange) error {
	if err := s.converse(ex); err != nil {
		return s.giveUp(err)
	}
	ex.Hold(s)
	return nil
}

func (s *call) converse(ex *exchange.Exchange) (err error) {
	defer wire.Contain(ex.Peer.Log, func() { err = wire.ErrPanic })
	if err := ex.OnCancel(s); err != nil {
		return err
	}
	if err := s.sendHead(); err != nil {
		return err
	}
	s.sendBody()
	return s.receiveHead()
}

func (s *call) sendHead() error {
	c, r := s.conn, &s.ex.Request
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.takesStream() || s.awaitRoomForHead() != nil || !c.takesStream() {
		return errUnprocessed
	}
	c.lastID = (c.lastID + 1) | 1
	s.open(c.lastID)
	s.method, s.batch = r.Method, c.out.batches

	out, authority := &c.out, r.Host
	if len(authority) == 0 {
		authority = []byte(c.client.host)
	}
	start := out.beginHeaders(s.id)
	out.addField(0, []byte(":method"), []byte(r.Method))
	out.addField(1, []byte(":scheme"), []byte(c.client.scheme))
	out.addField(2, []byte(":authority"), authority)
	out.addField(3, []byte(":path"), r.Target)
	out.addFields(6, &r.Header)
	out.addLength(4, r.Length)
	if r.AcceptsTrailers {
		out.addField(5, []byte("te"), []byte("trailers"))
	}
	out.endHeaders(start, s.id, r.Body == nil)
	s.sent(r.Body == nil)
	return nil
}

// receiveHead waits for the final reply, and passes interim ones on.
func (s *call) receiveHead() error {
	for {
		next, err := s.awaitHead()
		if err != nil || next == nil {
			return err
		}
		if err := s.ex.Client.Inform(next.status, &next.header); err != nil {
			s.ex.Cancel(err)
			return err
		}
	}
}

// awaitHead returns an interim reply, or else makes the final one the exchange's.
func (s *call) awaitHead() (*interim, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.flush()
	for since := time.Duration(0); len(s.interims.waiting) == 0 && s.status == 0; {
		switch {
		case s.err != nil:
			return nil, s.err
		case s.wait(s.ex.Timeouts.Response, &since, &s.in.awaited):
		case s.uploading: // an upload has its own timeouts, which know which side is at fault
			since = 0
		default:
			return nil, os.ErrDeadlineExceeded
		}
	}
	if waiting := s.interims.waiting; len(waiting) > 0 {
		s.interims.waiting = waiting[1:]
		return &waiting[0], nil
	}

	request, response := &s.ex.Request, &s.ex.Response
	moveFields(&response.Header, &s.head)
	response.Status, response.Length = s.status, s.length
	if !s.headOnly && exchange.HasContent(request.Method, s.status) {
		// HTTP/1.1 carries trailers only on a body without a length.
		if response.Body = s; request.AcceptsTrailers || response.Header.Get("Trailer") != nil {
			response.Length = exchange.NoLength
		}
	}
	return nil, nil
}

// Next implements [exchange.Body].
func (s *call) Next() ([]byte, error) { return s.next(&s.ex.Response.Message) }

// Abort implements [exchange.Aborter].
func (s *call) Abort() { s.cancel(errAbandoned) }

func (s *call) cancel(cause error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.isOpen() {
		s.conn.reset(s.id, http2.ErrCodeCancel)
		s.conn.flush()
	}
	s.fail(cause)
}

// giveUp ends an attempt that brought no reply, and says who is to blame.
func (s *call) giveUp(err error) error {
	ex := s.ex
	s.conn.doubt(wire.IsTimeout(err))
	sending := s.end(wire.RetryGrace)
	reset, wasReset := errors.AsType[resetError](err)
	switch cause := ex.Err(); {
	case cause != nil:
		return cause
	case sending.readErr != nil && !errors.Is(sending.readErr, exchange.ErrUploadStopped):
		return sending.readErr
	case errors.Is(err, wire.ErrPanic):
		return err
	case errors.Is(err, errUnprocessed):
		return &wire.UpstreamError{Stage: wire.NotTaken, Stale: true, Err: err}
	case errors.Is(err, errMalformed), isViolation(err), wasReset && http2.ErrCode(reset) == http2.ErrCodeProtocol:
		return &wire.UpstreamError{Stage: wire.Garbled, Err: err}
	}
	return &wire.UpstreamError{Stage: wire.Unanswered, Stale: sending.reused && !wasReset && !wire.IsTimeout(err), Err: err}
}

// Release implements [exchange.Resource].
func (s *call) Release() {
	if s.uploaded != nil && s.wantsUpload() {
		s.ex.Client.Flush()
		s.awaitUpload()
	}
	s.end(0)
}

// end hands the call back to its connection.
func (s *call) end(grace time.Duration) sending {
	_ = s.ex.OnCancel(nil)
	if s.Abort(); s.uploaded != nil {
		wire.JoinUpload(s.ex.Client, s.uploaded, grace)
	}
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.recycle(); c.restTimer == nil {
		s.stopTimer()
	} else {
		c.spare = append(c.spare, s)
	}
	return s.sending
}
