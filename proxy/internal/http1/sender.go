package http1

import (
	"errors"
	"io"
	"strconv"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var errWrongLength = errors.New("the body does not have its declared length")

// sender encodes a message's body onto a connection, after its pending head.
type sender struct {
	conn     *wire.Conn
	message  *exchange.Message
	progress *exchange.Progress
	framing  framing
	sent     int64
	done     bool
	// readErr and writeErr tell which of the two sides failed.
	readErr, writeErr error
}

func newSender(conn *wire.Conn, m *exchange.Message, f framing, progress *exchange.Progress) sender {
	return sender{conn: conn, message: m, framing: f, progress: progress, done: f == noBody}
}

func (s *sender) active() bool { return !s.done && s.readErr == nil && s.writeErr == nil }

// queueReady queues what the body has at hand, up to about limit bytes.
func (s *sender) queueReady(limit int64) {
	for s.active() && s.sent < limit && s.message.Body.Ready() {
		s.step()
	}
}

// queueAll queues the rest of the body, and flushes whenever it has to wait for it.
func (s *sender) queueAll() {
	for s.active() {
		if s.message.Body.Ready() {
			s.step()
		} else if s.flush(); s.active() {
			if !s.splice() {
				s.step()
			}
			s.progress.Touch()
		}
	}
}

// minSplice is the least that is worth the second system call of a splice.
const minSplice = 32 << 10

// splice moves a part of an upstream's body that no block has touched, and reports whether it could.
func (s *sender) splice() bool {
	b, untouched := s.message.Body.(*body)
	if !untouched || b.framing != byLength || s.framing != byLength || b.left < minSplice || s.sent+b.left != s.message.Length {
		return false
	}
	var n int
	n, b.err, s.writeErr = b.src.(*wire.Conn).Splice(s.conn, int(min(b.left, wire.MaxSplice)))
	s.sent, b.left = s.sent+int64(n), b.left-int64(n)
	switch {
	case errors.Is(b.err, io.EOF):
		b.err = io.ErrUnexpectedEOF
	case b.left == 0:
		b.err = io.EOF
	}
	return n > 0 || b.err != nil // the next step reports how the body has ended
}

func (s *sender) flush() {
	if s.writeErr == nil {
		s.writeErr = s.conn.Flush()
	}
}

func (s *sender) step() {
	piece, err := s.message.Body.Next()
	last := err == io.EOF //nolint:errorlint // the contract of a body
	s.sent += int64(len(piece))
	switch {
	case err != nil && !last:
		s.readErr = err
	case s.framing == byLength && (s.sent > s.message.Length || last && s.sent < s.message.Length):
		s.readErr = errWrongLength
	case s.framing == byChunks:
		s.writeErr, s.done = s.queueChunk(piece, last), last
	default:
		s.writeErr, s.done = s.conn.Queue(piece), last
	}
}

func (s *sender) queueChunk(piece []byte, last bool) error {
	conn := s.conn
	if len(piece) > 0 {
		conn.SetPending(append(strconv.AppendInt(conn.Pending(), int64(len(piece)), 16), "\r\n"...))
		if err := conn.Queue(piece); err != nil {
			return err
		}
		conn.SetPending(append(conn.Pending(), "\r\n"...))
	}
	if last {
		conn.SetPending(append(appendFields(append(conn.Pending(), "0\r\n"...), &s.message.Trailer), "\r\n"...))
	}
	return nil
}
