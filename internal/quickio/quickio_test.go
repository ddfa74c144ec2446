//go:build unix

package quickio

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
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
