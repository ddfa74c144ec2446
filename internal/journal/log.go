package journal

import (
	"strings"
	"time"

	"github.com/rs/zerolog"
)

const (
	logFile      = "log.jsonl"
	eventLog     = "log"
	messageLimit = 1000
)

// Logged keeps a line of the bridge's own log, since most hosts discard its stderr.
// The message must hold no payload and no secret.
func (j *Journal) Logged(level, message string) {
	if len(message) > messageLimit {
		message = strings.ToValidUTF8(message[:messageLimit], "") + "…"
	}
	j.share(logFile, eventLog, time.Now(), func(e *zerolog.Event) { e.Str("level", level).Str("message", message) })
}
