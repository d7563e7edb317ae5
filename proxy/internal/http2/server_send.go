package http2

import (
	"os"
	"slices"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
)

// sendData queues the head if that is still to go, and a piece of the body. The last may end the stream.
func (s *stream) sendData(piece []byte, last bool) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.queueHead(false); err != nil {
		return err
	}
	for len(piece) > 0 {
		if err := s.awaitTurn(); err != nil {
			return err
		}
		n := int(min(int64(len(piece)), maxFrameSize, s.window, c.out.window))
		s.window, c.out.window = s.window-int64(n), c.out.window-int64(n)
		s.ex.Record.Sent += int64(n)
		s.queueData(piece[:n], last && n == len(piece) && s.upload.ended)
		piece = piece[n:]
	}
	return nil
}

// sendEnd queues whatever ends the stream. A reply without a body is one frame, as gRPC's trailers-only reply must be.
func (s *stream) sendEnd() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	switch response := &s.ex.Response; {
	case s.replied:
		return nil
	case len(response.Trailer.Fields) > 0 && exchange.HasContent(s.ex.Request.Method, response.Status):
		if err := s.queueHead(false); err != nil {
			return err
		}
		return s.queueFields(0, &response.Trailer, exchange.NoLength, true)
	case !s.replying:
		return s.queueHead(true)
	case s.err == nil:
		s.queueData(nil, true)
	}
	return s.err
}

func (s *stream) queueHead(last bool) error {
	if s.replying {
		return nil
	}
	s.replying = true
	response, length := &s.ex.Response, int64(exchange.NoLength)
	if exchange.HasLength(response.Status) {
		length = response.Length
	}
	return s.queueFields(response.Status, &response.Header, length, last)
}

// queueFields takes no status for trailers. A head needs no window, and does not wait behind bodies.
func (s *stream) queueFields(status int, header *exchange.Header, length int64, last bool) error {
	c := s.conn
	for since := time.Duration(0); s.err == nil && len(c.out.pending) > roomForHeads; {
		c.out.headsWait = true
		if c.flush(); !s.wait(&since, &s.blocked) {
			s.err = os.ErrDeadlineExceeded
		}
	}
	if s.err != nil {
		return s.err
	}
	c.out.addHeaders(s.id, status, header, length, last)
	s.sent(last)
	return nil
}

func (s *stream) queueData(data []byte, last bool) {
	var flags http2.Flags
	if last {
		flags = http2.FlagDataEndStream
	}
	s.conn.out.addFrame(http2.FrameData, flags, s.id, data)
	s.sent(last)
}

func (s *stream) sent(last bool) {
	s.conn.in.chatter.earn(chatterPerFrame)
	// The client may open another stream as soon as it sees the end of this one.
	if s.replied = last; last && s.upload.ended {
		delete(s.conn.open, s.id)
	}
}

// awaitTurn returns once the stream may queue one frame of data. Streams that wait for
// the buffer or the connection's window go in turn, so a large reply cannot hold up the others.
func (s *stream) awaitTurn() (err error) {
	c, since := s.conn, time.Duration(0)
	for ; err == nil; err = s.err {
		if s.err == nil && s.window > 0 && c.out.hasRoom() && (len(c.out.turns) == 0 || c.out.turns[0] == s) {
			break
		}
		s.setQueued(s.window > 0)
		if c.flush(); s.err == nil && !s.wait(&since, &s.blocked) {
			s.err = os.ErrDeadlineExceeded
		}
	}
	if s.setQueued(false); since != 0 && err == nil {
		s.ex.Progress.Touch()
	}
	return err
}

func (s *stream) setQueued(queued bool) {
	out := &s.conn.out
	switch {
	case queued == s.queued:
	case queued:
		out.turns = append(out.turns, s)
	default:
		i := slices.Index(out.turns, s)
		out.turns = slices.Delete(out.turns, i, i+1)
		out.nextTurn()
	}
	s.queued = queued
}
