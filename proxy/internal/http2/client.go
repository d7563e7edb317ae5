package http2

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// Client sends requests to one endpoint, over as few connections as will carry them.
type Client struct {
	dial         wire.Dialer
	scheme, host string
	dials        singleflight.Group

	// mu is taken before a connection's.
	mu     sync.Mutex
	conns  []*clientConn
	closed bool
}

// NewClient returns a client. Host is sent with a request that names none.
func NewClient(dial wire.Dialer, scheme, host string) *Client {
	return &Client{dial: dial, scheme: scheme, host: host}
}

// Handle implements [exchange.Handler]. The upstream's faults are a [*wire.UpstreamError].
func (c *Client) Handle(ex *exchange.Exchange) error {
	call, err := c.reserve(ex)
	if err != nil {
		return &wire.UpstreamError{Stage: wire.Unreachable, Err: err}
	}
	return call.roundTrip(ex)
}

// reserve finds a connection with room for one more stream.
func (c *Client) reserve(ex *exchange.Exchange) (*call, error) {
	if call := c.reserveOpen(ex); call != nil {
		return call, nil
	}
	for start := time.Now(); time.Since(start) < ex.Timeouts.Connect; {
		// A burst shares one dial, and what does not fit goes round again.
		if _, err, _ := c.dials.Do("", func() (any, error) { return nil, c.connect(ex) }); err != nil {
			return nil, err
		}
		if call := c.reserveOpen(ex); call != nil {
			call.reused = false
			return call, nil
		}
		time.Sleep(time.Millisecond) // an upstream that takes no streams is not dialled in a tight loop
	}
	return nil, context.DeadlineExceeded
}

func (c *Client) reserveOpen(ex *exchange.Exchange) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		if call := conn.reserve(ex, c.closed); call != nil {
			return call
		}
	}
	return nil
}

// connect starts the goroutine that reads a connection, which ends with it: at the latest, once it is idle.
func (c *Client) connect(ex *exchange.Exchange) error {
	socket, err := c.dial(ex.Timeouts.Connect)
	if err != nil {
		return err
	}
	conn := newClientConn(c, socket, ex.Peer.Log)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = append(c.conns, conn)
	go func() {
		conn.run()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.conns = slices.DeleteFunc(c.conns, func(other *clientConn) bool { return other == conn })
	}()
	return nil
}

// Close closes the idle connections, and the others as their requests end.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, conn := range c.conns {
		conn.mu.Lock()
		conn.goAway(http2.ErrCodeNo)
		conn.mu.Unlock()
	}
}
