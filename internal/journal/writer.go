package journal

import (
	"errors"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// reopenDelay spaces the attempts to create a segment in a folder that refuses it.
const reopenDelay = 30 * time.Second

// A writer owns the segment of this process. It has one user at a time.
type writer struct {
	dir      state.Dir
	report   func(error) // takes the failures of sweeps
	segment  *segment
	reopenAt time.Time
	sweeper  sync.WaitGroup
	sweeping sync.Mutex // one at a time, or each would save the same killed write
}

// write appends lines. With an opening, it first moves to a new segment that starts so.
func (w *writer) write(opening, lines []byte) (err error) {
	if opening != nil && !time.Now().Before(w.reopenAt) {
		err = w.startSegment(opening)
	}
	if w.segment != nil {
		err = errors.Join(err, w.segment.write(lines))
	}
	return err
}

func (w *writer) room() int {
	if w.segment == nil {
		return 0
	}
	return segmentLimit - w.segment.size
}

func (w *writer) startSegment(opening []byte) error {
	next, err := createSegment(w.dir, opening)
	if err != nil {
		w.reopenAt = time.Now().Add(reopenDelay)
		return err
	}
	if w.segment != nil {
		w.segment.release(true)
	}
	w.segment = next
	w.sweeper.Go(func() {
		w.sweeping.Lock()
		defer w.sweeping.Unlock()
		w.report(sweep(w.dir))
	})
	return nil
}

func (w *writer) close(complete bool) {
	w.sweeper.Wait() // first, or it could take the segment for a killed process's
	if w.segment != nil {
		w.segment.release(complete)
		w.segment = nil
	}
}
