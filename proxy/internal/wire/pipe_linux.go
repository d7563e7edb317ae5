package wire

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const pipeSize = 1 << 20

// pipe is the kernel buffer that splice needs between two sockets. A connection
// has one only while bytes are in it, so a waiting one costs no descriptors.
type pipe struct{ fds [2]int }

// pipes holds empty pipes. Unlike a sync.Pool it is bounded, so a burst leaves
// few descriptors behind without waiting for the garbage collector.
var pipes = make(chan *pipe, 16)

// openPipes has a place for each pipe. A slow reader holds one for long, so without
// a bound they would take descriptors from connections, and more memory than copying does.
var openPipes = make(chan struct{}, 32)

// getPipe returns nil if there are enough already, or the descriptors have run out.
func getPipe() *pipe {
	select {
	case p := <-pipes:
		return p
	default:
	}
	select {
	case openPipes <- struct{}{}:
	default:
		return nil
	}
	p := new(pipe)
	if unix.Pipe2(p.fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		<-openPipes
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(p.fds[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller one works too
	return p
}

// release recycles an empty pipe. Any other holds a connection's bytes, and is closed.
func (p *pipe) release(empty bool) {
	if empty {
		select {
		case pipes <- p:
			return
		default:
		}
	}
	_ = unix.Close(p.fds[0])
	_ = unix.Close(p.fds[1])
	<-openPipes
}

func (p *pipe) fill(socket uintptr, limit int) (int, syscall.Errno) {
	return splice(socket, uintptr(p.fds[1]), min(limit, pipeSize))
}

func (p *pipe) drain(socket uintptr, n int) (int, syscall.Errno) {
	return splice(uintptr(p.fds[0]), socket, n)
}

// take reads a byte that is known to be there.
func (p *pipe) take(b *[1]byte) error {
	_, err := unix.Read(p.fds[0], b[:])
	return err
}

func splice(from, to uintptr, size int) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, from, 0, to, 0, uintptr(size), unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK)
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}
