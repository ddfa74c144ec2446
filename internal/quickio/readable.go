package quickio

import (
	"net"
	"syscall"
)

// Readable reports whether a connection has data, or its end, waiting to be read. If the system
// will not say, the answer is yes, which keeps a write off the connection.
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
