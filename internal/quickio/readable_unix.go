//go:build unix && !linux

package quickio

import (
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
		err = raw.Control(func(fd uintptr) {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) //nolint:gosec // descriptors are small
			ready = n > 0
		})
	}
	return ready || err != nil
}
