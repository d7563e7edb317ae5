package wire

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

// direction is the state of the one read or write that may be under way.
type direction struct {
	limit    Limit
	moved    bool          // a byte has passed under this limit
	since    time.Duration // start of the current wait
	until    time.Duration // end of Limit.Total, once that has started
	alarm    time.Duration
	setAlarm func(time.Time) error

	interrupted atomic.Bool
	total       int64

	// The call's arguments and results live here, so that try needs no new closure.
	try     func(fd uintptr) bool
	buf     []byte
	size, n int
	err     error
	// While fresh, buf is taken from the pool for each attempt, which reads to its byte number size.
	fresh bool
	// See [Conn.Doze].
	ask    func() bool
	dozing bool
	// begun makes the next read go on with the wait of a doze, or of a splice that got no pipe.
	begun bool
	// While splicing, a pipe stands in for buf.
	splicing bool
	pipe     *pipe
}

func (d *direction) setLimit(limit Limit) { d.limit, d.moved, d.until = limit, false, 0 }

func (d *direction) begin(p []byte, size int) {
	if !d.begun {
		d.since = 0
	}
	d.buf, d.size, d.n, d.err, d.begun = p, size, 0, nil, false
}

func (d *direction) end() (int, error) {
	d.buf = nil
	d.total += int64(d.n)
	return d.n, d.err
}

// onlyAlarm takes the poller's verdict, and reports whether the call must go on.
func (d *direction) onlyAlarm(err error) bool {
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		d.alarm, err = 0, d.setAlarm(time.Time{})
		if err == nil {
			return true
		}
	}
	if err != nil {
		d.err = err
	}
	return false
}

func (d *direction) receive(fd uintptr) (int, syscall.Errno) {
	if d.fresh {
		buf := GetBuffer(LargeBuffer)
		n, errno := receive(fd, buf[d.size:LargeBuffer])
		if errno != 0 || n == 0 {
			PutBuffer(buf)
		} else {
			d.buf = buf[:d.size+n]
		}
		return n, errno
	} else if d.pipe == nil {
		return receive(fd, d.buf)
	}
	n, errno := d.pipe.fill(fd, d.size)
	if errno != 0 || n == 0 {
		d.pipe.release(true)
		d.pipe = nil
	}
	return n, errno
}

func (d *direction) send(fd uintptr) (int, syscall.Errno) {
	if d.pipe == nil {
		return send(fd, d.buf[d.n:])
	}
	return d.pipe.drain(fd, d.size-d.n)
}

func (d *direction) tryRead(fd uintptr) bool {
	if d.ask != nil || d.dozing {
		return d.tryDoze()
	}
	if d.splicing {
		if d.pipe = getPipe(); d.pipe == nil {
			d.err = errNoPipe
			return true
		}
	}
	n, errno := d.receive(fd)
	switch {
	case errno == syscall.EAGAIN:
		return d.giveUp()
	case errno != 0:
		d.err = os.NewSyscallError("read", errno)
	case n == 0:
		d.err = io.EOF
	default:
		d.n, d.moved = n, true
	}
	return true
}

func (d *direction) tryWrite(fd uintptr) bool {
	for d.n < d.size {
		n, errno := d.send(fd)
		if errno == syscall.EAGAIN {
			return d.giveUp()
		}
		if errno != 0 {
			d.err = os.NewSyscallError("write", errno)
			break
		}
		if d.since != 0 && d.limit.Progress != nil {
			d.limit.Progress.Touch()
		}
		d.n, d.moved, d.since = d.n+n, true, 0
	}
	return true
}

// giveUp is called before each sleep. It fails the call, or makes sure that the
// alarm rings in time.
func (d *direction) giveUp() bool {
	now := monotonic.Now()
	return d.giveUpAt(now, d.due(now))
}

func (d *direction) giveUpAt(now, due time.Duration) bool {
	if due != 0 {
		if due <= now {
			d.err = os.ErrDeadlineExceeded
			return true
		}
		if d.alarm == 0 || due < d.alarm {
			d.alarm = due
			_ = d.setAlarm(time.Now().Add(due - now)) // fails only once closed, which ends the wait too
		}
	}
	// This comes last, because setting the alarm may have undone an interruption's.
	if d.interrupted.Load() {
		d.err = ErrInterrupted
		return true
	}
	return false
}

// due returns when the current wait must end, or zero for never.
func (d *direction) due(now time.Duration) time.Duration {
	limit := &d.limit
	if d.since == 0 {
		d.since = now
	}
	switch {
	case limit.Wait == NoWait:
		return now
	case limit.SinceProgress > 0:
		return limit.Progress.Last() + limit.SinceProgress
	case limit.Total > 0 && (d.moved || limit.Wait == 0):
		if d.until == 0 {
			d.until = now + limit.Total
		}
		if limit.Progress != nil {
			// Bytes of TLS's own may have started the clock while an upload was still running.
			return max(d.until, limit.Progress.Last()+limit.Total)
		}
		return d.until
	case limit.Wait == 0:
		return 0
	case limit.Progress != nil:
		return max(d.since, limit.Progress.Last()) + limit.Wait
	}
	return d.since + limit.Wait
}
