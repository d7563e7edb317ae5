package wire

// Pending returns the bytes that await Flush, to be appended to and given to SetPending.
func (c *Conn) Pending() []byte {
	if c.out == nil {
		c.out = GetBuffer(LargeBuffer)
	}
	return c.out
}

// SetPending replaces the bytes that await Flush.
func (c *Conn) SetPending(b []byte) { c.out = b }

// framingRoom is kept free by Queue, so that a chunk's framing always fits.
const framingRoom = 64

// Queue adds p to the pending bytes, so that a small message costs one write.
// What is large is written at once instead of being copied.
func (c *Conn) Queue(p []byte) error {
	if len(c.out) > 0 || len(p) < SmallBuffer {
		c.out = c.Pending()
		n := min(len(p), max(0, cap(c.out)-len(c.out)-framingRoom))
		if c.out, p = append(c.out, p[:n]...), p[n:]; len(p) == 0 {
			return nil
		}
		if err := c.Flush(); err != nil {
			return err
		}
		return c.Queue(p)
	}
	return c.Send(p)
}

// Flush writes the pending bytes, and gives their buffer back.
func (c *Conn) Flush() error {
	out := c.out
	c.out = nil
	err := c.Send(out)
	PutBuffer(out)
	return err
}

// Send writes p at once. Nothing may be pending.
func (c *Conn) Send(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	if c.tls != nil {
		c.socket.expected.Store(int64(len(p)))
	}
	_, err := c.stream.Write(p)
	return err
}
