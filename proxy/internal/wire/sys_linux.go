package wire

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The sockets never block, so these calls need not tell the scheduler; and
// recvfrom and sendto skip the file layer that read and write pass through.

func receive(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(unix.SYS_RECVFROM, fd, p, 0)
}

func send(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

func transfer(call, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}

// unacknowledged returns how many of the bytes written the TCP peer has not confirmed.
func unacknowledged(fd uintptr) int {
	n, err := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
	if err != nil {
		return 0
	}
	return int(n)
}

func hungUp(fd uintptr) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return err == nil && n > 0
}
