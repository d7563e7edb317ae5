//go:build unix && !linux

package wire

import (
	"errors"
	"syscall"
)

func receive(fd uintptr, p []byte) (int, syscall.Errno) { return transfer(syscall.Read, fd, p) }

func send(fd uintptr, p []byte) (int, syscall.Errno) { return transfer(syscall.Write, fd, p) }

func transfer(call func(int, []byte) (int, error), fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, err := call(int(fd), p)
		if errno, _ := errors.AsType[syscall.Errno](err); errno != syscall.EINTR {
			return n, errno
		}
	}
}

// unacknowledged is known only on Linux. Elsewhere all that was written counts as delivered.
func unacknowledged(uintptr) int { return 0 }

// hungUp is known only on Linux. Elsewhere a close shows when it is read.
func hungUp(uintptr) bool { return false }

// Only Linux can splice, so there is never a pipe to call these on.
type pipe struct{}

func getPipe() *pipe                                  { return nil }
func (*pipe) release(bool)                            {}
func (*pipe) take(*[1]byte) error                     { return syscall.ENOSYS }
func (*pipe) fill(uintptr, int) (int, syscall.Errno)  { return 0, syscall.ENOSYS }
func (*pipe) drain(uintptr, int) (int, syscall.Errno) { return 0, syscall.ENOSYS }
