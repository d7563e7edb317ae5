package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

// Client sends requests over one connection, which ends with the test.
type Client struct {
	// Conn is the connection. Only in HTTP/1.1 may a test read or write it.
	Conn *Conn

	t      testing.TB
	host   string
	scheme string
	http2  *http2Conn
	nextID uint32
}

// Dial connects to address. The host is the default for requests and the name
// sent in SNI; any certificate is accepted.
func Dial(t testing.TB, protocol Protocol, address, host string) *Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	require.NoError(t, err)
	var reading sync.WaitGroup
	t.Cleanup(func() {
		_ = conn.Close()
		reading.Wait()
	})

	c := &Client{Conn: newConn(t, conn), t: t, host: host, scheme: "http", nextID: 1}
	if protocol.TLS() {
		alpn := "http/1.1"
		if protocol.HTTP2() {
			alpn = "h2"
		}
		secured := tls.Client(conn, &tls.Config{
			ServerName: host, NextProtos: []string{alpn}, InsecureSkipVerify: true,
			CurvePreferences: []tls.CurveID{tls.X25519}, // the default is slow under the race detector
		})
		require.NoError(t, secured.HandshakeContext(ctx))
		require.Equal(t, alpn, secured.ConnectionState().NegotiatedProtocol)
		c.Conn, c.scheme = newConn(t, secured), "https"
	}
	if protocol.HTTP2() {
		_, err = io.WriteString(c.Conn, http2.ClientPreface)
		require.NoError(t, err)
		c.http2, err = newHTTP2Conn(c.Conn, nil)
		require.NoError(t, err)
		reading.Go(c.http2.run)
	}
	return c
}

// Send sends a whole request.
func (c *Client) Send(request Message) *Stream {
	c.t.Helper()
	s := c.open(&request)
	s.Send(request)
	return s
}

// Begin sends the head of a request whose body follows.
func (c *Client) Begin(request Message) *Stream {
	c.t.Helper()
	s := c.open(&request)
	s.Begin(request)
	return s
}

// Get fetches target from an upstream that needs no script.
func (c *Client) Get(target string, fields ...string) Message {
	c.t.Helper()
	return c.Send(Message{Target: target, Fields: fields}).Reply()
}

// Do sends a whole request and receives the whole reply.
func (c *Client) Do(request Message) (Message, error) {
	s := c.open(&request)
	if err := s.send(request); err != nil {
		return Message{}, err
	}
	return s.reply()
}

// ExpectClosed waits until the peer closes the connection.
func (c *Client) ExpectClosed() {
	c.t.Helper()
	if c.http2 == nil {
		c.Conn.ExpectClosed()
		return
	}
	require.NoError(c.t, c.http2.await(func() bool { return c.http2.err != nil }), "the peer kept the connection open")
}

func (c *Client) open(request *Message) *Stream {
	request.Method = cmp.Or(request.Method, http.MethodGet)
	request.Target = cmp.Or(request.Target, "/")
	request.Host = cmp.Or(request.Host, c.host)
	if c.http2 == nil {
		return c.Conn.Await(request.Method)
	}
	stream, _ := c.http2.open(c.nextID)
	stream.scheme = c.scheme
	c.nextID += 2
	return &Stream{Conn: c.Conn, t: c.t, codec: stream}
}
