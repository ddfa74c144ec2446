// Package journal records what became of each call and each broken stream, without payloads.
//
// Every process appends its calls to a segment of its own and holds an OS lock on it, so the hot path
// is one write, and a reader can tell a write in flight from one whose process was killed. What must
// outlast ordinary traffic, unknown outcomes and incidents on the link, is rare and goes to two files
// that all processes share. No failure here reaches the caller: the relay matters more than its record.
package journal

import (
	"bytes"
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
	// reopenDelay spaces the attempts to create a segment in a folder that refuses it.
	reopenDelay = 30 * time.Second
)

// A Journal writes the records of one process for one server. Its methods may be called
// concurrently, and on nil.
type Journal struct {
	dir      state.Dir
	origin   string
	log      zerolog.Logger
	warned   atomic.Bool
	sweeper  sync.WaitGroup
	sweeping sync.Mutex // one at a time, or each would save the same killed write

	mu       sync.Mutex // guards the rest, and the unexported fields of every Call
	buffer   bytes.Buffer
	encoder  zerolog.Logger // into buffer
	timer    *time.Timer    // non-nil while a flush is due
	segment  *segment
	reopenAt time.Time
	inFlight map[int64]*Call
	closed   bool
}

// Open returns the journal in a server's folder. It does no I/O until the first record.
func Open(dir state.Dir, origin string, log zerolog.Logger) *Journal {
	j := &Journal{dir: folder(dir), origin: origin, log: log, inFlight: map[int64]*Call{}}
	j.encoder = zerolog.New(&j.buffer)
	return j
}

func folder(server state.Dir) state.Dir { return state.Dir(server.Path("journal")) }

// A Call is one request of the host. The same pointer is passed for all of its records.
type Call struct {
	Revision, Method, Tool string
	HostID                 []byte
	UpstreamID             int64
	Key                    string // the idempotency key's value, if any
	Arguments              []byte // only ever hashed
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
	hash := c.hash()
	j.mu.Lock()
	defer j.mu.Unlock()
	c.note(hash)
	c.noted.sent = time.Now()
	j.inFlight[c.Serial] = c
	c.noted.encode(begin(&j.encoder, eventSending, c.noted.sent)).Send()
	j.flushTogether()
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
	hash := c.hash()
	j.mu.Lock()
	defer j.mu.Unlock()
	c.note(hash)
	now := time.Now()
	if outcome == Unknown {
		// First, so that a kill in between leaves the write on record twice rather than not at all.
		j.recordUnknown(c.noted, now)
	}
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

func (j *Journal) recordUnknown(call callRecord, now time.Time) {
	if !call.sent.IsZero() {
		now = call.sent
	}
	j.share(unknownFile, eventUnknown, now, func(e *zerolog.Event) { call.encode(e) })
}

// Close writes what is buffered. Writes still in flight are left to show as unknown.
func (j *Journal) Close() {
	if j == nil {
		return
	}
	j.mu.Lock()
	j.flush()
	j.closed = true
	if j.timer != nil {
		j.timer.Stop()
	}
	if j.segment != nil {
		j.segment.release(len(j.inFlight) == 0)
		j.segment = nil
	}
	j.mu.Unlock()
	j.sweeper.Wait()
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
	if j.segment == nil {
		j.startSegment(nil)
	}
	if j.segment == nil {
		return
	}
	j.report(j.segment.write(j.buffer.Bytes()))
	if j.segment.size >= segmentLimit {
		j.startSegment(j.inFlight)
	}
}

// startSegment moves to a new segment, which takes over the given writes in flight.
func (j *Journal) startSegment(carried map[int64]*Call) {
	now := time.Now()
	if now.Before(j.reopenAt) {
		return
	}
	var opening bytes.Buffer
	encoder := zerolog.New(&opening)
	begin(&encoder, eventStart, now).Str("server", j.origin).Int("pid", os.Getpid()).Send()
	for _, c := range carried {
		c.noted.encode(begin(&encoder, eventSending, c.noted.sent)).Send()
	}
	next, err := createSegment(j.dir, opening.Bytes())
	if err != nil {
		j.report(err)
		j.reopenAt = now.Add(reopenDelay)
		return
	}
	if j.segment != nil {
		j.segment.release(true)
	}
	j.segment = next
	j.sweeper.Go(func() {
		j.sweeping.Lock()
		defer j.sweeping.Unlock()
		j.report(sweep(j.dir))
	})
}

// report tells the user once that records are being lost.
func (j *Journal) report(err error) {
	if err != nil && !j.warned.Swap(true) {
		j.log.Warn().Err(err).Msg("cannot write the journal; relaying goes on, but status will miss records")
	}
}
