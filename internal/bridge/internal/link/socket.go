package link

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// Socket is a TCP connection as a [Conn].
type Socket struct{ *net.TCPConn }

// Abort implements [Conn].
func (s Socket) Abort() {
	_ = s.SetLinger(0) // fails only once closed
	s.Close()
}

// watchful keeps a failure from passing for a clean end. The kernel reports one
// only once, so after a write has met it, a read finds no more than an end.
type watchful struct {
	Conn

	// writing is held during a write, and guards failure.
	writing chan struct{}
	failure error
}

func watch(c Conn) Conn {
	if _, ok := c.(*Stream); ok {
		return c // it tells each direction for itself
	}
	return &watchful{Conn: c, writing: make(chan struct{}, 1)}
}

func (c *watchful) Write(p []byte) (int, error) {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	n, err := c.Conn.Write(p)
	if !errors.Is(err, syscall.EPIPE) { // which follows a clean end
		c.failure = err
	}
	return n, err
}

func (c *watchful) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	select {
	case c.writing <- struct{}{}:
		if c.failure != nil {
			err = c.failure
		}
		<-c.writing
	case <-time.After(settleFor): // a write that still waits has met no failure
	}
	return n, err
}
