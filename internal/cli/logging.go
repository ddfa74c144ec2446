package cli

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

type logFlags struct {
	Debug  bool `group:"State and logging" help:"Log every failed attempt and what was done about it, to stderr. No secrets or payloads."`
	Silent bool `group:"State and logging" help:"Log nothing, unless --debug is given too."`
}

// logger logs from the given level, unless a flag says otherwise.
func (f *logFlags) logger(stderr io.Writer, level zerolog.Level) zerolog.Logger {
	if f.Debug {
		level = zerolog.DebugLevel
	} else if f.Silent {
		level = zerolog.Disabled
	}
	lines := zerolog.ConsoleWriter{
		Out: stderr, NoColor: true, PartsOrder: []string{zerolog.TimestampFieldName, zerolog.LevelFieldName, zerolog.MessageFieldName},
		FormatTimestamp: func(any) string { return time.Now().Format(time.TimeOnly) + " " + program },
		FormatLevel:     func(level any) string { return fmt.Sprint(level, ":") },
		FormatMessage:   func(message any) string { return text.Harmless(fmt.Sprint(message)) },
	}
	return zerolog.New(lines).Level(level)
}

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
func (w *lossyWriter) close() {
	w.offer(nil)
	select {
	case <-w.done:
	case <-time.After(50 * time.Millisecond):
	}
}
