// Package journal records what became of each call and each broken stream, without payloads.
//
// Every process appends its calls to a segment of its own and holds an OS lock on it, so the hot path
// is one write, and a reader can tell a write in flight from one whose process was killed. What must
// outlast ordinary traffic, unknown outcomes and incidents on the link, is rare and goes to files
// that all processes share. No failure here reaches the caller: the relay matters more than its record.
package journal

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	// flushDelay is how long the record of a read may wait for company. Losing it costs nothing.
	flushDelay = time.Second
	flushSize  = 16 << 10
	// aliveEvery dates a kill, from which the guard of a long write counts.
	aliveEvery = 30 * time.Second
)

// A Journal writes the records of one process for one server. Its methods may be called
// concurrently, and on nil.
type Journal struct {
	dir       state.Dir
	guardPath string // which every write looks at
	origin    string
	identity  string // of this process, among the users of the folder
	log       zerolog.Logger
	warned    atomic.Bool

	mu       sync.Mutex // guards the rest, and the unexported fields of every Call
	buffer   bytes.Buffer
	encoder  zerolog.Logger // into buffer
	timer    *time.Timer    // non-nil while a flush is due
	alive    *time.Timer    // non-nil while writes may be in flight
	writer   writer         // used only within dir.Do
	started  bool           // a segment has been asked for
	room     int            // what the segment takes before the next is due
	inFlight map[int64]*Call
	closed   bool
}

// Open returns the journal in a server's folder. It does no I/O until the first record.
func Open(dir state.Dir, origin, identity string, log zerolog.Logger) *Journal {
	j := &Journal{dir: folder(dir), origin: origin, identity: identity, log: log, inFlight: map[int64]*Call{}}
	j.encoder, j.guardPath = zerolog.New(&j.buffer), j.dir.Path(guardFile)
	j.writer.dir, j.writer.report = j.dir, j.report
	return j
}

func folder(server state.Dir) state.Dir { return state.Dir(server.Path("journal")) }

// A Call is one request of the host. The same pointer is passed for all of its records.
type Call struct {
	Revision, Method, Tool string
	HostID                 []byte
	UpstreamID             int64
	Key                    string   // the idempotency key's value, if any
	Fingerprint            [16]byte // of a tool's arguments
	Attempts               int
	Serial                 int64 // unique within the process

	noted callRecord // as last recorded, for use when the caller may be changing the fields above
}

// An Outcome is how a call ended.
type Outcome string

// The outcomes.
const (
	Answered  Outcome = "answered"
	NotRun    Outcome = "not run"
	Failed    Outcome = "failed"    // a read that gave up
	Cancelled Outcome = "cancelled" // with nothing at risk
	Unknown   Outcome = "unknown"   // a write that may have run, also one cancelled after it was sent
)

// Sending records that an attempt of a write is about to leave. The kernel has the record on return.
func (j *Journal) Sending(c *Call) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	c.noted = c.record()
	c.noted.sent = time.Now()
	j.inFlight[c.Serial] = c
	c.noted.encode(begin(&j.encoder, eventSending, c.noted.sent)).Send()
	if j.alive == nil {
		j.alive = time.AfterFunc(aliveEvery, j.showAlive)
	}
	j.flushTogether()
}

func (j *Journal) showAlive() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.inFlight) == 0 || j.closed {
		j.alive = nil
		return
	}
	begin(&j.encoder, eventAlive, time.Now()).Send()
	j.flush()
	j.alive.Reset(aliveEvery)
}

// flushTogether first lets calls that are ready as well add their records to the same system call.
func (j *Journal) flushTogether() {
	if len(j.inFlight) > 1 {
		j.mu.Unlock()
		runtime.Gosched()
		j.mu.Lock()
	}
	j.flush()
}

// Unsent records that the attempt was refused or never left, and that the call is waiting.
func (j *Journal) Unsent(c *Call) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.inFlight, c.Serial)
	begin(&j.encoder, eventUnsent, time.Now()).Int64("serial", c.Serial).Send()
	j.flush()
}

// Finished records the end of a call of any kind.
func (j *Journal) Finished(c *Call, outcome Outcome) {
	if j == nil {
		return
	}
	if outcome == Unknown {
		// First, so that a kill in between leaves the write on record twice rather than not at all.
		j.recordUnknown(c.record())
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	c.noted = c.record()
	_, wasInFlight := j.inFlight[c.Serial]
	delete(j.inFlight, c.Serial)
	c.noted.encode(begin(&j.encoder, eventFinished, now)).Str("outcome", string(outcome)).Send()
	switch {
	case wasInFlight || j.buffer.Len() >= flushSize:
		// Hosts kill right after an answer, and a buffered record would then read as an unknown outcome.
		j.flushTogether()
	case j.timer == nil:
		j.timer = time.AfterFunc(flushDelay, j.flushLater)
	}
}

// recordUnknown may wait for another process's lock, so it must not run under mu.
func (j *Journal) recordUnknown(call callRecord) {
	j.share(unknownFile, eventUnknown, cmp.Or(call.sent, time.Now()), func(e *zerolog.Event) { call.encode(e) })
}

// Close writes what is buffered. Writes still in flight are left to show as unknown.
func (j *Journal) Close() {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.flush()
	j.closed = true
	for _, timer := range []*time.Timer{j.timer, j.alive} {
		if timer != nil {
			timer.Stop()
		}
	}
	complete := len(j.inFlight) == 0
	_ = j.dir.Do(func() error { // otherwise the segment looks as a kill leaves it
		j.writer.close(complete)
		return nil
	})
}

func (j *Journal) flushLater() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.timer = nil
	j.flush()
}

func (j *Journal) flush() {
	defer j.buffer.Reset()
	if j.buffer.Len() == 0 || j.closed {
		return
	}
	lines := j.buffer.Bytes()
	var opening []byte
	if j.room <= 0 {
		opening = j.opening()
	}
	err := j.dir.Do(func() error { return j.writer.write(opening, lines) })
	if j.report(err); errors.Is(err, state.ErrUnresponsive) {
		// The write may still read the buffer. A new segment will say afresh what is in flight.
		j.buffer, j.room = bytes.Buffer{}, 0
		return
	}
	j.room = j.writer.room()
}

// opening returns the first lines of a new segment, which takes over the writes in flight.
func (j *Journal) opening() []byte {
	var lines bytes.Buffer
	encoder := zerolog.New(&lines)
	start := begin(&encoder, eventStart, time.Now()).Str("server", j.origin).Int("pid", os.Getpid())
	if j.identity != "" {
		start.Str("identity", j.identity)
	}
	start.Send()
	if j.started { // before the first, they are all still in the buffer
		for _, c := range j.inFlight {
			c.noted.encode(begin(&encoder, eventSending, c.noted.sent)).Send()
		}
	}
	j.started = true
	return lines.Bytes()
}

// report tells the user once that records are being lost. Package state does so for a disk that hangs.
func (j *Journal) report(err error) {
	if err != nil && !errors.Is(err, state.ErrUnresponsive) && !j.warned.Swap(true) {
		j.log.Warn().Err(err).Msg("cannot write the journal; relaying goes on, but status will miss records")
	}
}
