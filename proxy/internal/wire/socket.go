package wire

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
)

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
