package cli

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// A lossyWriter drops lines rather than stall the relay when a host never reads stderr.
type lossyWriter struct {
	lines chan []byte // nil asks for a sign on done
	done  chan struct{}
}

func newLossyWriter(out io.Writer) *lossyWriter {
	w := &lossyWriter{lines: make(chan []byte, 1024), done: make(chan struct{})}
	go func() {
		defer close(w.done)
		for line := <-w.lines; line != nil; line = <-w.lines {
			_, _ = out.Write(line)
		}
	}()
	return w
}

func (w *lossyWriter) Write(line []byte) (int, error) {
	if len(line) > 0 {
		w.offer(bytes.Clone(line))
	}
	return len(line), nil
}

func (w *lossyWriter) offer(line []byte) {
	select {
	case w.lines <- line:
	default:
	}
}

// close gives the last lines a moment to be written.
func (w *lossyWriter) close(moment time.Duration) {
	w.offer(nil)
	wait.AtMost(context.Background(), moment, w.done)
}
