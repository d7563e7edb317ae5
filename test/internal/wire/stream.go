package wire

import (
	"io"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

// codec is one exchange in one version of HTTP.
type codec interface {
	// Read and Write move the bodies.
	io.ReadWriter
	writeHead(m Message, last bool) error
	writeEnd(trailers Fields) error
	readHead() (Message, error)
	// trailers is valid once Read has returned io.EOF.
	trailers() Fields
	abort()
	// awaitAbort returns nil once the peer has given the exchange up.
	awaitAbort() error
}

// Stream is one end of one exchange. One goroutine may send while another receives.
type Stream struct {
	// Got is the head that arrived last; at an origin, the request's.
	Got Message
	// Conn carries the exchange. Only in HTTP/1.1 may a test read or write it.
	Conn *Conn

	t     testing.TB
	codec codec
}

// Send sends a whole message.
func (s *Stream) Send(m Message) {
	s.t.Helper()
	require.NoError(s.t, s.send(m), "sending a message")
}

func (s *Stream) send(m Message) error {
	if m.Body == "" && m.Trailers == nil {
		return s.codec.writeHead(m, !m.interim())
	}
	if m.Trailers == nil && !m.Fields.Has("Content-Length") {
		m.Fields = m.Fields.with("Content-Length: " + strconv.Itoa(len(m.Body)))
	}
	if err := s.codec.writeHead(m, false); err != nil {
		return err
	}
	return s.Finish(m.Body, m.Trailers...)
}

// Finish sends the rest of the body, and ends it.
func (s *Stream) Finish(rest string, trailers ...string) error {
	if _, err := io.WriteString(s, rest); err != nil {
		return err
	}
	return s.codec.writeEnd(trailers)
}

// Begin sends a head whose body follows, of unknown length unless a field gives it.
func (s *Stream) Begin(m Message) {
	s.t.Helper()
	require.NoError(s.t, s.codec.writeHead(m, false), "sending a head")
}

// Put sends a piece of the body at once.
func (s *Stream) Put(piece string) {
	s.t.Helper()
	_, err := io.WriteString(s, piece)
	require.NoError(s.t, err, "sending a piece of the body")
}

// End ends the body.
func (s *Stream) End(trailers ...string) {
	s.t.Helper()
	require.NoError(s.t, s.codec.writeEnd(trailers), "ending the body")
}

// SendRaw sends text as a whole HTTP/1.1 reply, and lets the connection serve again.
func (s *Stream) SendRaw(text string) {
	s.t.Helper()
	exchange, ok := s.codec.(*http1)
	require.True(s.t, ok, "the request came over HTTP/2")
	s.Conn.Put(text)
	exchange.sent.set()
}

// Abort gives the exchange up: it resets an HTTP/2 stream, and closes an HTTP/1.1 connection.
func (s *Stream) Abort() { s.codec.abort() }

// Refuse resets an HTTP/2 stream with the promise that it was not processed (RFC 9113 §8.7).
func (s *Stream) Refuse() {
	s.t.Helper()
	exchange, ok := s.codec.(*http2Stream)
	require.True(s.t, ok, "the request came over HTTP/1.1")
	exchange.resetWith(http2.ErrCodeRefusedStream)
}

// Write sends a piece of the body.
func (s *Stream) Write(p []byte) (int, error) { return s.codec.Write(p) }

// Read receives a piece of the body. Only a clean end gives [io.EOF].
func (s *Stream) Read(p []byte) (int, error) { return s.codec.Read(p) }

// Head receives the next head of a reply, be it interim or final.
func (s *Stream) Head() Message {
	s.t.Helper()
	var err error
	s.Got, err = s.codec.readHead()
	require.NoError(s.t, err, "waiting for a head")
	return s.Got
}

// Expect receives the next piece of the body, and does not wait for more.
func (s *Stream) Expect(piece string) {
	s.t.Helper()
	expect(s.t, s, piece)
}

// Rest returns the last head with what is left of its body, and the trailers.
func (s *Stream) Rest() Message {
	s.t.Helper()
	m, err := s.rest()
	require.NoError(s.t, err, "reading the body, %d bytes in", len(m.Body))
	return m
}

func (s *Stream) rest() (Message, error) {
	m := s.Got
	body, err := io.ReadAll(s)
	m.Body, m.Trailers = string(body), s.codec.trailers()
	return m, err
}

// Reply receives a whole reply, after any interim ones.
func (s *Stream) Reply() Message {
	s.t.Helper()
	m, err := s.reply()
	require.NoError(s.t, err, "waiting for the reply; so far: status %d and %d bytes", m.Status, len(m.Body))
	return m
}

func (s *Stream) reply() (Message, error) {
	for {
		var err error
		if s.Got, err = s.codec.readHead(); err != nil {
			return Message{}, err
		}
		if !s.Got.interim() {
			return s.rest()
		}
	}
}

// ExpectBroken reads the body, which must break off, and returns what came until then.
func (s *Stream) ExpectBroken() string {
	s.t.Helper()
	m, err := s.rest()
	require.Error(s.t, err, "the body ended cleanly, after %.100q", m.Body)
	require.NotErrorIs(s.t, err, os.ErrDeadlineExceeded, "the body neither ended nor broke off")
	return m.Body
}

// ExpectAborted waits until the peer gives the exchange up, and sends nothing more.
func (s *Stream) ExpectAborted() {
	s.t.Helper()
	require.NoError(s.t, s.codec.awaitAbort(), "waiting for the peer to give up")
}

func expect(t testing.TB, r io.Reader, text string) {
	t.Helper()
	got := make([]byte, len(text))
	n, err := io.ReadFull(r, got)
	require.NoError(t, err, "waiting for %.100q; so far: %.100q", text, got[:n])
	require.Equal(t, text, string(got))
}
