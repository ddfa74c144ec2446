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

const (
	// What is kept for hosts that gave up waiting. Past these limits, the guard applies.
	maxRuns      = 1024
	maxKeptBytes = 64 << 20
)

// repeats lets a tool call run on when its host times out, and gives the result to the same call made again.
type repeats struct {
	*bridge

	mu        sync.Mutex // guards the rest, every run, and the lateness of every call
	runs      map[journal.CallKey][]*run
	count     int
	keptBytes int
	answered  recentAnswers
}

// A run is a call that its host has stopped waiting for.
type run struct {
	key      journal.CallKey
	call     *call         // nil once it has ended
	sent     *attempt      // likewise its last
	done     chan struct{} // closed at its end
	result   reconnect.Result
	endedAt  time.Time // on the wall clock
	awaited  bool      // by a repeat
	promised bool      // the model was told that the same call again will collect it
	expiry   *time.Timer
}

// lateness is what repeats knows of a call.
type lateness struct {
	own       *run // since its host stopped waiting
	joined    *run // of an earlier call
	overtaken bool // that run was, when this call came
	finished  bool
	overdue   *time.Timer
}

// begin runs in the order of the host's lines.
func (r *repeats) begin(c *call) {
	if c.request.Field("task").IsSet() { // its answer comes at once, and is no tool's result
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if limit := r.config.AnswerWithin; limit > 0 {
		c.late.overdue = time.AfterFunc(limit, func() { r.answerOverdue(c) })
	}
	if i := slices.IndexFunc(r.runs[c.key], func(earlier *run) bool { return !earlier.awaited }); i >= 0 {
		earlier := r.runs[c.key][i]
		earlier.awaited, c.late.joined, c.late.overtaken = true, earlier, r.isOvertaken(earlier)
		earlier.expiry.Stop()
	}
}

func (r *repeats) isOvertaken(earlier *run) bool {
	sent, isTask := earlier.sent, false
	if earlier.call != nil {
		sent, isTask = earlier.call.sent.Load(), earlier.call.task.Load() != nil
	}
	return r.writes.Load() != sent.writes || !isTask && sent.session != nil && sent.session.Terms().KeepsState() && sent.session.Context().Err() != nil
}

func (r *repeats) serve(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	result, served := r.meetEarlier(ctx, c)
	if !served {
		result = next(ctx, c, m)
	}
	if r.finish(c, result) && result.End == classify.ReportNotRun && c.guarded.Load() { // it has been proved since
		r.guard.release(c.key)
	}
	if result.Late != nil {
		r.link.Go(func(context.Context) { r.listenOn(c, result.Late) })
	}
	return result
}

// meetEarlier serves a repeat from the run that it has joined, if it can.
func (r *repeats) meetEarlier(ctx context.Context, c *call) (result reconnect.Result, served bool) {
	r.mu.Lock()
	earlier := c.late.joined
	if earlier == nil {
		r.mu.Unlock()
		return result, false
	}
	running := earlier.call
	facts := classify.Earlier{Kind: earlier.result.Kind, Age: time.Since(earlier.endedAt), Overtaken: c.late.overtaken, Promised: earlier.promised}
	if running != nil {
		facts.Kind, facts.Running, facts.Age = running.sent.Load().kind, true, 0
	}
	r.mu.Unlock()

	repeat := classify.RepeatOf(facts)
	if repeat == classify.Join {
		r.progress.redirect(running, c.progressToken())
		if !wait.For(ctx, earlier.done) {
			return reconnect.Result{End: classify.ReportFailed, Answer: c.stillRunning()}, true
		}
		facts.Running = false
		repeat = classify.RepeatOf(facts)
	}
	r.mu.Lock()
	if c.late.joined == nil { // its own host has timed out meanwhile
		r.mu.Unlock()
		return notRun(nil), true
	}
	c.late.joined, result = nil, earlier.result
	r.forget(earlier)
	r.mu.Unlock()
	return r.serveRepeat(c, repeat, facts, running, result)
}

func (r *repeats) serveRepeat(c *call, repeat classify.Repeat, facts classify.Earlier, earlier *call, result reconnect.Result) (reconnect.Result, bool) {
	switch {
	case repeat == classify.RunAnew:
		if facts.Running {
			earlier.withdraw(cancellation("The call was made again."))
		}
		return result, false
	case facts.Running:
		r.guard.hold(c.key)
		return notRun(c.held("repeat of a write that is still running", "An identical call is still running, and other things have changed since it began. "+
			"Check whether it took effect. Calling again will run it a second time.")), true
	case mayHaveRun(result) && result.Answer != nil:
		if facts.Kind == classify.Write {
			r.guard.arm(c.key)
		}
		return notRun(result.Answer), true
	case result.End != classify.Deliver:
		return result, false
	case repeat == classify.Hold:
		return c.holdQuoting(result.Answer), true
	}
	if facts.Kind == classify.Write {
		r.guard.release(c.key)
	}
	c.upstream.Rejoin(facts.Kind) // this answer may cross a time-out too
	c.sent.Store(&attempt{kind: facts.Kind, writes: r.writes.Load()})
	return reconnect.Result{End: classify.Deliver, Kind: facts.Kind, Answer: result.Answer}, true
}

// holdQuoting answers the repeat of a write whose result may be out of date.
func (c *call) holdQuoting(earlier *jsonrpc.Message) reconnect.Result {
	c.guard.hold(c.key)
	words, others := quote(earlier)
	how := "finished"
	if isFailure(earlier) {
		how = "failed"
	}
	return notRun(c.held("repeat of a write that has run",
		fmt.Sprintf("An identical call has already %s. Calling again will run it a second time. Its result was:\n%s", how, words), others...))
}

func (c *call) stillRunning() *jsonrpc.Message {
	words := fmt.Sprintf("%q is still running. Make the same call again, with the same arguments, to collect its result. It will not run twice.", c.tool())
	return c.toolError(CodeFailed, words, outcome{"running", c.tool(), c.link.Origin, "--answer-within"})
}

// finish keeps the result where its host may not get it, and reports whether that host had stopped waiting.
func (r *repeats) finish(c *call, result reconnect.Result) (abandoned bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.late.finished = true; c.late.overdue != nil {
		c.late.overdue.Stop()
	}
	if c.late.joined != nil {
		r.leave(c)
	}
	if c.late.own != nil {
		r.end(c.late.own, result)
		return true
	}
	if result.End == classify.Deliver && result.Answer != nil && c.sent.Load() != nil && !r.guard.isOff() && !c.request.Field("task").IsSet() {
		r.answered.add(c, result.Answer, &r.mu)
	}
	return false
}

func (r *repeats) end(ended *run, result reconnect.Result) {
	if ended.call != nil {
		ended.sent = ended.call.sent.Load()
		if ended.call.task.Load() != nil { // it has outlived any session
			ended.sent = &attempt{kind: ended.sent.kind, writes: ended.sent.writes}
		}
	}
	ended.call, ended.endedAt = nil, time.Now().Round(0)
	ended.result = reconnect.Result{End: result.End, Kind: ended.sent.kind}
	defer close(ended.done)
	keeps := result.End == classify.Deliver && result.Answer != nil && r.keptBytes+len(result.Answer.Raw) <= maxKeptBytes
	if !slices.Contains(r.runs[ended.key], ended) || !keeps && !ended.awaited {
		ended.expiry.Stop()
		r.forget(ended)
		return
	}
	if result.Answer != nil {
		ended.result.Answer = result.Answer.Clone()
		r.keptBytes += len(result.Answer.Raw)
	}
}

func (r *repeats) add(key journal.CallKey) *run {
	added := &run{key: key, done: make(chan struct{})}
	added.expiry = time.AfterFunc(guardFor, func() { r.expire(added) })
	r.runs[key], r.count = append(r.runs[key], added), r.count+1
	return added
}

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
	if gone.call != nil { // nobody can join it now, and it must not run for ever
		gone.awaited = false
		gone.expiry.Reset(guardFor)
	}
}

