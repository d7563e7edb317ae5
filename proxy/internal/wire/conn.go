// Package wire is the connection beneath every protocol: pooled buffers, optional
// TLS, and timeouts that measure lack of progress and cost nothing until they matter.
package wire

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// Conn is a buffered connection. One goroutine may read while another writes;
// any may call Abort and Interrupt.
type Conn struct {
	socket *socket
	stream net.Conn // the socket, or TLS over it
	tls    *tls.Conn

	in    []byte // in[taken:] is unread
	taken int

	ahead    [1]byte // what Peek took, which comes after in
	hasAhead bool

	out []byte
}

// New takes over a TCP or Unix connection, and closes it if it fails.
func New(conn net.Conn) (*Conn, error) {
	s, err := newSocket(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Conn{socket: s, stream: s}, nil
}

// Peer describes the other end, as it is before any PROXY header or handshake.
func (c *Conn) Peer() *exchange.Peer {
	peer := &exchange.Peer{}
	if tcp, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok {
		peer.SetAddr(tcp.AddrPort())
		peer.Local = c.socket.LocalAddr().(*net.TCPAddr).AddrPort()
	}
	return peer
}

// LocalAddr returns the address that the client reached, as a PROXY header gave it if there was one.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// LimitReads applies limit to the reads that follow.
func (c *Conn) LimitReads(limit Limit) { c.socket.in.setLimit(limit) }

// LimitWrites applies limit to the writes that follow.
func (c *Conn) LimitWrites(limit Limit) { c.socket.out.setLimit(limit) }

// Interrupt makes reads fail with [ErrInterrupted] instead of waiting, until Resume.
func (c *Conn) Interrupt() {
	c.socket.in.interrupted.Store(true)
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
}

// Resume undoes Interrupt.
func (c *Conn) Resume() { c.socket.in.interrupted.Store(false) }

// Abort closes the socket at once, without TLS's notice of a clean end.
func (c *Conn) Abort() { c.socket.Close() }

// Reset is Abort with a TCP reset, for a peer that would take a close for success.
func (c *Conn) Reset() {
	if tcp, ok := c.socket.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only once closed
	}
	c.Abort()
}

// Close ends the connection and recycles its buffers. Nothing else may be using it.
func (c *Conn) Close() {
	c.LimitWrites(Limit{Wait: NoWait})
	c.stream.Close()
	c.recycle()
}

func (c *Conn) recycle() {
	PutBuffer(c.in)
	PutBuffer(c.out)
	c.in, c.taken, c.out = nil, 0, nil
}

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error {
	if c.tls != nil {
		if err := c.tls.CloseWrite(); err != nil {
			return err
		}
	}
	if conn, ok := c.socket.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// The bounds on reading bytes that nobody wants.
const (
	lingerWait  = time.Second
	LingerTotal = 5 * time.Second
)

// Linger reads on before a close. Closing with bytes unread would reset the
// connection, and could destroy the last reply on its way (RFC 9112 §9.6).
func (c *Conn) Linger() {
	if c.CloseWrite() != nil {
		return
	}
	c.LimitReads(Limit{Wait: lingerWait})
	for start := time.Now(); time.Since(start) < LingerTotal; {
		if _, err := c.Receive(); err != nil {
			return
		}
	}
}

// AwaitDelivery reads on until the peer has taken all that was written, or patience ends.
// It is for a peer that talks while it reads, whose words after a close would reset the connection.
func (c *Conn) AwaitDelivery(patience time.Duration) {
	c.LimitReads(Limit{Wait: lingerWait / 10})
	for start := time.Now(); c.Backlogged() && time.Since(start) < patience; {
		if _, err := c.Receive(); err != nil && !IsTimeout(err) {
			return
		}
	}
}

// Written returns how many bytes have gone to the socket.
func (c *Conn) Written() int64 { return c.socket.out.total }

// Undelivered reports whether the peer has acknowledged nothing that was
// written since Written returned mark.
func (c *Conn) Undelivered(mark int64) bool {
	pending := 0
	if _, ok := c.socket.Conn.(*net.TCPConn); ok {
		_ = c.socket.raw.Control(func(fd uintptr) { pending = unacknowledged(fd) }) // a closed socket proves nothing
	}
	return int64(pending) >= c.Written()-mark
}

// HungUp reports that the peer has closed, even if bytes are still unread. Any goroutine may call it.
func (c *Conn) HungUp() (closed bool) {
	_ = c.socket.raw.Control(func(fd uintptr) { closed = hungUp(fd) }) // whoever closed the socket knows already
	return closed
}
