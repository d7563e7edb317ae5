package wire

import "errors"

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
	n, readErr = c.socket.read(nil, limit)
	in.splicing = false
	if errors.Is(readErr, errNoPipe) {
		return 0, nil, nil
	} else if readErr != nil {
		return 0, readErr, nil
	}
	out.pipe, in.pipe = in.pipe, nil
	_, writeErr = dst.socket.write(nil, n)
	out.pipe.release(writeErr == nil)
	out.pipe = nil
	return n, nil, writeErr
}