// expire ends a run that no repeat has come for.
func (r *repeats) expire(expired *run) {
	r.mu.Lock()
	running, awaited := expired.call, expired.awaited
	if !awaited {
		r.forget(expired)
	}
	r.mu.Unlock()
	if running != nil && !awaited {
		running.guarded.Store(false)
		running.withdraw(cancellation("The host timed out, and did not ask again."))
	}
}

// leave gives back the run that a repeat has joined.
func (r *repeats) leave(c *call) {
	earlier := c.late.joined
	earlier.awaited, c.late.joined = false, nil
	if earlier.expiry.Reset(guardFor); earlier.call != nil {
		r.progress.redirect(earlier.call, nil)
	}
}

// abandon lets a call run on without its host. It returns its run, or nil if there is nothing to run on.
func (r *repeats) abandon(c *call) *run {
	c.upstream.StopWriting()
	sent := c.sent.Load()
	switch earlier := c.late.joined; {
	case earlier != nil:
		r.leave(c)
		c.cancel(&reconnect.CancelledError{})
		return earlier
	case sent == nil, sent.kind == classify.Write && !c.upstream.AtRisk(), r.count >= maxRuns, c.request.Field("task").IsSet():
		return nil
	}
	c.late.own = r.add(c.key)
	c.late.own.call = c
	r.progress.redirect(c, nil)
	return c.late.own
}

