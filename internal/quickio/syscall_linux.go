package quickio

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// small is PIPE_BUF: a pipe that is writable takes this much without blocking.
const small = 4096

// transfer reads or writes p, which is not empty, on a descriptor that will not block.
func transfer(call, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p))) //nolint:gosec // as in package syscall
		if errno == 0 {
			return int(n), 0
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// isReady reports whether the event, an error or a hang-up is there now.
func isReady(fd uintptr, event int16) bool {
	poll, now := unix.PollFd{Fd: int32(fd), Events: event}, unix.Timespec{} //nolint:gosec // descriptors are small
	for {
		n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0) //nolint:gosec // as in package unix
		if errno != unix.EINTR {
			return n != 0
		}
	}
}
