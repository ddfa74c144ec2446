package bridge

import (
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// What is kept for hosts that gave up waiting. Past these limits, the guard applies.
const (
	maxRuns      = 1024
	maxKeptBytes = 64 << 20
)

// A run is a call that its host has stopped waiting for. The methods in this file need the mutex of repeats.
type run struct {
	key      journal.CallKey
	call     *call         // nil once it has ended
	sent     *attempt      // from then on, its last
	done     chan struct{} // closed at its end
	result   reconnect.Result
	endedAt  time.Time // on the wall clock
	awaited  bool      // by a repeat
	promised bool      // the model was told that the same call again will collect it
	expiry   *time.Timer
}

func (r *run) lastAttempt() *attempt {
	if r.call != nil {
		return r.call.sent.Load()
	}
	return r.sent
}

func (r *repeats) add(key journal.CallKey) *run {
	added := &run{key: key, done: make(chan struct{})}
	added.expiry = time.AfterFunc(guardFor, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !added.awaited {
			r.cancel(added, cancellation("The host timed out, and did not ask again."))
		}
	})
	r.runs[key], r.count = append(r.runs[key], added), r.count+1
	return added
}

// addEnded takes a result that its host will not see.
func (r *repeats) addEnded(key journal.CallKey, sent *attempt, answer *jsonrpc.Message) {
	if r.count < maxRuns {
		added := r.add(key)
		added.sent = sent
		r.end(added, reconnect.Result{End: classify.Deliver, Answer: answer})
	} else if sent.kind == classify.Write {
		r.guard.arm(key)
	}
}

// end keeps a run's result. Both that and the guard last from now, however long ago the host timed out.
func (r *repeats) end(ended *run, result reconnect.Result) {
	defer close(ended.done)
	unsent := ended.call != nil && !ended.call.upstream.AtRisk()
	ended.sent, ended.call, ended.endedAt = ended.lastAttempt(), nil, time.Now().Round(0)
	ended.result = reconnect.Result{End: result.End, Kind: ended.sent.kind}
	if ended.expiry.Stop(); !slices.Contains(r.runs[ended.key], ended) {
		return
	}
	switch {
	case ended.sent.kind != classify.Write:
	case unsent:
		r.guard.release(ended.key)
	default:
		r.guard.arm(ended.key)
	}
	// Where the guard is off, only the run can keep the promise that the call will not run twice.
	worthKeeping := result.End == classify.Deliver || mayHaveRun(result) && r.guard.isOff()
	if result.Answer != nil && (ended.awaited || worthKeeping && r.keptBytes+len(result.Answer.Raw) <= maxKeptBytes) {
		ended.result.Answer = result.Answer.Clone()
		r.keptBytes += len(result.Answer.Raw)
		ended.expiry.Reset(guardFor)
	} else {
		r.forget(ended)
	}
}

// forget lets no further repeat join the run.
func (r *repeats) forget(gone *run) {
	i := slices.Index(r.runs[gone.key], gone)
	if i < 0 {
		return
	}
	if r.runs[gone.key], r.count = slices.Delete(r.runs[gone.key], i, i+1), r.count-1; len(r.runs[gone.key]) == 0 {
		delete(r.runs, gone.key)
	}
	if gone.result.Answer != nil {
		r.keptBytes -= len(gone.result.Answer.Raw)
	}
	if gone.expiry.Stop(); gone.call != nil { // it must not run for ever
		gone.awaited = false
		gone.expiry.Reset(guardFor)
	}
}

func (r *repeats) cancel(unwanted *run, notification *jsonrpc.Message) {
	if r.forget(unwanted); unwanted.call != nil {
		unwanted.call.withdraw(notification)
	}
}

// leave gives back the run that a repeat has joined.
func (r *repeats) leave(c *call) {
	earlier := c.repeat.joined
	earlier.awaited, c.repeat.joined = false, nil
	if earlier.expiry.Reset(guardFor); earlier.call != nil {
		r.progress.redirect(earlier.call, nil)
	}
}
