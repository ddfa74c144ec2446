package transport

import "syscall"

// limitUnacknowledged covers the gap in TCP keep-alive, which is silent while sent data awaits its
// acknowledgement: a system retransmits for minutes, Linux for a quarter of an hour.
func limitUnacknowledged(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = limitRetransmission(fd, deadAfter) // the connection works without
	})
}
