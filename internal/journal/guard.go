package journal

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// rescanAfter spaces the searches for killed processes among calls that come back to back.
const rescanAfter = 100 * time.Millisecond

// A CallKey is the same for repeats of a tool call.
type CallKey struct{ Tool, Hash string }

// KeyOf returns the key of a call, as it is on record.
func KeyOf(c *Call) CallKey { return CallKey{clip(c.Tool), Hash(c.Fingerprint)} }

// A Guarded is a write that may have run without its host learning how it went.
type Guarded struct {
	Since time.Time
	Held  bool // a repeat has been held
	Task  Task // that may still have its result
}

// A Task is a call's work at the server. Some servers show it only to the session that started it.
type Task struct{ ID, Session string }

// Guards are the guarded writes of all processes. With a nil journal, they are those of this one.
// The methods may be called concurrently. Arm and Release do not wait for the disk: Flush does.
type Guards struct {
	journal *Journal

	writing   chan struct{} // a lock
	unwritten atomic.Int64

	looking   sync.Mutex // held through a look at the disk, so that no call overtakes it. Guards the next three
	read      position
	lookedAt  time.Time // when the last one began
	scannedAt time.Time

	mu     sync.Mutex // guards the rest
	table  guardTable
	queued []record
}

// NewGuards does no I/O.
func NewGuards(j *Journal) *Guards {
	g := &Guards{journal: j, writing: make(chan struct{}, 1), table: newGuardTable()}
	if j != nil {
		g.table.identity = j.identity
	}
	return g
}

// Arm guards a call from now on.
func (g *Guards) Arm(key CallKey) { g.queue(g.note(key, eventGuarded, Task{})) }

// ArmForNow guards a call that has no guard of this identity. Undo ends that one, and no other that has taken its place.
func (g *Guards) ArmForNow(key CallKey) (undo func()) {
	g.refresh(time.Now())
	g.mu.Lock()
	_, guarded := g.table.findIn(g.table.own, key)
	g.mu.Unlock()
	if guarded {
		return func() {}
	}
	own := g.note(key, eventGuarded, Task{})
	g.queue(own)
	return func() {
		g.refresh(time.Now())
		g.mu.Lock()
		latest := g.table.own[key]
		g.mu.Unlock()
		if latest.Time.Equal(own.Time) {
			g.Release(key)
		}
	}
}

// HoldHere records in this process that a repeat has been held. The others learn of it when everywhere is called.
func (g *Guards) HoldHere(key CallKey) (everywhere func()) { return g.noteHere(key, eventHeld) }

// Release ends a call's guard.
func (g *Guards) Release(key CallKey) { g.queue(g.note(key, eventReleased, Task{})) }

// ReleaseHere ends a call's guard in this process. For the others it lasts until everywhere is called.
func (g *Guards) ReleaseHere(key CallKey) (everywhere func()) { return g.noteHere(key, eventReleased) }

func (g *Guards) noteHere(key CallKey, event string) (everywhere func()) {
	r := g.note(key, event, Task{})
	return func() {
		g.queue(r)
		g.Flush()
	}
}

// SetTask records that a call is running as this task now, or with no id that the task is over. It flushes.
func (g *Guards) SetTask(key CallKey, task Task) {
	g.queue(g.note(key, eventTask, task))
	g.Flush()
}

func (g *Guards) note(key CallKey, event string, task Task) record {
	r := record{Time: time.Now().Round(0), Event: event, Tool: key.Tool, Hash: key.Hash, Task: task.ID, Session: task.Session, Identity: g.table.identity}
	g.mu.Lock()
	defer g.mu.Unlock()
	if last := later(g.table.anyones[key].Time, g.table.tasks[key].Time); !r.Time.After(last) { // the clock is coarse, or has been set back
		r.Time = last.Add(time.Nanosecond)
	}
	g.table.apply(r)
	return r
}

func (g *Guards) queue(r record) {
	if g.journal != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.queued = append(g.queued, r)
		g.unwritten.Add(1)
	}
}

// Flush returns once the changes so far are on disk, where other processes see them.
func (g *Guards) Flush() {
	if g.unwritten.Load() == 0 {
		return
	}
	g.writing <- struct{}{}
	defer func() { <-g.writing }()
	g.mu.Lock()
	queued := g.queued
	g.queued = nil
	g.mu.Unlock()
	if queued == nil { // the last holder of the lock has taken them
		return
	}
	defer g.unwritten.Add(-int64(len(queued)))
	var lines bytes.Buffer
	encoder, j := zerolog.New(&lines), g.journal
	for _, r := range queued {
		begin(&encoder, r.Event, r.Time).Str("server", j.origin).Str("tool", r.Tool).Str("hash", r.Hash).Str("task", r.Task).Str("session", r.Session).
			Str("identity", r.Identity).Send()
	}
	j.report(j.dir.Do(func() error { return appendGuards(j.dir, lines.Bytes()) }))
}

// Find returns a call's guard, knowing all that other processes had recorded when the call arrived.
// Without one, it may still return a Task.
func (g *Guards) Find(key CallKey, arrived time.Time) (guarded Guarded, found bool) {
	g.refresh(arrived)
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.table.find(key)
}

// refresh returns after a recent look at the disk that began after the given time. Calls that arrive together share one.
func (g *Guards) refresh(after time.Time) {
	g.looking.Lock()
	defer g.looking.Unlock()
	now := time.Now()
	scan := now.Sub(g.scannedAt) >= rescanAfter
	if !scan && g.lookedAt.After(after) {
		return
	}
	g.lookedAt = now
	var news []record
	if j, from := g.journal, g.read; j != nil {
		var read []record
		var to position
		if j.dir.Do(func() error { read, to = j.readNews(from, scan); return nil }) == nil {
			news, g.read = read, to
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range news {
		g.table.apply(r)
	}
	if scan {
		g.scannedAt = time.Now()
		g.table.forgetOld()
	}
}

// readNews returns the new records of the guard's file, and with scan the writes of killed processes.
func (j *Journal) readNews(from position, scan bool) (news []record, to position) {
	if scan { // first: a write moves from its segment to the guard's file
		news = j.killedWrites()
	}
	added, to, err := readGuards(j.guardPath, from)
	j.report(err)
	return append(news, added...), to
}

func (j *Journal) killedWrites() (killed []record) {
	entries, _ := os.ReadDir(string(j.dir)) // the first write reports a folder that is unusable
	for i := 1; i < len(entries); i++ {
		// A lock sorts right after its segment. One that has none yet must be left to its writer.
		name := entries[i-1].Name()
		if !strings.HasPrefix(name, segmentPrefix) || entries[i].Name() != name+lockSuffix {
			continue
		}
		path := j.dir.Path(name)
		if condition, _ := stateOf(path); condition == abandoned {
			s, err := summarize(path)
			j.report(err)
			killed = append(killed, s.killed()...)
		}
	}
	return killed
}
