package transport

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged covers the gap in TCP keep-alive, which is silent while sent data awaits its
// acknowledgement: Linux would retransmit for a quarter of an hour.
func limitUnacknowledged(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadAfter.Milliseconds()))
	})
}
