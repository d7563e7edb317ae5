package http2

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// stalledWrite ends a connection whose client has stopped reading altogether.
const stalledWrite = time.Minute

// A connection's window holds those of all its streams, so that an upload which
// its upstream does not read cannot stall the others.
const (
	maxStreams   = 128
	uploadWindow = 256 << 10
)

// ServerConn serves the streams of one client connection.
type ServerConn struct {
	server   wire.Server
	peer     *exchange.Peer
	log      *slog.Logger
	listener soleListener
	http     *http.Server
	streams  atomic.Int64
}

// NewServerConn prepares to serve conn, on which TLS, if any, has been set up.
func NewServerConn(server wire.Server, conn *wire.Conn, peer *exchange.Peer, log *slog.Logger) *ServerConn {
	c := &ServerConn{server: server, peer: peer, log: log}
	c.listener.conn = &signallingConn{Conn: conn.Detach(), closed: make(chan struct{})}
	head, idle := server.Timeouts()
	c.http = &http.Server{
		Handler:   c,
		Protocols: onlyHTTP2(),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     uploadWindow,
			MaxReceiveBufferPerConnection: (maxStreams + 1) * uploadWindow,
			WriteByteTimeout:              stalledWrite,
		},
		ReadHeaderTimeout:            head,
		IdleTimeout:                  idle,
		MaxHeaderBytes:               exchange.MaxHeadSize,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	return c
}

// onlyHTTP2 says "unencrypted" because net/http never sees the TLS beneath it.
func onlyHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

// Serve answers streams until the connection is closed.
func (c *ServerConn) Serve() {
	_ = c.http.Serve(&c.listener) // returns once it has taken the connection
	if !c.listener.taken {
		c.listener.conn.Close()
	}
	<-c.listener.conn.closed
}

// CloseIfIdle sends GOAWAY, so that the connection ends with its last stream.
func (c *ServerConn) CloseIfIdle() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = c.http.Shutdown(ctx) // Serve does the waiting
}

// InFlight returns the number of streams being served.
func (c *ServerConn) InFlight() int64 { return c.streams.Load() }

// Cancel closes the connection, and so gives up its streams.
func (c *ServerConn) Cancel() { c.http.Close() }

// soleListener hands one connection to net/http.
type soleListener struct {
	conn  *signallingConn
	taken bool
}

func (l *soleListener) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *soleListener) Close() error   { return nil }
func (l *soleListener) Addr() net.Addr { return l.conn.LocalAddr() }

type signallingConn struct {
	net.Conn
	once   sync.Once
	closed chan struct{}
}

func (c *signallingConn) Close() error {
	defer c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
