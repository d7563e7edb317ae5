package wire

import "errors"

// ErrBufferFull is returned by [Conn.Fill] when [LargeBuffer] bytes are unread.
var ErrBufferFull = errors.New("the read buffer is full")

// Buffered returns the unread bytes. They are borrowed until Fill or Shrink.
func (c *Conn) Buffered() []byte { return c.in[c.taken:] }

// Take returns the first n unread bytes, and moves past them.
func (c *Conn) Take(n int) []byte {
	c.taken += n
	return c.in[c.taken-n : c.taken : c.taken]
}

// Fill waits for at least one more byte. It takes a large buffer only once they are there,
// so a connection that waits holds none, and the few in use stay in the processor's cache.
func (c *Conn) Fill() error {
	c.Shrink()
	unread := len(c.Buffered())
	if unread == LargeBuffer {
		return ErrBufferFull
	}
	if c.tls == nil && !c.hasAhead && len(c.socket.unread) == 0 && cap(c.in) < LargeBuffer {
		fresh, err := c.socket.readFresh(unread)
		if err == nil {
			copy(fresh, c.Buffered())
			PutBuffer(c.in)
			c.in, c.taken = fresh, 0
		}
		return err
	}
	if c.tls != nil {
		if err := c.Peek(); err != nil {
			return err
		}
	}
	c.moveTo(LargeBuffer)
	if !c.hasAhead {
		return c.readMore()
	}
	c.in, c.hasAhead = append(c.in, c.ahead[0]), false
	c.socket.dry = true
	// This takes the rest of TLS's record, and after a large one those that it has received with it.
	for more := true; more && len(c.in) < LargeBuffer; {
		more = c.readMore() == nil && len(c.in) >= SmallBuffer
	}
	c.socket.dry = false
	return nil
}

func (c *Conn) readMore() error {
	n, err := c.stream.Read(c.in[len(c.in):cap(c.in)])
	if c.in = c.in[:len(c.in)+n]; n > 0 {
		return nil // an error that came with bytes comes again
	}
	return err
}

// moveTo puts the unread bytes at the start of a buffer of that size.
func (c *Conn) moveTo(size int) {
	switch old := c.in; {
	case cap(old) != size:
		c.in = append(GetBuffer(size), c.Buffered()...)
		PutBuffer(old)
	case c.taken > 0:
		c.in = old[:copy(old, c.Buffered())]
	}
	c.taken = 0
}

// Shrink gives back the buffer, or a large one for a small one, if the unread bytes allow.
func (c *Conn) Shrink() {
	switch unread := len(c.Buffered()); {
	case c.in == nil:
	case unread == 0:
		PutBuffer(c.in)
		c.in, c.taken = nil, 0
	case unread <= SmallBuffer && cap(c.in) == LargeBuffer:
		c.moveTo(SmallBuffer)
	}
}

// Peek waits for a byte beyond the buffered ones, or for the end of the
// connection. Unlike Fill, it leaves borrowed bytes alone.
func (c *Conn) Peek() error {
	if c.hasAhead {
		return nil
	}
	n, err := c.stream.Read(c.ahead[:])
	if c.hasAhead = n > 0; c.hasAhead {
		return nil
	}
	return err
}

// Drained reports, without a system call, that all that was received has been taken.
func (c *Conn) Drained() bool {
	if len(c.Buffered()) > 0 || c.hasAhead {
		return false
	}
	if c.tls == nil {
		return true
	}
	c.socket.dry = true
	defer func() { c.socket.dry = false }()
	return IsTimeout(c.Peek())
}

// Quiet reports that the peer has neither sent anything nor closed.
func (c *Conn) Quiet() bool {
	c.LimitReads(Limit{Wait: NoWait})
	return IsTimeout(c.Peek())
}

// Receive implements [exchange.Tunnel].
func (c *Conn) Receive() ([]byte, error) {
	if len(c.Buffered()) == 0 {
		if err := c.Fill(); err != nil {
			return nil, err
		}
	}
	return c.Take(len(c.Buffered())), nil
}
