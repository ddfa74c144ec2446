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
type guardTable struct{ guards, tasks map[CallKey]record }

func newGuardTable() guardTable { return guardTable{map[CallKey]record{}, map[CallKey]record{}} }

func (r record) key() CallKey { return CallKey{r.Tool, r.Hash} }

// since is when a guard began. That of a killed write counts from its process's last sign of life.
func (r record) since() time.Time { return later(r.Time, r.Alive) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (t guardTable) of(event string) map[CallKey]record {
	if event == eventTask {
		return t.tasks
	}
	return t.guards
}

func (t guardTable) apply(r record) {
	into := t.of(r.Event)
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
	r, found := t.guards[key]
	task := t.tasks[key]
	guarded = Guarded{Since: r.Time, Held: r.Event == eventHeld, Task: Task{task.Task, task.Session, task.Identity}}
	if task.Task != "" {
		guarded.Since = later(r.Time, task.Time)
	}
	return guarded, found && r.Event != eventReleased && time.Since(later(guarded.Since, r.Alive)) <= GuardFor
}

// forgetOld keeps a release for as long as the guard that it overrules could last.
func (t guardTable) forgetOld() {
	maps.DeleteFunc(t.tasks, func(_ CallKey, r record) bool { return time.Since(r.Time) > GuardFor })
	maps.DeleteFunc(t.guards, func(key CallKey, r record) bool { return time.Since(r.since()) > GuardFor && t.tasks[key].Task == "" })
}
