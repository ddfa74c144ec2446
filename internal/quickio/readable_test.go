package quickio

import (
	"net"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func connect(t *testing.T) (near net.Conn, far *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err == nil {
		defer listener.Close()
		near, err = net.Dial("tcp", listener.Addr().String())
	}
	if err == nil {
		far, err = listener.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestAConnectionIsReadableOnceItHasEnded(t *testing.T) {
	for name, end := range map[string]func(near net.Conn, far *net.TCPConn){
		"last words":  func(_ net.Conn, far *net.TCPConn) { _, _ = far.Write([]byte("bye")) },
		"half closed": func(_ net.Conn, far *net.TCPConn) { _ = far.CloseWrite() },
		"closed":      func(_ net.Conn, far *net.TCPConn) { _ = far.Close() },
		"reset":       func(_ net.Conn, far *net.TCPConn) { _, _ = far.SetLinger(0), far.Close() },
		"closed here": func(near net.Conn, _ *net.TCPConn) { _ = near.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			near, far := connect(t)
			if Readable(near) {
				t.Error("a silent connection is readable")
			}
			end(near, far)
			rig.Eventually(t, "the connection to be readable", func() bool { return Readable(near) })
		})
	}
}
