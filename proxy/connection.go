package proxy

import (
	"crypto/tls"
	"errors"
	"sync"

	"github.com/sluice/sluice/proxy/internal/http1"
	"github.com/sluice/sluice/proxy/internal/http2"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// frontEnd is the protocol that a connection speaks, as a drain sees it.
type frontEnd interface {
	CloseIfIdle()
	Cancel()
}

// connection is one client, from its handshake to its close.
type connection struct {
	listener *listener
	conn     *wire.Conn

	mu    sync.Mutex
	front frontEnd // nil during the handshake
}

func (c *connection) serve() {
	l := c.listener
	defer c.conn.Abort()
	defer wire.Recover(l.log)
	if l.tls != nil && !c.handshake() {
		return
	}
	peer := c.conn.Peer()
	if peer.TLS == nil || peer.TLS.NegotiatedProtocol != "h2" {
		front := http1.NewServerConn(l, c.conn, peer)
		c.setFront(front)
		if err := front.Serve(); !errors.Is(err, http1.ErrHTTP2) {
			c.conn.Close()
			return
		}
	}
	front := http2.NewServerConn(l, c.conn, peer, l.log)
	c.setFront(front)
	front.Serve()
}

const plainOnTLS = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"400 Bad Request: this port speaks HTTPS, so use https://\n"

func (c *connection) handshake() bool {
	l := c.listener
	head, _ := l.Timeouts()
	err := c.conn.StartTLS(tls.Server, l.tls, head)
	if err == nil {
		return true
	}
	l.log.Debug("TLS handshake failed", "client", c.conn.Peer().IP, "error", err)
	// Conn is set only if the very first bytes were not TLS.
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		_, _ = notTLS.Conn.Write([]byte(plainOnTLS)) // a courtesy
	}
	return false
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
