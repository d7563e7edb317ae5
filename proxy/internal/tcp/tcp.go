// Package tcp forwards whole connections. Each passes through the pipeline as an
// exchange, so that blocks, balancing, health and logs are those of HTTP.
package tcp

import (
	"net/http"
	"sync"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// Meter is told of a connection while it lasts, and not only at its end.
type Meter interface {
	exchange.Observer
	Opened()
	Moved(received, sent int)
}

// ServerConn forwards one client connection.
type ServerConn struct {
	conn *wire.Conn

	mu sync.Mutex
	ex *exchange.Exchange // nil once it has ended
}

// NewServerConn prepares to forward conn.
func NewServerConn(conn *wire.Conn, peer *exchange.Peer) *ServerConn {
	ex := exchange.New(exchange.NoClient{}, peer)
	r := &ex.Request
	r.Method, r.Proto = http.MethodConnect, exchange.ProtoTCP
	r.Hostname = r.Header.KeepString(peer.ServerName)
	ex.Record.Host = r.Hostname
	return &ServerConn{conn: conn, ex: ex}
}

// Serve asks h for a tunnel, and relays until both sides are done. The caller closes the connection.
func (c *ServerConn) Serve(h exchange.Handler, meter Meter) {
	ex := c.ex
	defer func() {
		ex.Release()
		meter.Finished(ex)
		c.mu.Lock()
		c.ex = nil
		c.mu.Unlock()
		ex.Recycle()
	}()
	meter.Opened()
	if ex.Complete(h); ex.Response.Tunnel == nil {
		c.conn.Reset() // TCP has no other way to refuse
		return
	}
	wire.Relay(c.conn, ex, meter.Moved)
}

// CloseIfIdle does nothing: only its two ends know when a connection is idle.
func (*ServerConn) CloseIfIdle() {}

// InFlight counts the connection itself.
func (*ServerConn) InFlight() int64 { return 1 }

// Cancel gives up the connection to the upstream. Any goroutine may call it.
func (c *ServerConn) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ex != nil {
		c.ex.Cancel(exchange.ErrClientGone)
	}
}
