//go:build unix

package remote

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasNews reports whether an idle connection has something to read, which can only be its end.
// net/http finds that out too, but perhaps just after a write has been risked on it.
func hasNews(socket net.Conn) (news bool) {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) //nolint:gosec // descriptors are small
			news = ready > 0
		})
	}
	return news || err != nil
}
