package http2

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
)

var errWrongLength = errors.New("the body does not have its declared length")

// pull returns the next piece of a body of which so much has been sent, and holds it to its length. It needs no lock.
func pull(m *exchange.Message, sent int64) (piece []byte, last bool, _ error) {
	piece, err := m.Body.Next()
	last, sent = err == io.EOF, sent+int64(len(piece)) //nolint:errorlint // the contract of a body
	switch {
	case err != nil && !last:
		return nil, false, err
	case m.Length != exchange.NoLength && (sent > m.Length || last && sent < m.Length):
		return nil, false, errWrongLength
	}
	return piece, last, nil
}

// sendData queues a piece as the windows allow, and returns how much. Unless it is empty, it may end the stream.
func (s *stream) sendData(piece []byte, last bool) (sent int, _ error) {
	out := &s.link.out
	for sent < len(piece) {
		if err := s.awaitTurn(); err != nil {
			return sent, err
		}
		n := min(int64(len(piece)-sent), maxFrameSize, s.window, out.window)
		s.window, out.window = s.window-n, out.window-n
		sent += int(n)
		s.queueData(piece[sent-int(n):sent], last && sent == len(piece))
	}
	return sent, nil
}

// sendEnd ends the stream after its head, unless a piece has.
func (s *stream) sendEnd(trailer *exchange.Header) error {
	switch {
	case s.sentEnd:
		return nil
	case len(trailer.Fields) == 0 && s.err == nil:
		s.queueData(nil, true)
	case s.awaitRoomForHead() == nil:
		out := &s.link.out
		start := out.beginHeaders(s.id)
		out.addFields(trailerPlace, trailer)
		out.endHeaders(start, s.id, true)
		s.sent(true)
	}
	return s.err
}

// awaitRoomForHead returns soon, as a head needs no window and does not wait behind bodies.
func (s *stream) awaitRoomForHead() error {
	c := s.link
	for since := time.Duration(0); s.err == nil && len(c.out.pending) > roomForHeads; {
		c.out.headsWait = append(c.out.headsWait, s)
		if c.flush(); !s.wait(s.ex.Timeouts.Idle, &since, &s.blocked) {
			s.err = os.ErrDeadlineExceeded
		}
		c.out.headsWait = slices.DeleteFunc(c.out.headsWait, func(other *stream) bool { return other == s })
	}
	return s.err
}

func (s *stream) queueData(data []byte, last bool) {
	var flags http2.Flags
	if last {
		flags = http2.FlagDataEndStream
	}
	s.link.out.addFrame(http2.FrameData, flags, s.id, data)
	s.sent(last)
}

func (s *stream) sent(last bool) {
	s.link.in.chatter.earn(chatterPerFrame)
	s.sentEnd = last
	s.closeIfEnded()
}

// awaitTurn returns once the stream may queue one frame of data. Streams that wait for
// the buffer or the connection's window go in turn, so a large body cannot hold up the others.
func (s *stream) awaitTurn() error {
	c, since := s.link, time.Duration(0)
	for s.err == nil && (s.window <= 0 || !c.out.hasRoom() || len(c.out.turns) > 0 && c.out.turns[0] != s) {
		if s.setQueued(s.window > 0); s.queued && since != 0 {
			since = max(since, c.out.lastTurn) // a queue that moves is not idle, however long it is
		}
		if c.flush(); !s.wait(s.ex.Timeouts.Idle, &since, &s.blocked) {
			s.err = os.ErrDeadlineExceeded
		}
	}
	if s.setQueued(false); since != 0 && s.err == nil {
		s.ex.Progress.Touch()
		c.out.lastTurn = s.ex.Progress.Last()
	}
	return s.err
}

func (s *stream) setQueued(queued bool) {
	out := &s.link.out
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
