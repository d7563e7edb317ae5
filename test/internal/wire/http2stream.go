package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// errAnswered is a reset that only declines the rest of a body, after a whole reply (RFC 9113 §8.1).
var errAnswered = errors.New("stream reset: NO_ERROR")

// http2Stream is one HTTP/2 exchange. The connection's lock guards its state.
type http2Stream struct {
	conn   *http2Conn
	id     uint32
	scheme string

	heads      []Message
	hasFinal   bool
	body       bytes.Buffer
	trailersIn Fields
	ended      bool
	reset      error
	// credit is the peer's window for this stream, less its initial size.
	credit int
	// unacknowledged is what the test has read since the last WINDOW_UPDATE.
	unacknowledged int
}

func (s *http2Stream) receive(frame http2.Frame) {
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		m := Message{
			Method: f.PseudoValue("method"), Target: f.PseudoValue("path"), Host: f.PseudoValue("authority"),
			Version: H2C.Version(), HeadOnly: f.StreamEnded(),
		}
		m.Status, _ = strconv.Atoi(f.PseudoValue("status")) // a request has none
		for _, field := range f.RegularFields() {
			m.Fields = append(m.Fields, field.Name+": "+field.Value)
		}
		if s.hasFinal {
			s.trailersIn = m.Fields
		} else {
			s.heads, s.hasFinal = append(s.heads, m), !m.interim()
		}
		s.ended = f.StreamEnded()
	case *http2.DataFrame:
		s.body.Write(f.Data())
		s.ended = f.StreamEnded()
	case *http2.WindowUpdateFrame:
		s.credit += int(f.Increment)
	case *http2.RSTStreamFrame:
		s.reset = fmt.Errorf("stream reset: %v", f.ErrCode)
		if s.ended && f.ErrCode == http2.ErrCodeNo {
			s.reset = errAnswered
		}
	}
}

// await calls try until it succeeds, or until nothing more can arrive.
func (s *http2Stream) await(try func() bool) error {
	var broken error
	timeout := s.conn.await(func() bool {
		if try() {
			return true
		}
		broken = cmp.Or(s.reset, s.conn.err)
		return broken != nil
	})
	return cmp.Or(timeout, broken)
}

func (s *http2Stream) writeHead(m Message, last bool) error {
	pseudo := []hpack.HeaderField{{Name: ":status", Value: strconv.Itoa(m.Status)}}
	if m.Status == 0 {
		pseudo = []hpack.HeaderField{
			{Name: ":method", Value: m.Method}, {Name: ":authority", Value: m.Host},
			{Name: ":scheme", Value: s.scheme}, {Name: ":path", Value: m.Target},
		}
	}
	if m.Method == http.MethodConnect {
		pseudo = pseudo[:2] // RFC 9113 §8.5
	}
	return s.conn.writeFields(s.id, appendFields(pseudo, m.Fields), last)
}

func appendFields(list []hpack.HeaderField, fields Fields) []hpack.HeaderField {
	for _, line := range fields {
		name, value := cutField(line)
		list = append(list, hpack.HeaderField{Name: strings.ToLower(name), Value: value})
	}
	return list
}

func (s *http2Stream) Write(p []byte) (int, error) {
	c, sent := s.conn, 0
	for sent < len(p) {
		var n int
		err := s.await(func() bool {
			if n = min(len(p)-sent, maxFrame, c.window, c.streamWindow+s.credit); n <= 0 || s.reset != nil {
				return false
			}
			c.window, s.credit = c.window-n, s.credit-n
			return true
		})
		if errors.Is(err, errAnswered) {
			return len(p), nil
		} else if err == nil {
			err = c.write(func() error { return c.framer.WriteData(s.id, false, p[sent:sent+n]) })
		}
		if err != nil {
			return sent, err
		}
		sent += n
	}
	return sent, nil
}

func (s *http2Stream) writeEnd(trailers Fields) error {
	if len(trailers) > 0 {
		return s.conn.writeFields(s.id, appendFields(nil, trailers), true)
	}
	return s.conn.write(func() error { return s.conn.framer.WriteData(s.id, true, nil) })
}

func (s *http2Stream) readHead() (m Message, err error) {
	err = s.await(func() bool {
		if len(s.heads) == 0 {
			return false
		}
		m, s.heads = s.heads[0], s.heads[1:]
		return true
	})
	return m, err
}

func (s *http2Stream) Read(p []byte) (n int, err error) {
	err = s.await(func() bool {
		n, _ = s.body.Read(p) // empty is not the end
		return n > 0 || s.ended
	})
	if err == nil && n == 0 {
		return 0, io.EOF
	}
	if s.unacknowledged += n; s.unacknowledged >= ownWindow/2 {
		credit := uint32(s.unacknowledged)
		s.unacknowledged = 0
		// The next read reports a broken connection.
		_ = s.conn.write(func() error { return s.conn.framer.WriteWindowUpdate(s.id, credit) })
	}
	return n, err
}

func (s *http2Stream) trailers() Fields {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.trailersIn
}

func (s *http2Stream) abort() { s.resetWith(http2.ErrCodeCancel) }

func (s *http2Stream) resetWith(code http2.ErrCode) {
	s.conn.update(func() { s.reset = errors.New("stream aborted by the test") })
	// If the connection is gone, so is the stream.
	_ = s.conn.write(func() error { return s.conn.framer.WriteRSTStream(s.id, code) })
}

func (s *http2Stream) awaitAbort() error {
	switch err := s.await(func() bool { return len(s.heads) > 0 || s.body.Len() > 0 }); {
	case err == nil:
		return errors.New("the peer sent more instead of resetting the stream")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the peer kept the stream open: %w", err)
	}
	return nil
}
