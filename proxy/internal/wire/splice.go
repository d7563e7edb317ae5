package wire

import "errors"

// MaxSplice is the highest limit for [Conn.Splice].
const MaxSplice = 1 << 30

var errNoPipe = errors.New("no pipe is to be had")

// Splice waits for up to limit bytes, and moves them to dst within the kernel. Nothing may be
// pending there. If that is not possible now, it returns zero and no error, and the caller copies.
func (c *Conn) Splice(dst *Conn, limit int) (n int, readErr, writeErr error) {
	if c.tls != nil || dst.tls != nil || len(c.socket.unread) > 0 || !c.Drained() {
		return 0, nil, nil
	}
	c.Shrink()
	in, out := &c.socket.in, &dst.socket.out
	in.splicing = true
	// Like a read into a buffer, this shows whether more has come than was wanted, so Drained can tell.
	n, readErr = c.socket.read(nil, limit+1)
	in.splicing = false
	if errors.Is(readErr, errNoPipe) {
		in.begun = true
		return 0, nil, nil
	} else if readErr != nil {
		return 0, readErr, nil
	}
	out.pipe, in.pipe = in.pipe, nil
	c.hasAhead, n = n > limit, min(n, limit)
	if _, writeErr = dst.socket.write(nil, n); writeErr == nil && c.hasAhead {
		readErr = out.pipe.take(&c.ahead)
	}
	out.pipe.release(readErr == nil && writeErr == nil)
	out.pipe = nil
	return n, readErr, writeErr
}
