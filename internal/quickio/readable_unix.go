//go:build unix

package quickio

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// Readable reports whether a connection has data, or its end, waiting to be read.
func Readable(socket net.Conn) (ready bool) {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { ready = isReadable(fd) })
	}
	return ready || err != nil
}

// isReadable reports whether data, an error or a hang-up is there now.
func isReadable(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) //nolint:gosec // descriptors are small
		if !errors.Is(err, unix.EINTR) {
			return n != 0
		}
	}
}
