package journal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"iter"
	"strings"
	"time"

	"github.com/rs/zerolog"
)

// version is on every line, since copies of different releases share files.
const version = 1

// The events of a segment, and of the file of unknown outcomes. Those of the link are IncidentKinds.
const (
	eventStart    = "start"
	eventSending  = "sending"
	eventUnsent   = "unsent"
	eventFinished = "finished"
	eventAlive    = "alive" // while a write runs long
	eventEnd      = "end"
	eventUnknown  = "unknown"
	eventKilled   = "killed"
	eventDropped  = "dropped" // opens a shared file that has been trimmed
)

// fieldLimit bounds the strings that a host chooses.
const fieldLimit = 200

func begin(encoder *zerolog.Logger, event string, at time.Time) *zerolog.Event {
	var stamp [len(time.RFC3339Nano)]byte
	return encoder.Log().Int("v", version).
		Bytes("time", at.UTC().AppendFormat(stamp[:0], time.RFC3339Nano)).Str("event", event)
}

type argumentHash [8]byte

type callRecord struct {
	revision, method, tool, key string
	hostID                      []byte
	hash                        argumentHash
	serial, upstreamID          int64
	attempts                    int
	sent                        time.Time
}

// Hash returns what the journal keeps of a fingerprint.
func Hash(fingerprint [16]byte) string { return hex.EncodeToString(fingerprint[:len(argumentHash{})]) }

func (c *Call) record() callRecord {
	return callRecord{
		revision: clip(c.Revision), method: clip(c.Method), tool: clip(c.Tool), key: clip(c.Key),
		hostID: c.HostID[:min(len(c.HostID), fieldLimit)], hash: argumentHash(c.Fingerprint[:]),
		serial: c.Serial, upstreamID: c.UpstreamID, attempts: c.Attempts, sent: c.noted.sent,
	}
}

func clip(s string) string {
	if len(s) <= fieldLimit {
		return s
	}
	return strings.ToValidUTF8(s[:fieldLimit], "") + "…"
}

func (r *callRecord) encode(e *zerolog.Event) *zerolog.Event {
	e.Int64("serial", r.serial).Str("revision", r.revision).Str("method", r.method)
	if r.tool != "" {
		e.Str("tool", r.tool)
	}
	if r.key != "" {
		e.Str("key", r.key)
	} else if r.hash != (argumentHash{}) {
		e.Hex("hash", r.hash[:])
	}
	return e.Bytes("host_id", r.hostID).Int64("upstream_id", r.upstreamID).Int("attempts", r.attempts)
}

// A record is any line, as read back.
type record struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Event   string    `json:"event"`
	Server  string    `json:"server,omitempty"`

	Serial     int64     `json:"serial"`
	Revision   string    `json:"revision,omitempty"`
	Method     string    `json:"method,omitempty"`
	Tool       string    `json:"tool,omitempty"`
	Key        string    `json:"key,omitempty"`
	Hash       string    `json:"hash,omitempty"`
	HostID     string    `json:"host_id,omitempty"`
	UpstreamID int64     `json:"upstream_id,omitempty"`
	Attempts   int       `json:"attempts,omitempty"`
	Task       string    `json:"task,omitempty"`
	Session    string    `json:"session,omitempty"`
	Identity   string    `json:"identity,omitempty"`
	Alive      time.Time `json:"alive,omitzero"` // a killed process's last record

	Outcome Outcome `json:"outcome,omitempty"`
	PID     int     `json:"pid,omitempty"`
	Level   string  `json:"level,omitempty"`
	Message string  `json:"message,omitempty"`
	Count   int     `json:"count,omitempty"`

	Stream    string `json:"stream,omitempty"`
	AgeMS     int64  `json:"age_ms,omitempty"`
	SilenceMS int64  `json:"silence_ms,omitempty"`
	Clean     bool   `json:"clean,omitempty"`
}

func (r record) id() WriteID { return WriteID{r.Time.UTC(), r.Serial} }

// records skips the lines that a full disk or a crash tore. A line of a later release has only its version.
func records(content []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		for line := range bytes.Lines(content) {
			var r record
			err := json.Unmarshal(line, &r)
			if r.Version > version {
				r = record{Version: r.Version}
			} else if err != nil || r.Version != version {
				continue
			}
			if !yield(r) {
				return
			}
		}
	}
}
