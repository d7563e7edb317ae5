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

// ExpectBulk says that much is about to arrive, which saves a small first read.
func (c *Conn) ExpectBulk() { c.bulk = true }

// Fill waits for at least one more byte.
func (c *Conn) Fill() error {
	unread := len(c.Buffered())
	switch {
	case unread == LargeBuffer:
		return ErrBufferFull
	case c.bulk || unread >= SmallBuffer:
		c.moveTo(LargeBuffer)
	default:
		c.moveTo(SmallBuffer)
	}
	if c.hasAhead {
		c.in, c.hasAhead = append(c.in, c.ahead[0]), false
		return nil
	}
	n, err := c.stream.Read(c.in[unread:cap(c.in)])
	c.in = c.in[:unread+n]
	c.bulk = len(c.in) >= SmallBuffer
	if n > 0 {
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

// Shrink gives a large buffer back at the end of a message.
func (c *Conn) Shrink() {
	c.bulk = false
	if cap(c.in) == LargeBuffer && len(c.Buffered()) < SmallBuffer {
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
