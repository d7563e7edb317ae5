package http2

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// streamWindow bounds what is held for a client that reads more slowly than its upstream sends.
const streamWindow = 512 << 10

// Client sends requests to one endpoint, over as few connections as will carry them.
//
// It pools [http.ClientConn]s itself, because an [http.Transport] repeats
// requests by rules of its own.
type Client struct {
	dial         wire.Dialer
	scheme, host string
	dials        singleflight.Group

	mu     sync.Mutex
	conns  []*http.ClientConn
	closed bool
}

// NewClient returns a client. Host is sent with a request that names none.
func NewClient(dial wire.Dialer, scheme, host string) *Client {
	return &Client{dial: dial, scheme: scheme, host: host}
}

// Handle implements [exchange.Handler]. The upstream's faults are a [*wire.UpstreamError].
func (c *Client) Handle(ex *exchange.Exchange) error {
	conn, reused, err := c.reserve(ex.Timeouts.Connect)
	if err != nil {
		return &wire.UpstreamError{Stage: wire.Unreachable, Err: err}
	}
	s := &clientStream{client: c, conn: conn, reused: reused, ex: ex}
	return s.roundTrip()
}

// reserve returns a connection with room for one more stream.
func (c *Client) reserve(timeout time.Duration) (_ *http.ClientConn, reused bool, _ error) {
	if conn := c.reserveOpen(); conn != nil {
		return conn, true, nil
	}
	for start := time.Now(); time.Since(start) < timeout; {
		// A burst shares one dial, and what does not fit goes round again.
		_, err, _ := c.dials.Do("", func() (any, error) { return nil, c.connect(timeout) })
		if err != nil {
			return nil, false, err
		}
		if conn := c.reserveOpen(); conn != nil {
			return conn, false, nil
		}
		time.Sleep(time.Millisecond) // an upstream that takes no streams is not dialled in a tight loop
	}
	return nil, false, context.DeadlineExceeded
}

func (c *Client) reserveOpen() *http.ClientConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = slices.DeleteFunc(c.conns, func(conn *http.ClientConn) bool { return conn.Err() != nil })
	for _, conn := range c.conns {
		if conn.Reserve() == nil {
			return conn
		}
	}
	return nil
}

func (c *Client) connect(timeout time.Duration) error {
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := c.dial(timeout)
			if err != nil {
				return nil, err
			}
			return conn.Detach(), nil
		},
		Protocols:              onlyHTTP2(),
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, WriteByteTimeout: stalledWrite},
		DisableCompression:     true,
		IdleConnTimeout:        wire.UpstreamIdle,
		MaxResponseHeaderBytes: exchange.MaxHeadSize,
	}
	conn, err := transport.NewClientConn(context.Background(), "http", "upstream:80") // the dialer knows the address
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = append(c.conns, conn)
	return nil
}

// retire gives a connection no more streams. Its idle timeout closes it.
func (c *Client) retire(conn *http.ClientConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = slices.DeleteFunc(c.conns, func(open *http.ClientConn) bool { return open == conn })
}

// Close closes the idle connections, and the others as their requests end.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.streamEnded()
}

func (c *Client) streamEnded() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		if c.closed && conn.InFlight() == 0 {
			conn.Close()
		}
	}
}

// onlyHTTP2 says "unencrypted" because net/http never sees the TLS beneath it.
func onlyHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}
