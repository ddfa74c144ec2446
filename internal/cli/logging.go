package cli

import (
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
	lines, level := f.lines(stderr, level)
	return zerolog.New(lines).Level(level)
}

// lines returns the writer that makes the log readable, and the level that the flags ask for.
func (f *logFlags) lines(stderr io.Writer, level zerolog.Level) (io.Writer, zerolog.Level) {
	if f.Debug {
		level = zerolog.DebugLevel
	} else if f.Silent {
		level = zerolog.Disabled
	}
	return zerolog.ConsoleWriter{
		Out: stderr, NoColor: true, PartsOrder: []string{zerolog.TimestampFieldName, zerolog.LevelFieldName, zerolog.MessageFieldName},
		FormatTimestamp: func(any) string { return time.Now().Format(time.TimeOnly) + " " + program },
		FormatLevel:     func(level any) string { return fmt.Sprint(level, ":") },
		FormatMessage:   func(message any) string { return text.Sanitize(fmt.Sprint(message)) },
	}, level
}
