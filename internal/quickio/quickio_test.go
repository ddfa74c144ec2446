//go:build unix

package quickio

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// carry sends pieces of many sizes, more than any kernel buffer holds.
func carry(t *testing.T, w io.WriteCloser, r io.Reader) {
	t.Helper()
	random, data := rand.New(rand.NewPCG(1, 2)), make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	go func() {
		defer w.Close()
		for rest := data; len(rest) > 0; {
			n, err := w.Write(rest[:min(len(rest), random.IntN(6000))])
			if rest = rest[n:]; err != nil {
				t.Error(err)
				return
			}
		}
	}()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d of %d bytes arrived: %v", len(got), len(data), err)
	}
}

func blockingPipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		t.Fatal(err)
	}
	r, w = os.NewFile(uintptr(ends[0]), "r"), os.NewFile(uintptr(ends[1]), "w")
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func TestAPipeCarriesEverything(t *testing.T) {
	r, w := blockingPipe(t)
	in, _ := Input(r)
	carry(t, w, in)
}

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
	near, far := connect(t)
	read := func() error { _, err := near.Read(make([]byte, 1)); return err }
	_ = near.SetReadDeadline(time.Unix(1, 0))
	if err := read(); !errors.Is(err, os.ErrDeadlineExceeded) || Readable(near) {
		t.Errorf("past the deadline: %v, readable %t", err, Readable(near))
	}
	_, _, _ = near.SetReadDeadline(time.Time{}), far.SetLinger(0), far.Close()
	if err := read(); !errors.Is(err, syscall.ECONNRESET) || !Readable(near) {
		t.Errorf("after a reset: %v, readable %t", err, Readable(near))
	}
	if _ = near.Close(); !errors.Is(read(), net.ErrClosed) {
		t.Errorf("after Close: %v", read())
	}
}
