package proxy

import (
	"crypto/tls"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/http1"
	"github.com/sluice/sluice/proxy/internal/http2"
	"github.com/sluice/sluice/proxy/internal/tcp"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// frontEnd is the protocol that a connection speaks, as a drain sees it.
type frontEnd interface {
	CloseIfIdle()
	Cancel()
	InFlight() int64
}

// connection is one client, from its handshake to its close.
type connection struct {
	listener *listener
	conn     *wire.Conn
	peer     *exchange.Peer

	// uncounted is set, under the capacity's lock, once the connection has given back its room.
	uncounted bool

	mu       sync.Mutex
	front    frontEnd  // nil during the handshake
	lastUsed time.Time // when it was accepted, or last seen at work
}

func (c *connection) serve() {
	l := c.listener
	defer c.conn.Abort()
	defer wire.Contain(l.log, c.conn.Reset)
	c.peer = c.conn.Peer()
	c.peer.Log = l.log
	t := l.table.Load()
	if t.takesProxyHeaderFrom(c.peer.Addr.Addr()) && !c.readProxyHeader(t) {
		return
	}
	h := t.tcp
	if l.tls != nil {
		var ok bool
		if h, ok = c.handshake(t); !ok {
			return
		}
	}
	if h.forwardsTCP() {
		c.serveTCP(h)
	} else {
		c.serveHTTP()
	}
}

func (c *connection) serveHTTP() {
	l, peer := c.listener, c.peer
	if peer.TLS == nil || peer.TLS.NegotiatedProtocol != "h2" {
		front := http1.NewServerConn(l, c.conn, peer)
		c.setFront(front)
		if err := front.Serve(); !errors.Is(err, http1.ErrHTTP2) {
			c.conn.Close()
			return
		}
	}
	front := http2.NewServerConn(l, c.conn, peer)
	c.setFront(front)
	front.Serve()
	c.conn.Close()
}

func (c *connection) serveTCP(h *host) {
	front := tcp.NewServerConn(c.conn, c.peer)
	c.setFront(front)
	front.Serve(exchange.HandlerFunc(h.connect), h.observer)
	c.conn.Close()
}

// serverFirstWait is how long a TCP listener waits for a PROXY header. In some
// protocols a client that sends none says nothing until the server has.
const serverFirstWait = time.Second

func (c *connection) readProxyHeader(t *table) bool {
	limit := wire.Limit{Total: t.server.HeadTimeout}
	if t.tcp != nil {
		limit.Wait = serverFirstWait
	}
	c.conn.LimitReads(limit)
	own := c.peer.Local
	err := c.conn.ReadProxyHeader(c.peer)
	c.peer.Offloaded = c.peer.Local != own && c.peer.Local.Port() == 443
	if err == nil || t.tcp != nil && errors.Is(err, wire.ErrNothingSent) {
		return true
	}
	c.listener.log.Debug("no valid PROXY header", "client", c.peer.IP, "error", err)
	return false
}

const plainOnTLS = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"400 Bad Request: this port speaks HTTPS, so use https://\n"

// handshake returns the host that the client asked for, if there is one. For a
// host that passes TLS through, it leaves the connection untouched.
func (c *connection) handshake(t *table) (_ *host, ok bool) {
	l := c.listener
	if t.passthroughNames > 0 {
		c.conn.KeepHello()
	}
	err := c.conn.StartTLS(tls.Server, l.tls, t.server.HeadTimeout)
	diverted, passthrough := errors.AsType[*wire.DivertedError](err)
	switch {
	case passthrough:
		c.peer.ServerName = serverName(diverted.ServerName, c.conn.LocalAddr())
	case err == nil:
		c.peer.TLS = c.conn.TLS()
		c.peer.ServerName = serverName(c.peer.TLS.ServerName, c.conn.LocalAddr())
		if c.peer.TLS.NegotiatedProtocol == challengeProtocol {
			c.conn.Close()
			return nil, false
		}
	default:
		l.log.Debug("TLS handshake failed", "client", c.peer.IP, "error", err)
		// Conn is set only if the very first bytes were not TLS.
		if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
			_, _ = notTLS.Conn.Write([]byte(plainOnTLS)) // a courtesy
		}
		return nil, false
	}
	// The host may have changed its kind during the handshake.
	h := l.table.Load().serverNames.Find([]byte(c.peer.ServerName))
	return h, h.passesThrough() == passthrough
}

func (c *connection) setFront(front frontEnd) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.front = front
}

func (c *connection) closeIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.front != nil {
		c.front.CloseIfIdle()
	}
}

// cut ends the connection whatever it is doing, in a way that no client takes for success.
func (c *connection) cut() {
	c.conn.Reset()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.front != nil {
		c.front.Cancel()
	}
}
