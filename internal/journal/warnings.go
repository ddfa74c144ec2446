package journal

import (
	"strings"
	"time"

	"github.com/rs/zerolog"
)

const (
	warningsFile = "warnings.jsonl"
	eventWarning = "warning"
	warningLimit = 1000
)

// Warned keeps a warning or an error of the bridge's own, since most hosts discard its stderr.
// The message must hold no payload and no secret.
func (j *Journal) Warned(message string) {
	if len(message) > warningLimit {
		message = strings.ToValidUTF8(message[:warningLimit], "") + "…"
	}
	j.share(warningsFile, eventWarning, time.Now(), func(e *zerolog.Event) { e.Str("message", message) })
}
