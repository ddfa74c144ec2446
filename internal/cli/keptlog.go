package cli

import (
	"encoding/json"
	"io"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// keepingLogger is logger for a bridge. It also keeps all but debug lines in the server's folder, for
// the logs command, whatever reaches stderr. end takes the error that ends the bridge, if any.
func (f *bridgeFlags) keepingLogger(con *console, level zerolog.Level) (log zerolog.Logger, end func(error)) {
	lines, level := f.lines(con.stderr, level)
	server, badURL := serverURL(f.URL, true)
	root, noRoot := f.root(con)
	if badURL != nil || noRoot != nil {
		return zerolog.New(lines).Level(level), func(error) {}
	}
	record := journal.Open(root.Server(server.String()).Account(f.Account), text.Origin(server), "", zerolog.Nop())
	kept := newLossyWriter(journalWriter{record}) // the disk must not hold up a call
	log = zerolog.New(zerolog.MultiLevelWriter(from(level, lines), from(zerolog.InfoLevel, kept))).Level(min(level, zerolog.InfoLevel))
	return log, func(err error) {
		if err != nil {
			quiet := zerolog.New(kept)
			quiet.Error().Msg("the bridge stopped: " + err.Error())
		}
		kept.close(500 * time.Millisecond)
	}
}

func from(level zerolog.Level, out io.Writer) io.Writer {
	return &zerolog.FilteredLevelWriter{Writer: zerolog.LevelWriterAdapter{Writer: out}, Level: level}
}

// A journalWriter takes zerolog's lines.
type journalWriter struct{ record *journal.Journal }

func (w journalWriter) Write(line []byte) (int, error) {
	var logged struct{ Level, Message, Error string }
	if err := json.Unmarshal(line, &logged); err != nil {
		return 0, err
	}
	if logged.Error != "" {
		logged.Message += ": " + logged.Error
	}
	w.record.Logged(logged.Level, logged.Message)
	return len(line), nil
}
