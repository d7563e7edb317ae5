package wire

import (
	"crypto/tls"
	"net"
	"slices"
	"time"
)

// DivertedError is returned by a handshake that [Divert] called off.
type DivertedError struct{ ServerName string }

func (*DivertedError) Error() string { return "the handshake is left to an upstream" }

// StartTLS runs a handshake within timeout, starting with any buffered bytes.
// Side is [tls.Server] or [tls.Client].
func (c *Conn) StartTLS(side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config, timeout time.Duration) error {
	s := c.socket
	s.unread = slices.Clone(c.Take(len(c.Buffered())))
	c.LimitReads(Limit{Total: timeout})
	c.LimitWrites(Limit{Total: timeout})
	c.tls = side(s, config)
	c.stream = c.tls
	err := c.tls.Handshake()
	if s.muted {
		s.unread, s.muted = append(s.recorded, s.unread...), false
		c.tls, c.stream = nil, s
	}
	s.recorded, s.recording = nil, false
	return err
}

// KeepHello is called before StartTLS, to make [Divert] possible.
func (c *Conn) KeepHello() { c.socket.recording = true }

// Divert is called from [tls.Config.GetConfigForClient], which returns its error.
// It calls off a handshake before anything is sent, and leaves the connection
// plain with all that the client sent unread. So SNI is parsed once, by crypto/tls.
// It does nothing, and returns nil, unless KeepHello was called.
func Divert(hello *tls.ClientHelloInfo) error {
	if s, ok := hello.Conn.(*socket); ok && s.recording {
		s.muted = true
		return &DivertedError{hello.ServerName}
	}
	return nil
}

// TLS returns the state of the handshake, or nil on a plain connection.
func (c *Conn) TLS() *tls.ConnectionState {
	if c.tls == nil {
		return nil
	}
	return new(c.tls.ConnectionState())
}
