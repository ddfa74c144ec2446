package journal

import (
	"time"

	"github.com/rs/zerolog"
)

// An IncidentKind is something that happened to the link rather than to one call.
type IncidentKind string

// The kinds, one for each method that records them.
const (
	KindBreak       IncidentKind = "break"
	KindSessionLost IncidentKind = "session lost"
	KindUnreachable IncidentKind = "unreachable"
	KindSlept       IncidentKind = "slept"
)

// A Break is a stream that ended before its time.
type Break struct {
	Stream       string        // "call" or "listen"
	Age, Silence time.Duration // since it opened, and since its last byte
	Clean        bool          // ended by EOF rather than a reset
}

// StreamBroke records a broken stream.
func (j *Journal) StreamBroke(b Break) {
	j.incident(KindBreak, func(e *zerolog.Event) {
		e.Str("stream", b.Stream).Int64("age_ms", b.Age.Milliseconds()).
			Int64("silence_ms", b.Silence.Milliseconds()).Bool("clean", b.Clean)
	})
}

// SessionLost records that the server no longer knew the session.
func (j *Journal) SessionLost() { j.incident(KindSessionLost, nil) }

// Unreachable records the start of an outage.
func (j *Journal) Unreachable() { j.incident(KindUnreachable, nil) }

// Slept records a jump of the clock.
func (j *Journal) Slept() { j.incident(KindSlept, nil) }

func (j *Journal) incident(kind IncidentKind, fields func(*zerolog.Event)) {
	if j != nil {
		j.share(linkFile, string(kind), time.Now(), fields)
	}
}
