package wire

import (
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const pipeSize = 1 << 20

// pipe is the kernel buffer that splice needs between two sockets. A connection
// has one only while bytes are in it, so a waiting one costs no descriptors.
type pipe struct {
	fds     [2]int
	cleanup runtime.Cleanup
}

// pipes holds empty pipes. The garbage collector closes the surplus.
var pipes sync.Pool

// getPipe returns nil if the descriptors have run out.
func getPipe() *pipe {
	if p, ok := pipes.Get().(*pipe); ok {
		return p
	}
	p := new(pipe)
	if unix.Pipe2(p.fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(p.fds[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller one works too
	p.cleanup = runtime.AddCleanup(p, closePipe, p.fds)
	return p
}

func closePipe(fds [2]int) {
	_ = unix.Close(fds[0])
	_ = unix.Close(fds[1])
}

// release recycles an empty pipe. Any other holds a connection's bytes, and is closed.
func (p *pipe) release(empty bool) {
	if empty {
		pipes.Put(p)
		return
	}
	p.cleanup.Stop()
	closePipe(p.fds)
}

func (p *pipe) fill(socket uintptr) (int, syscall.Errno) {
	return splice(socket, uintptr(p.fds[1]), pipeSize)
}

func (p *pipe) drain(socket uintptr, n int) (int, syscall.Errno) {
	return splice(uintptr(p.fds[0]), socket, n)
}

func splice(from, to uintptr, size int) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, from, 0, to, 0, uintptr(size), unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK)
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}
