package wire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Conn is a connection on which a test speaks byte by byte. No read or write
// waits longer than [Patience].
type Conn struct {
	net.Conn

	t      testing.TB
	reader *bufio.Reader
}

func newConn(t testing.TB, conn net.Conn) *Conn {
	return &Conn{Conn: conn, t: t, reader: bufio.NewReader(conn)}
}

func (c *Conn) Read(p []byte) (int, error) { return c.buffered().Read(p) }

func (c *Conn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(Patience)) // fails only where Write does
	return c.Conn.Write(p)
}

func (c *Conn) buffered() *bufio.Reader {
	_ = c.SetReadDeadline(time.Now().Add(Patience)) // fails only where Read does
	return c.reader
}

// Put sends text as it is.
func (c *Conn) Put(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	require.NoError(c.t, err)
}

// Expect receives text, and does not wait for more.
func (c *Conn) Expect(text string) {
	c.t.Helper()
	expect(c.t, c, text)
}

// Await returns the exchange of an HTTP/1.1 request with that method, which
// the test has sent with [Conn.Put].
func (c *Conn) Await(method string) *Stream {
	return &Stream{Conn: c, t: c.t, codec: newHTTP1(c, method)}
}

// CloseWrite ends this side's half of the connection.
func (c *Conn) CloseWrite() {
	c.t.Helper()
	conn, ok := c.Conn.(interface{ CloseWrite() error })
	require.True(c.t, ok, "a %T has no halves", c.Conn)
	require.NoError(c.t, conn.CloseWrite())
}

// Hangup closes the connection.
func (c *Conn) Hangup() { _ = c.Close() }

// ExpectClosed waits until the peer closes, and sends nothing more.
func (c *Conn) ExpectClosed() {
	c.t.Helper()
	require.NoError(c.t, c.awaitClose())
}

func (c *Conn) awaitClose() error {
	extra := make([]byte, 200)
	n, err := c.Read(extra)
	switch {
	case n > 0:
		return fmt.Errorf("the peer sent %q instead of closing", extra[:n])
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the peer kept the connection open: %w", err)
	}
	return nil
}
