package bridge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/wait"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// repeats lets a tool call run on when its host times out (timeouts.go), keeps its result (runs.go),
// and gives that to the same call made again.
type repeats struct {
	*bridge

	// mu guards the rest, every run, and the repeatState of every call. The guard is armed and
	// released under it, so that no repeat finds neither a run nor the guard.
	mu        sync.Mutex
	runs      map[journal.CallKey][]*run
	count     int
	keptBytes int
	answered  recentAnswers
}

// repeatState is what repeats knows of a call.
type repeatState struct {
	own       *run // since its host stopped waiting
	joined    *run // of an earlier call
	overtaken bool // that run was, when this call came
	finished  bool
	overdue   *time.Timer
}

// asksForTask reports a call whose answer comes at once, and is no tool's result.
func (c *call) asksForTask() bool { return c.request.Field("task").IsSet() }

// begin runs in the order of the host's lines.
func (r *repeats) begin(c *call) {
	if c.asksForTask() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if limit := r.config.AnswerWithin; limit > 0 {
		c.repeat.overdue = time.AfterFunc(limit, func() { r.answerOverdue(c) })
	}
	// A model's repeat starts from the first round, with no responses.
	repeats := func(earlier *run) bool {
		return !earlier.awaited && (c.responses == jsonrpc.Fingerprint{} || c.responses == earlier.lastAttempt().responses)
	}
	if i := slices.IndexFunc(r.runs[c.key], repeats); i >= 0 {
		earlier := r.runs[c.key][i]
		earlier.awaited, c.repeat.joined, c.repeat.overtaken = true, earlier, r.isOvertaken(earlier.lastAttempt())
		earlier.expiry.Stop()
	}
}

func (r *repeats) isOvertaken(sent *attempt) bool {
	s := sent.session
	return r.writes.Load() != sent.writes || s != nil && s.Terms().KeepsState() && s.Context().Err() != nil
}

func (r *repeats) serve(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	r.mu.Lock()
	result, served := r.meetEarlier(ctx, c)
	if !served {
		r.mu.Unlock()
		result = next(ctx, c, m)
		r.mu.Lock()
	}
	r.finish(c, result)
	r.mu.Unlock()
	if late := result.Late; late != nil && !r.guard.isOff() {
		r.link.Go(func(context.Context) { r.listenOn(c, late) })
	}
	return result
}

// meetEarlier serves a repeat from the run that it has joined, if it can. It lets go of mu while it waits.
func (r *repeats) meetEarlier(ctx context.Context, c *call) (result reconnect.Result, served bool) {
	earlier := c.repeat.joined
	if earlier == nil {
		return notRun(nil), c.settled.Load()
	}
	facts := classify.Earlier{
		Kind: earlier.lastAttempt().kind, Running: earlier.call != nil, Age: time.Since(earlier.endedAt),
		Overtaken: c.repeat.overtaken, Promised: earlier.promised,
	}
	if classify.RepeatOf(facts) == classify.Join {
		r.progress.redirect(earlier.call, c.progressToken())
		r.mu.Unlock()
		if !wait.For(ctx, earlier.done) && !isWithdrawn(ctx) {
			<-earlier.done // the shutdown ends it too
		}
		r.mu.Lock()
		facts.Running, facts.Age = false, 0
	}
	if c.settled.Load() { // its own host has left too, so the run is for the next repeat
		return notRun(nil), true
	}
	c.repeat.joined = nil
	r.forget(earlier)
	return r.serveRepeat(c, earlier, classify.RepeatOf(facts))
}

func (r *repeats) serveRepeat(c *call, earlier *run, repeat classify.Repeat) (result reconnect.Result, served bool) {
	result, kind := earlier.result, earlier.lastAttempt().kind
	switch {
	case repeat == classify.RunAnew:
		if earlier.call != nil {
			earlier.call.withdraw(cancellation("The call was made again."))
		}
		return result, false
	case earlier.call != nil:
		r.guard.hold(c)
		return notRun(c.held("repeat of a write that is still running", "An identical call is still running, and other things have changed since it began. "+
			"Check whether it took effect. Calling again will run it a second time.")), true
	case mayHaveRun(result) && kind == classify.Write && result.Answer != nil:
		r.guard.arm(c.key) // a call made before this warning is no check
		return notRun(result.Answer), true
	case result.End != classify.Deliver:
		return result, false
	case repeat == classify.Hold && era.NeedsInput(result.Answer): // it has only asked, and will ask again
		r.guard.release(c.key)
		return result, false
	case repeat == classify.Hold:
		return c.holdQuoting(result.Answer), true
	case kind == classify.Write:
		r.guard.releaseWithAnswer(c)
	}
	c.rejoin(kind) // this answer may cross a time-out too
	return result, true
}

// rejoin notes that the call stands for work that an earlier one has sent.
func (c *call) rejoin(kind classify.Kind) {
	c.upstream.Rejoin(kind)
	c.sent.CompareAndSwap(nil, c.newAttempt(nil, kind, c.writes.Load()))
}

// holdQuoting answers the repeat of a write whose result may be out of date.
func (c *call) holdQuoting(earlier *jsonrpc.Message) reconnect.Result {
	c.guard.hold(c)
	words, others := quote(earlier)
	how := "finished"
	if isFailure(earlier) {
		how = "failed"
	}
	return notRun(c.held("repeat of a write that has run",
		fmt.Sprintf("An identical call has already %s. Calling again will run it a second time. Its result was:\n%s", how, words), others...))
}

// finish keeps the result where its host may not get it.
func (r *repeats) finish(c *call, result reconnect.Result) {
	if c.repeat.finished = true; c.repeat.overdue != nil {
		c.repeat.overdue.Stop()
	}
	switch {
	case c.repeat.joined != nil:
		r.leave(c)
	case c.repeat.own != nil:
		r.end(c.repeat.own, result)
	case c.heldOnce && c.settled.Load(): // a hold is spent only if its host sees it
		r.guard.arm(c.key)
	case c.heldOnce:
		r.answered.add(c, &attempt{kind: classify.Write}, nil)
	case result.End == classify.Deliver && result.Answer != nil && !r.guard.isOff() && !c.asksForTask():
		r.answered.add(c, c.sent.Load(), result.Answer.Raw)
	}
}