// timedOut takes a host's time-out of the request with this id, which is c while that is in flight.
// It reports false if the time-out is to be a cancellation.
func (r *repeats) timedOut(id string, c *call) bool {
	if r.guard.isOff() || c != nil && c.request.Method != jsonrpc.CallTool {
		return false
	}
	r.mu.Lock()
	var late *run
	var kind classify.Kind
	if c != nil && !c.late.finished {
		if late = r.abandon(c); late != nil && late.call == c {
			defer r.armIfAtRisk(c)
		}
	} else if crossed, found := r.answered.take(id); found && r.count < maxRuns {
		late, kind = r.add(crossed.key), crossed.sent.kind
		late.sent = crossed.sent
		if r.end(late, reconnect.Result{End: classify.Deliver, Answer: crossed.answer()}); kind == classify.Write {
			defer r.guard.arm(crossed.key)
		}
	}
	r.mu.Unlock()
	return late != nil
}

// armIfAtRisk guards a run for the other copies of the bridge, and for when its result is not kept.
func (r *repeats) armIfAtRisk(c *call) {
	if c.upstream.AtRisk() {
		r.guard.armOnce(c)
	}
}

// answerOverdue answers a call that has reached --answer-within, and treats it as timed out.
func (r *repeats) answerOverdue(c *call) {
	r.mu.Lock()
	if c.late.finished || !r.calls.settle(c) {
		r.mu.Unlock()
		return
	}
	late := r.abandon(c)
	if late != nil {
		late.promised = true
	}
	r.mu.Unlock()
	answer := c.stillRunning()
	if r.armIfAtRisk(c); late == nil {
		c.withdraw(cancellation("The call was not answered in time."))
		result := reconnect.Result{End: classify.ReportNotRun}
		result.Problem.Seen, result.Problem.Advice = "it was still waiting for the server or the user after "+r.config.AnswerWithin.String(), "Call again"
		if c.upstream.AtRisk() {
			result.End, result.Problem.Seen = classify.ReportUnknown, "too many calls are running on"
		}
		answer = c.explained(result)
	}
	r.out.answer(c.request.ID, answer)
}

// cancelJoined passes a person's cancellation of a repeat on to the call that it joined.
func (r *repeats) cancelJoined(c *call, notification *jsonrpc.Message) {
	r.mu.Lock()
	earlier := c.late.joined
	var running *call
	if earlier != nil && earlier.call != nil {
		running, c.late.joined = earlier.call, nil
		r.forget(earlier)
	}
	r.mu.Unlock()
	if running != nil {
		running.guarded.Store(false)
		running.withdraw(notification)
	}
}

// listenOn keeps the result of a write that has been answered as unknown, should its stream yet bring one.
func (r *repeats) listenOn(c *call, late func(context.Context) reconnect.Result) {
	ctx, cancel := context.WithTimeout(r.listensCtx, guardFor)
	defer cancel()
	result := late(ctx)
	defer result.Close()
	if result.End != classify.Deliver || result.Answer == nil || era.CreatedTask(result.Answer).ID != "" {
		return
	}
	_, unrepeated := r.guard.records.Find(c.key)
	r.mu.Lock()
	defer r.mu.Unlock()
	if unrepeated && r.count < maxRuns {
		arrived := r.add(c.key)
		arrived.sent = c.sent.Load()
		r.end(arrived, result)
	}
}
