package quickio

import (
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Conn returns a connection that may have one reader and one writer at a time.
func Conn(socket net.Conn) net.Conn {
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket
	}
	c := &conn{Conn: socket, raw: raw}
	c.reading.try = func(fd uintptr) bool { return c.reading.do(unix.SYS_READ, fd) != unix.EAGAIN }
	c.writing.try = func(fd uintptr) bool { _ = c.writing.do(unix.SYS_WRITE, fd); return true }
	return c
}

type conn struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing operation
	bulk             bool // the last read was not small
}

// An operation holds what a closure would, without an allocation for each.
type operation struct {
	try   func(fd uintptr) (done bool)
	p     []byte
	n     int
	errno syscall.Errno
}

func (o *operation) do(call, fd uintptr) syscall.Errno {
	o.n, o.errno = transfer(call, fd, o.p)
	return o.errno
}

func (c *conn) Read(p []byte) (n int, err error) {
	c.reading.p = p
	if c.bulk || len(p) == 0 || c.raw.Read(c.reading.try) != nil { // closed or timed out: the ordinary way says which
		n, err = c.Conn.Read(p)
	} else if n = c.reading.n; c.reading.errno != 0 { // the kernel reports a reset only once
		err = &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError("read", c.reading.errno)}
	} else if n == 0 {
		err = io.EOF
	}
	c.reading.p, c.bulk = nil, n >= small/2
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.writing.p, c.writing.n = p, 0
	if len(p) > 0 && len(p) <= small {
		_ = c.raw.Write(c.writing.try)
	}
	c.writing.p = nil
	return writeRest(c.Conn, p, c.writing.n)
}

// Readable reports whether a connection from Conn has data, or its end, waiting to be read.
func Readable(socket net.Conn) (ready bool) {
	c, ours := socket.(*conn)
	return ours && (c.raw.Control(func(fd uintptr) { ready = isReady(fd, unix.POLLIN) }) != nil || ready)
}
