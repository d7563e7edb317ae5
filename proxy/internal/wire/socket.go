package wire

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
)

// Limit bounds how long reads or writes wait. The zero value waits for ever.
type Limit struct {
	// Wait is the longest time without a byte. [NoWait] gives up at once.
	Wait time.Duration
	// Progress, if set, counts as such a byte.
	Progress *exchange.Progress
	// Total bounds all waits together. If Wait is set, it starts with the first byte.
	Total time.Duration
	// SinceProgress stands alone: it counts from the last Progress, whatever bytes have passed.
	SinceProgress time.Duration
}

// NoWait is the [Limit.Wait] that only takes what is there.
const NoWait time.Duration = -1

// ErrInterrupted is returned by a read that [Conn.Interrupt] ended.
var ErrInterrupted net.Error = interruptedError{}

// interruptedError is temporary, so that crypto/tls lets reading go on afterwards.
type interruptedError struct{}

func (interruptedError) Error() string   { return "the read was interrupted" }
func (interruptedError) Timeout() bool   { return false }
func (interruptedError) Temporary() bool { return true }

// IsTimeout reports whether err comes from a [Limit] or a deadline.
func IsTimeout(err error) bool {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return true
	}
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// socket is a connection on Go's poller whose timeouts cost no timer update.
//
// The runtime's deadline is only an alarm clock, moved when it would ring too
// late and never when it would ring too early. Whoever it wakes looks at the
// [Limit], and usually sleeps again.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	in, out direction
	// dry makes reads fail without a system call, to see what TLS has buffered.
	dry bool

	// local, if set, is the address that a PROXY header says was reached.
	local net.Addr

	// unread was taken from the socket before a change of protocol, and is read first.
	unread []byte
	// While recording, what is read is kept; while muted, what is written is dropped. See [Divert].
	recording, muted bool
	recorded         []byte

	// expected is how many more bytes TLS is sure to write at once. Until then its records are gathered.
	expected atomic.Int64
	gathered []byte
}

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

func newSocket(conn net.Conn) (*socket, error) {
	sc, ok := conn.(syscall.Conn)
	if !ok {
		return nil, fmt.Errorf("a %T is not a socket", conn)
	}
	raw, err := sc.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn, raw: raw}
	s.in.try, s.in.setAlarm = s.in.tryRead, conn.SetReadDeadline
	s.out.try, s.out.setAlarm = s.out.tryWrite, conn.SetWriteDeadline
	return s, nil
}

func (s *socket) LocalAddr() net.Addr {
	if s.local != nil {
		return s.local
	}
	return s.Conn.LocalAddr()
}

func (s *socket) Read(p []byte) (n int, err error) {
	switch {
	case len(s.unread) > 0:
		n = copy(p, s.unread)
		if s.unread = s.unread[n:]; len(s.unread) == 0 {
			s.unread = nil
		}
	case s.dry:
		return 0, os.ErrDeadlineExceeded
	default:
		n, err = s.read(p, len(p))
	}
	if s.recording {
		s.recorded = append(s.recorded, p[:n]...)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	switch {
	case s.muted:
		return len(p), nil
	case s.recording: // the handshake has been answered, so it can no longer be diverted
		s.recording, s.recorded = false, nil
	}
	if s.expected.Load() > 0 {
		return len(p), s.gather(p)
	}
	return s.write(p, len(p))
}

// gather saves the system call that crypto/tls would make for each record. Its lock is held.
func (s *socket) gather(record []byte) error {
	if len(s.gathered)+len(record) > LargeBuffer {
		if err := s.writeGathered(); err != nil {
			return err
		}
	}
	last := s.expected.Add(-int64(len(record))) <= 0
	if s.gathered == nil {
		if last {
			_, err := s.write(record, len(record))
			return err
		}
		s.gathered = GetBuffer(LargeBuffer)
	}
	if s.gathered = append(s.gathered, record...); last {
		return s.writeGathered()
	}
	return nil
}

func (s *socket) writeGathered() error {
	_, err := s.write(s.gathered, len(s.gathered))
	PutBuffer(s.gathered)
	s.gathered = nil
	return err
}

// readFresh returns a large buffer whose bytes after the first skip have just arrived.
func (s *socket) readFresh(skip int) ([]byte, error) {
	d := &s.in
	d.begin(nil, skip)
	d.fresh = true
	s.await()
	fresh := d.buf
	d.fresh = false
	_, err := d.end()
	return fresh, err
}

func (s *socket) read(p []byte, size int) (int, error) {
	s.in.begin(p, size)
	s.await()
	return s.in.end()
}

func (s *socket) await() {
	for again := true; again; {
		again = s.in.onlyAlarm(s.raw.Read(s.in.try))
	}
}

func (s *socket) write(p []byte, size int) (int, error) {
	s.out.begin(p, size)
	for {
		if err := s.raw.Write(s.out.try); !s.out.onlyAlarm(err) {
			return s.out.end()
		}
	}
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
