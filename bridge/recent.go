package bridge

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

const (
	// crossingTime is how long after an answer a host's time-out may still come.
	crossingTime = 2 * time.Second
	maxRecent    = 128
	// No host times out a call this quick, so only a small answer to one is worth a copy.
	quickCall, smallAnswer = time.Second, 16 << 10
)

// recentAnswers are the answers that a time-out may have crossed, the oldest first.
type recentAnswers struct {
	answers []recentAnswer
	size    int
	sweeper *time.Timer // non-nil while a sweep is due
}

type recentAnswer struct {
	id   string
	key  journal.CallKey
	sent *attempt
	at   time.Time
	raw  []byte // nil if it was not worth keeping
}

func (a recentAnswer) answer() *jsonrpc.Message {
	m, err := jsonrpc.Parse(a.raw)
	if err != nil {
		return nil
	}
	return m
}

// add is called with mu held.
func (r *recentAnswers) add(c *call, answer *jsonrpc.Message, mu *sync.Mutex) {
	if len(r.answers) == maxRecent {
		r.drop(1)
	}
	recent, size := recentAnswer{id: c.id, key: c.key, sent: c.sent.Load(), at: time.Now()}, len(answer.Raw)
	if (size <= smallAnswer || recent.at.Sub(c.arrived) >= quickCall) && r.size+size <= maxKeptBytes {
		recent.raw, r.size = bytes.Clone(answer.Raw), r.size+size
	}
	if r.answers = append(r.answers, recent); r.sweeper == nil {
		r.sweepLater(mu)
	}
}

func (r *recentAnswers) drop(count int) {
	for _, old := range r.answers[:count] {
		r.size -= len(old.raw)
	}
	clear(r.answers[:count])
	r.answers = r.answers[count:]
}

func (r *recentAnswers) sweepLater(mu *sync.Mutex) {
	r.sweeper = time.AfterFunc(crossingTime, func() {
		mu.Lock()
		defer mu.Unlock()
		if fresh := slices.IndexFunc(r.answers, func(a recentAnswer) bool { return time.Since(a.at) < crossingTime }); fresh < 0 {
			r.answers, r.size, r.sweeper = nil, 0, nil
		} else {
			r.drop(fresh)
			r.sweepLater(mu)
		}
	})
}

func (r *recentAnswers) take(id string) (taken recentAnswer, found bool) {
	for i, a := range slices.Backward(r.answers) {
		if a.id == id && time.Since(a.at) <= crossingTime {
			r.answers, r.size = slices.Delete(r.answers, i, i+1), r.size-len(a.raw)
			return a, true
		}
	}
	return taken, false
}
