package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// gaveUp takes a host's cancellation of the request with this id, which is c if that was in flight.
// It reports whether the call is kept for a repeat, and so is not to be withdrawn.
func (r *repeats) gaveUp(id string, c *call, why classify.Cancellation) (kept bool) {
	if r.guard.isOff() || c != nil && c.request.Method != jsonrpc.CallTool {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c != nil && !c.repeat.finished {
		return why == classify.TimeOut && r.abandon(c) != nil
	}
	crossed, found := r.answered.take(id)
	switch {
	case found && why == classify.TimeOut:
		r.addEnded(crossed.key, crossed.sent, crossed.answer())
	case found && crossed.sent.kind == classify.Write:
		r.guard.arm(crossed.key)
	}
	return found
}

// abandon lets a call run on without its host. It returns its run, or nil if there is nothing to run on.
func (r *repeats) abandon(c *call) *run {
	c.upstream.StopWriting()
	abandoned, sent := c.repeat.joined, c.sent.Load()
	switch {
	case abandoned != nil:
		r.leave(c)
		c.cancel(&reconnect.CancelledError{})
	case sent == nil, sent.kind == classify.Write && !c.upstream.AtRisk(), r.count >= maxRuns, c.asksForTask():
		return nil
	default:
		abandoned = r.add(c.key)
		abandoned.call, c.repeat.own = c, abandoned
		r.progress.redirect(c, nil)
		r.reset.note(c)
	}
	if abandoned.call != nil && abandoned.call.upstream.AtRisk() {
		r.guard.arm(c.key) // for the other copies of the bridge
	}
	return abandoned
}

// answerOverdue answers a call that has reached --answer-within, and treats it as timed out.
func (r *repeats) answerOverdue(c *call) {
	if answer := r.overdue(c); answer != nil {
		defer r.calls.running.Done()
		r.guard.records.Flush()
		r.out.answer(c.request.ID, answer)
	}
}

func (r *repeats) overdue(c *call) (answer *jsonrpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.repeat.finished || !r.calls.settle(c) {
		return nil
	}
	r.calls.running.Add(1) // the call may end first, and a shutdown must wait for this answer
	if running := r.abandon(c); running != nil {
		running.promised = true
		words := fmt.Sprintf("%q is still running. Make the same call again, with the same arguments, to collect its result.", c.tool())
		if running.lastAttempt().kind == classify.Write {
			words += " It will not run twice."
		}
		return c.toolError(CodeFailed, words, outcome{"running", c.tool(), c.link.Origin, "--answer-within"})
	}
	c.withdraw(cancellation("The call was not answered in time."))
	var result reconnect.Result
	result.Problem.Seen = "it was cancelled after " + r.config.AnswerWithin.String() + ", since too many calls are running on"
	switch sent := c.sent.Load(); {
	case sent != nil && sent.kind == classify.Read:
		result.End = classify.ReportFailed
	case sent != nil && (sent.kind == classify.Keyed || c.upstream.AtRisk()):
		result.End, result.Kind = classify.ReportUnknown, sent.kind
	default:
		result.End = classify.ReportNotRun
		result.Problem.Seen, result.Problem.Advice = "it was still waiting for the server or the user after "+r.config.AnswerWithin.String(), "Call again"
	}
	return c.explained(result)
}

// cancelJoined passes a person's cancellation of a repeat on to the call that it joined.
func (r *repeats) cancelJoined(c *call, notification *jsonrpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier := c.repeat.joined; earlier != nil && earlier.call != nil {
		c.repeat.joined = nil
		r.cancel(earlier, notification)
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
	if _, unrepeated := r.guard.records.Find(c.key, time.Now()); unrepeated {
		r.mu.Lock()
		r.addEnded(c.key, c.sent.Load(), result.Answer)
		r.mu.Unlock()
		r.guard.records.Flush()
	}
}
