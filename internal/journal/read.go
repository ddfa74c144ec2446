package journal

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// A History is what all processes have recorded for one server. Its lists are in order of time.
type History struct {
	Origin    string
	LastUsed  time.Time
	Running   int     // processes that are writing to the journal
	InFlight  []Write // in those processes
	Unknown   []Write
	Unlisted  int // older unknown outcomes, for which there was no more room
	Incidents []Incident
	Newer     bool // records of a later release were skipped
}

// A Write is a call that may change something on the server.
type Write struct {
	WriteID
	Method string `json:"method"`
	Tool   string `json:"tool,omitempty"`
	Key    string `json:"key,omitempty"`
	Hash   string `json:"argumentsHash,omitempty"`
	Killed bool   `json:"killed"` // its process ended before any outcome
}

// A WriteID is the same in every record of one attempt. Clocks are too coarse for the time to do alone.
type WriteID struct {
	Sent   time.Time `json:"sent"` // in UTC, so that == compares instants
	Serial int64     `json:"serial"`
}

// An Incident is one event on the link.
type Incident struct {
	Time  time.Time
	Kind  IncidentKind
	Break // for KindBreak
}

// Read returns the history in a server's folder, and changes nothing. Along with an error it
// returns what could be read.
func Read(server state.Dir) (History, error) {
	var h History
	dir := folder(server)
	// Segments first: a write moves from them to the shared file, and so is seen in at least one.
	inFlight, unknown, err := h.readSegments(dir)
	for _, name := range []string{unknownFile, linkFile} {
		content, readErr := tail(dir.Path(name))
		err = errors.Join(err, readErr)
		for r := range records(content) {
			switch IncidentKind(r.Event) {
			case eventUnknown, eventKilled:
				unknown = append(unknown, r)
			case eventDropped:
				if name == unknownFile {
					h.Unlisted += r.Count
				}
			case KindBreak, KindSessionLost, KindUnreachable, KindSlept:
				h.Incidents = append(h.Incidents, r.incident())
			default:
				h.Newer = h.Newer || r.Version > version
				continue
			}
			h.Origin = cmp.Or(r.Server, h.Origin)
			h.used(r.Time)
		}
	}
	slices.SortStableFunc(h.Incidents, func(a, b Incident) int { return a.Time.Compare(b.Time) })
	seen := map[WriteID]bool{}
	h.Unknown, h.InFlight = writes(unknown, seen), writes(inFlight, seen)
	return h, err
}

func (h *History) readSegments(dir state.Dir) (inFlight, killed []record, err error) {
	paths, err := segments(dir)
	for _, path := range slices.Backward(paths) {
		if info, err := os.Stat(path); err == nil {
			h.used(info.ModTime())
		}
		condition, stateErr := stateOf(path)
		if condition == settled && h.Origin != "" {
			continue
		}
		s, readErr := summarize(path)
		err = errors.Join(err, stateErr, readErr)
		h.Newer = h.Newer || s.newer
		h.Origin = cmp.Or(s.start.Server, h.Origin)
		switch condition {
		case live:
			h.Running++
			inFlight = append(inFlight, s.open...)
		case abandoned:
			killed = append(killed, s.killed()...)
		case settled:
		}
	}
	return inFlight, killed, err
}

func (h *History) used(at time.Time) {
	if at.After(h.LastUsed) {
		h.LastUsed = at
	}
}

func writes(from []record, seen map[WriteID]bool) []Write {
	var list []Write
	for _, r := range slices.Backward(from) {
		if id := r.id(); !seen[id] {
			seen[id] = true
			list = append(list, Write{
				WriteID: id, Method: r.Method, Tool: r.Tool, Key: r.Key, Hash: r.Hash, Killed: r.Event == eventKilled,
			})
		}
	}
	slices.SortStableFunc(list, func(a, b Write) int { return a.Sent.Compare(b.Sent) })
	return list
}

func (r record) incident() Incident {
	return Incident{
		Time: r.Time, Kind: IncidentKind(r.Event), Stream: r.Stream, Clean: r.Clean,
		Age: time.Duration(r.AgeMS) * time.Millisecond, Silence: time.Duration(r.SilenceMS) * time.Millisecond,
	}
}
