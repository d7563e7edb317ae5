//go:build e2e && linux

package node

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
)

// patience is the longest that one exchange may take.
const patience = 15 * time.Second

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) pod() string     { return r.header.Get("App-Pod") }
func (r reply) version() string { return r.header.Get("App-Version") }

// client sends each request exactly once, over HTTP/1.1. That of net/http would
// hide a lost one: it sends a GET again if a reused connection breaks.
type client struct {
	entrance

	// keepAlive reuses the connection until a reply says that it closes.
	keepAlive bool
	conn      net.Conn
	reader    *bufio.Reader
}

func (c *client) do(ctx context.Context, method, url, body string) (_ reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Close = !c.keepAlive
	if c.conn == nil {
		if c.conn, err = c.connect(ctx, request.URL); err != nil {
			return reply{}, err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	reuse := false
	defer func() {
		if !reuse {
			c.close()
		}
	}()
	_ = c.conn.SetDeadline(time.Now().Add(patience)) // fails only where Write does
	if err := request.Write(c.conn); err != nil {
		return reply{}, err
	}
	response, err := http.ReadResponse(c.reader, request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	reuse = c.keepAlive && !response.Close && err == nil
	return reply{response.StatusCode, response.Header, string(text)}, err
}

func (c *client) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// connect goes to the entrance, whatever the URL's host and port.
func (e entrance) connect(ctx context.Context, target *url.URL) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if target.Scheme == "http" {
		return e.node.Dial(ctx, e.http)
	}
	conn, err := e.node.Dial(ctx, e.https)
	if err != nil {
		return nil, err
	}
	return tls.Client(conn, &tls.Config{ServerName: target.Hostname(), RootCAs: e.roots}), nil
}

// once sends a GET on a connection of its own.
func (e entrance) once(ctx context.Context, url string) (reply, error) {
	return (&client{entrance: e}).do(ctx, http.MethodGet, url, "")
}

func (s site) get(url string) reply {
	s.t.Helper()
	reply, err := s.once(s.t.Context(), url)
	require.NoError(s.t, err)
	return reply
}

// openWebSocket returns a check that the connection still carries a message there and back.
func (s site) openWebSocket(a app) (check func() error) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: s.roots},
		DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return s.Dial(ctx, s.https) },
	}
	conn, _, err := websocket.Dial(ctx, a.secureURL(), &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // the body is conn
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.CloseNow() })
	return func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		sent := rand.Text()
		if err := conn.Write(ctx, websocket.MessageText, []byte(sent)); err != nil {
			return err
		}
		_, got, err := conn.Read(ctx)
		if err == nil && string(got) != sent {
			return fmt.Errorf("sent %q, and got %q", sent, got)
		}
		return err
	}
}
