package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// An Event is a line of a server's log.
type Event struct {
	Time time.Time `json:"time"`
	// Kind is sent, call, killed, a level of the log, or an IncidentKind.
	Kind      string  `json:"kind"`
	PID       int     `json:"pid,omitempty"`
	Method    string  `json:"method,omitempty"`
	Tool      string  `json:"tool,omitempty"`
	Outcome   Outcome `json:"outcome,omitempty"`
	Attempts  int     `json:"attempts,omitempty"`
	Stream    string  `json:"stream,omitempty"`
	AgeMS     int64   `json:"ageMs,omitempty"`
	SilenceMS int64   `json:"silenceMs,omitempty"`
	Message   string  `json:"message,omitempty"`
}

// A Follower reads the events in servers' folders as they come.
type Follower struct {
	servers []state.Dir
	files   map[string]fs.FileInfo // as last read
	// seen is by file, because trimming moves lines, and so that it shrinks with the journal.
	seen map[string]map[record]bool
}

// Follow does no I/O.
func Follow(servers ...state.Dir) *Follower { return &Follower{servers: servers} }

// Next returns the events that no earlier call has returned, in order of time.
func (f *Follower) Next() (events []Event, err error) {
	files, seen := map[string]fs.FileInfo{}, map[string]map[record]bool{}
	for _, server := range f.servers {
		dir := folder(server)
		paths, listErr := segments(dir)
		err = errors.Join(err, listErr)
		for _, path := range append(paths, dir.Path(unknownFile), dir.Path(linkFile), dir.Path(logFile)) {
			info, statErr := os.Stat(path)
			if statErr != nil {
				continue
			}
			files[path], seen[path] = info, f.seen[path]
			if last := f.files[path]; last != nil && last.Size() == info.Size() && last.ModTime().Equal(info.ModTime()) {
				continue
			}
			content, readErr := tail(path)
			var fresh []Event
			fresh, seen[path] = eventsIn(content, f.seen[path])
			events, err = append(events, fresh...), errors.Join(err, readErr)
		}
	}
	f.files, f.seen = files, seen
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return slices.Compact(events), err // a write in flight is in each segment that took it over
}

func eventsIn(content []byte, before map[record]bool) (events []Event, seen map[record]bool) {
	kinds := map[string]string{eventSending: "sent", eventFinished: "call"}
	seen, pid := map[record]bool{}, 0
	for r := range records(content) {
		seen[r], pid = true, cmp.Or(r.PID, pid)
		// An unknown outcome is in its segment too.
		if !before[r] && !slices.Contains([]string{"", eventStart, eventUnsent, eventAlive, eventUnknown, eventDropped, eventEnd}, r.Event) {
			events = append(events, Event{
				Time: r.Time, Kind: cmp.Or(kinds[r.Event], r.Level, r.Event), PID: pid, Method: r.Method, Tool: r.Tool, Outcome: r.Outcome,
				Attempts: r.Attempts, Stream: r.Stream, AgeMS: r.AgeMS, SilenceMS: r.SilenceMS, Message: r.Message,
			})
		}
	}
	return events, seen
}
