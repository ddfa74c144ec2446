package journal

import (
	"maps"
	"time"
)

// GuardFor is how long a write stays guarded.
const GuardFor = 10 * time.Minute

// The events of the guard's file, beside eventKilled.
const (
	eventGuarded  = "guarded"
	eventHeld     = "held"
	eventReleased = "released"
	eventTask     = "task" // without an id, it is over
)

// A guardTable is the latest record of each call's guard, and of its task. Records may come twice and in any order.
//
// A guard stops every identity, since a user's key may have changed. But that may be another user, whose
// hold must not let this one's repeat through. So an identity's own guard comes first, and tasks are only its own.
type guardTable struct {
	identity            string
	own, anyones, tasks latest
}

// latest has the record that counts for each call.
type latest map[CallKey]record

func newGuardTable() guardTable { return guardTable{own: latest{}, anyones: latest{}, tasks: latest{}} }

func (r record) key() CallKey { return CallKey{r.Tool, r.Hash} }

// since is when a guard began. That of a killed write counts from its process's last sign of life.
func (r record) since() time.Time { return later(r.Time, r.Alive) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (t guardTable) apply(r record) {
	switch isOwn := r.Identity == t.identity; {
	case r.Event == eventTask && isOwn:
		t.tasks.apply(r)
	case r.Event == eventTask:
	case isOwn:
		t.own.apply(r)
		fallthrough
	default:
		t.anyones.apply(r)
	}
}

func (into latest) apply(r record) {
	last := into[r.key()]
	switch r.Event {
	case eventGuarded:
		r.Alive = last.Alive
		fallthrough
	case eventTask, eventHeld, eventReleased:
		if !r.Time.Before(last.Time) {
			into[r.key()] = r
		}
	case eventKilled:
		if r.Time.After(last.Time) {
			into[r.key()] = r
		} else if last.Event == eventGuarded { // at its time-out, after which it ran on
			last.Alive = later(last.Alive, r.Alive)
			into[r.key()] = last
		}
	}
}

func (t guardTable) find(key CallKey) (guarded Guarded, found bool) {
	own, hasOwn := t.findIn(t.own, key)
	guarded, found = t.findIn(t.anyones, key)
	if hasOwn && (!own.Held || !found) { // a hold says nothing of a guard that came after it
		return own, true
	}
	return guarded, found
}

func (t guardTable) findIn(guards latest, key CallKey) (guarded Guarded, found bool) {
	r, found := guards[key]
	task := t.tasks[key]
	guarded = Guarded{Since: r.Time, Held: r.Event == eventHeld, Task: Task{task.Task, task.Session}}
	if task.Task != "" {
		guarded.Since = later(r.Time, task.Time)
	}
	return guarded, found && r.Event != eventReleased && time.Since(later(guarded.Since, r.Alive)) <= GuardFor
}

// forgetOld keeps a release for as long as the guard that it overrules could last.
func (t guardTable) forgetOld() {
	maps.DeleteFunc(t.tasks, func(_ CallKey, r record) bool { return time.Since(r.Time) > GuardFor })
	isOver := func(key CallKey, r record) bool { return time.Since(r.since()) > GuardFor && t.tasks[key].Task == "" }
	maps.DeleteFunc(t.own, isOver)
	maps.DeleteFunc(t.anyones, isOver)
}
