package bridge

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

const (
	// crossingTime is how long after an answer a host's time-out or cancellation may still come.
	crossingTime = 2 * time.Second
	sweepEvery   = crossingTime / 4
	// Hosts hardly time out a call this quick, so only the last few answers to such are kept, and only small ones.
	// Any other write of the crossing time gets the guard.
	quickCall, maxQuickAnswers, smallAnswer = time.Second, 128, 16 << 10
)

// recentAnswers are the answers that a time-out or a cancellation may have crossed.
type recentAnswers struct {
	mu          sync.Mutex
	quick, slow []recentAnswer // the oldest first
	slowBytes   int
	writes      []recentWrite // that have left quick
	sweepIsDue  bool
}

type recentAnswer struct {
	id   string
	key  journal.CallKey
	sent *attempt
	at   time.Time
	raw  []byte // nil if it was not worth keeping
}

// A recentWrite is small, since a busy host makes tens of thousands in the crossing time.
type recentWrite struct {
	id  string
	key journal.CallKey
	at  int64
}

func (w recentWrite) isOld() bool  { return time.Since(time.Unix(0, w.at)) > crossingTime }
func (a recentAnswer) isOld() bool { return time.Since(a.at) > crossingTime }

func (a recentAnswer) answer() *jsonrpc.Message {
	m, err := jsonrpc.Parse(a.raw)
	if err != nil {
		return nil
	}
	return m
}

func (r *recentAnswers) add(c *call, sent *attempt, raw []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	recent, size := recentAnswer{id: c.id, key: c.key, sent: sent, at: time.Now()}, len(raw)
	if recent.at.Sub(c.arrived) < quickCall {
		if size <= smallAnswer {
			recent.raw = bytes.Clone(raw)
		}
		if len(r.quick) == maxQuickAnswers {
			if oldest := r.quick[0]; oldest.sent != nil && oldest.sent.kind == classify.Write {
				r.writes = append(r.writes, recentWrite{oldest.id, oldest.key, oldest.at.UnixNano()})
			}
			r.quick[0], r.quick = recentAnswer{}, r.quick[1:]
		}
		r.quick = append(r.quick, recent)
	} else {
		if r.slowBytes+size <= maxKeptBytes {
			recent.raw, r.slowBytes = bytes.Clone(raw), r.slowBytes+size
		}
		r.slow = append(r.slow, recent)
	}
	if !r.sweepIsDue {
		r.sweepIsDue = true
		time.AfterFunc(sweepEvery, r.sweep)
	}
}

func (r *recentAnswers) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes = slices.DeleteFunc(r.writes, recentWrite.isOld)
	r.quick, r.slow, r.slowBytes = slices.DeleteFunc(r.quick, recentAnswer.isOld), slices.DeleteFunc(r.slow, recentAnswer.isOld), 0
	for _, a := range r.slow {
		r.slowBytes += len(a.raw)
	}
	if r.sweepIsDue = len(r.quick)+len(r.slow)+len(r.writes) > 0; r.sweepIsDue {
		time.AfterFunc(sweepEvery, r.sweep)
	}
}

// take returns the answer to the request with this id, once.
func (r *recentAnswers) take(id string) (taken recentAnswer, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, answers := range [][]recentAnswer{r.quick, r.slow} {
		for i, a := range slices.Backward(answers) {
			if a.id == id && !a.isOld() {
				answers[i] = recentAnswer{}
				return a, true
			}
		}
	}
	for i, w := range slices.Backward(r.writes) {
		if w.id == id && !w.isOld() {
			r.writes[i] = recentWrite{}
			return recentAnswer{key: w.key, sent: &attempt{kind: classify.Write}}, true
		}
	}
	return taken, false
}
