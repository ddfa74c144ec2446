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
	// crossingTime is how long after an answer a host's time-out may still come.
	crossingTime = 2 * time.Second
	// Hosts hardly time out a call this quick, so only the last few answers to such are kept, and only small ones.
	// Any other write of the crossing time gets the guard.
	quickCall, maxQuickAnswers, smallAnswer = time.Second, 128, 16 << 10
)

// recentAnswers are the answers that a time-out may have crossed.
type recentAnswers struct {
	mu          sync.Mutex
	quick, rest []recentAnswer // the oldest first
	restBytes   int
	sweepIsDue  bool
}

type recentAnswer struct {
	id   string
	key  journal.CallKey
	sent *attempt
	at   time.Time
	raw  []byte // nil if it was not worth keeping
}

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
				oldest.raw = nil
				r.rest = append(r.rest, oldest)
			}
			r.quick[0], r.quick = recentAnswer{}, r.quick[1:]
		}
		r.quick = append(r.quick, recent)
	} else {
		if r.restBytes+size <= maxKeptBytes {
			recent.raw, r.restBytes = bytes.Clone(raw), r.restBytes+size
		}
		r.rest = append(r.rest, recent)
	}
	if !r.sweepIsDue {
		r.sweepIsDue = true
		time.AfterFunc(crossingTime, r.sweep)
	}
}

func (r *recentAnswers) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quick, r.rest, r.restBytes = slices.DeleteFunc(r.quick, recentAnswer.isOld), slices.DeleteFunc(r.rest, recentAnswer.isOld), 0
	for _, a := range r.rest {
		r.restBytes += len(a.raw)
	}
	if r.sweepIsDue = len(r.quick)+len(r.rest) > 0; r.sweepIsDue {
		time.AfterFunc(crossingTime, r.sweep)
	}
}

// take returns the answer to the request with this id, once.
func (r *recentAnswers) take(id string) (taken recentAnswer, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, answers := range [][]recentAnswer{r.quick, r.rest} {
		for i, a := range slices.Backward(answers) {
			if a.id == id && !a.isOld() {
				answers[i] = recentAnswer{}
				return a, true
			}
		}
	}
	return taken, false
}
