package http2

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var errWrongLength = errors.New("the body does not have its declared length")

// stream is a worker, and the request that it is serving. It is the exchange's client, and its request's body.
type stream struct {
	conn *ServerConn
	// changed wakes the worker, and whoever reads the request's body.
	changed   sync.Cond
	dismissed bool
	// alarm is when the timer rings, or zero. As for a socket, it is moved only if that would be too late.
	alarm time.Duration
	timer *time.Timer

	request
}

// request is the part of a stream that lasts for one exchange.
type request struct {
	id      uint32
	ex      *exchange.Exchange // nil between requests
	refusal *exchange.Error
	// err is set once the stream has been reset, or the connection lost.
	err    error
	upload serverUpload

	window    int64 // for sending
	queued    bool  // for a turn to send
	blocked   bool  // waiting to send
	expecting bool  // the client waits for a 100 that it has not got
	replying  bool  // the final head has been queued
	replied   bool  // and so has the end of the stream
}

func (s *stream) begin(id uint32, ex *exchange.Exchange, declared int64, ended bool, refusal *exchange.Error) {
	s.request = request{id: id, ex: ex, refusal: refusal, window: s.conn.out.streamWindow}
	s.upload = serverUpload{declared: declared, ended: ended, window: defaultWindow, size: defaultWindow}
	if ex.Client = s; !ended && ex.Request.Length != 0 {
		ex.Request.Body = s
		s.expecting = ex.Request.Header.HasKind(exchange.Expect) && ex.Request.Header.HasElement("Expect", "100-continue")
	}
	s.conn.open[id] = s
	s.changed.Signal()
}

// abort gives up a stream on which nothing more can be sent.
func (s *stream) abort(cause error) {
	delete(s.conn.open, s.id)
	s.err = cause
	s.upload.discard()
	s.ex.Cancel(cause)
	s.changed.Broadcast()
}

func (s *stream) work() {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		for s.ex == nil && !s.dismissed {
			s.changed.Wait()
		}
		if s.dismissed {
			break
		}
		ex, refusal := s.ex, s.refusal
		c.mu.Unlock()
		s.serve(ex, refusal)
		c.mu.Lock()
		s.end()
		ex.Recycle()
		if s.dismissed = c.restTimer == nil; !s.dismissed {
			c.spare = append(c.spare, s)
		}
	}
	if s.timer != nil {
		s.timer.Stop()
	}
}

func (s *stream) serve(ex *exchange.Exchange, refusal *exchange.Error) {
	defer wire.Recover(s.conn.peer.Log)
	defer func() {
		s.StopUpload()
		ex.Release()
		s.conn.server.Finished(ex)
	}()
	switch cause := ex.Err(); {
	case cause != nil: // a stream that is reset at once costs no upstream anything
		ex.Record.Host, ex.Record.Target = ex.Request.Host, ex.Request.Target
		ex.Fail(cause)
	case refusal != nil:
		ex.Fail(refusal)
	default:
		ex.Run(s.conn.server)
	}
	if ex.Failure == exchange.ErrClientGone || ex.Failure == errMalformed {
		return
	}
	if err := s.reply(); err != nil {
		ex.Record.Broken = cmp.Or(ex.Err(), err)
		s.cut()
	}
}

// cut resets a stream whose reply has failed, before the wait for its resources.
func (s *stream) cut() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.close()
}

// close tells the client of an end that it cannot know of.
func (s *stream) close() {
	c := s.conn
	switch {
	case c.open[s.id] != s:
	case !s.replied:
		c.reset(s.id, http2.ErrCodeInternal)
	case !s.upload.ended:
		c.reset(s.id, http2.ErrCodeNo) // RFC 9113 §8.1
	}
	delete(c.open, s.id)
	s.err = cmp.Or(s.err, error(exchange.ErrUploadStopped))
	s.changed.Broadcast()
	c.flush()
}

func (s *stream) end() {
	c := s.conn
	s.close()
	s.upload.discard()
	wire.PutBuffer(s.upload.lent)
	if s.upload.size > defaultWindow {
		c.in.bulkUploads--
	}
	s.setQueued(false)
	if s.replied && s.refusal == nil {
		c.in.resets.earn(1)
	}
	s.request = request{}
	if c.working--; c.working == 0 {
		c.lastUsed = time.Now()
		c.used.Touch()
		c.endIfFinished()
	}
}

// reply sends the response. The stream ends after the exchange's resources are
// released, as an upstream that has answered early may still want the upload.
func (s *stream) reply() error {
	ex, response := s.ex, &s.ex.Response
	if response.Body != nil && exchange.HasContent(ex.Request.Method, response.Status) {
		if err := s.sendBody(); err != nil {
			return err
		}
	}
	if s.awaitsContinue() {
		s.StopUpload()
	}
	ex.Release()
	return s.sendEnd()
}

func (s *stream) sendBody() error {
	ex, response := s.ex, &s.ex.Response
	for {
		ready := response.Body.Ready()
		if !ready {
			s.Flush()
		}
		piece, err := response.Body.Next()
		if !ready {
			ex.Progress.Touch()
		}
		last, total := err == io.EOF, ex.Record.Sent+int64(len(piece)) //nolint:errorlint // the contract of a body
		switch {
		case err != nil && !last:
			s.Flush() // what did arrive goes out before the reset
			return err
		case response.Length != exchange.NoLength && (total > response.Length || last && total < response.Length):
			return errWrongLength
		}
		if err := s.sendData(piece, last && len(response.Trailer.Fields) == 0); err != nil || last {
			return err
		}
	}
}

// Flush implements [exchange.Client].
func (s *stream) Flush() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.queueHead(false) != nil {
		s.stopUpload()
	}
	s.conn.flush()
}

// Inform implements [exchange.Client].
func (s *stream) Inform(status int, header *exchange.Header) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if status == http.StatusContinue {
		if !s.expecting {
			return nil
		}
		s.expecting = false
	}
	if s.queueFields(status, header, exchange.NoLength, false) != nil {
		return exchange.ErrClientGone
	}
	s.conn.flush()
	return nil
}

func (s *stream) awaitsContinue() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.expecting && s.upload.received == 0
}

// wait sleeps until something changes, with waiting set. It reports false, at once,
// if the exchange has made no progress for its idle timeout since the first call.
func (s *stream) wait(since *time.Duration, waiting *bool) bool {
	now := monotonic.Now()
	*since = cmp.Or(*since, now)
	due := max(*since, s.ex.Progress.Last()) + s.ex.Timeouts.Idle
	switch {
	case due <= now:
		return false
	case s.timer == nil:
		s.alarm, s.timer = due, time.AfterFunc(due-now, s.ring)
	case s.alarm == 0 || due < s.alarm:
		s.alarm = due
		s.timer.Reset(due - now)
	}
	*waiting = true
	s.changed.Wait()
	*waiting = false
	return true
}

func (s *stream) ring() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.alarm = 0
	s.changed.Broadcast()
}
