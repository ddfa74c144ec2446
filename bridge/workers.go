package bridge

import "sync/atomic"

const maxIdleWorkers = 64

// workers run calls on goroutines whose stacks have already grown, which a new one would pay for
// on every call. There is no limit to how many run at once.
type workers struct {
	work    chan func()
	stopped chan struct{}
	idle    *atomic.Int64
}

func newWorkers() workers {
	return workers{work: make(chan func()), stopped: make(chan struct{}), idle: new(atomic.Int64)}
}

func (w workers) run(job func()) {
	select {
	case w.work <- job:
	default:
		go w.serve(job)
	}
}

func (w workers) serve(job func()) {
	for job != nil {
		job()
		if job = nil; w.idle.Add(1) <= maxIdleWorkers {
			select {
			case job = <-w.work:
			case <-w.stopped:
			}
		}
		w.idle.Add(-1)
	}
}

func (w workers) stop() { close(w.stopped) }
