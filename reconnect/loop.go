package reconnect

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const (
	// unreadyPause lets a server act on notifications/initialized after it has acknowledged it.
	unreadyPause = 200 * time.Millisecond
	// claimLateWithin is how long a pending answer is kept for a caller that has not begun to listen.
	claimLateWithin = time.Minute
)

var errGivenUp = errors.New("the host had stopped waiting before it could be sent")

// A relay carries out what the policy says for one message. It decides nothing.
type relay struct {
	*Link
	call    *Call
	message *jsonrpc.Message
	facts   classify.Request
	state   classify.State
	budget  retryBudget
	tried   []auth.Remedy

	ready      session.Session // that Connect has found
	outgoing   *jsonrpc.Message
	refusal    *jsonrpc.Message // of the hooks
	sentIn     session.Session
	last       *transport.Exchange // of the last attempt
	sentAt     int64               // in the link's sequence
	handshakes int                 // that had failed by then
	redirect   *url.URL            // that the last attempt met
	retry      time.Duration       // that its stream has asked for
	journalled bool
	problem    transport.Problem
}

// Relay takes a request or a notification to the server, and returns when the policy ends it or ctx does.
func (l *Link) Relay(ctx context.Context, call *Call, message *jsonrpc.Message) Result {
	l.clock.check()
	r := &relay{
		Link: l, call: call, message: message, facts: l.Facts(message),
		state: l.config.Policy.Begin(), budget: l.newBudget(call.Waiter),
	}
	return r.run(ctx, classify.Connect)
}

func (r *relay) run(ctx context.Context, action classify.Action) Result {
	for !action.Ends() {
		r.state, action = r.state.Step(r.do(ctx, action))
		if r.recordRisk(); !r.state.Awaits() {
			r.forget()
		}
	}
	return r.result(ctx, action)
}

func (r *relay) do(ctx context.Context, action classify.Action) classify.Event {
	var done bool
	switch action {
	case classify.Connect:
		return r.connect(ctx)
	case classify.Send:
		return classify.Event{Sign: r.send(ctx)}
	case classify.Resume:
		return classify.Event{Sign: r.resume(ctx)}
	case classify.Await:
		return classify.Event{Sign: r.await(ctx)}
	case classify.Control:
		return classify.Event{Result: r.control(ctx, r.sentIn, r.last)}
	case classify.ListTools:
		return r.relist(ctx)
	case classify.Reconnect:
		done = r.reconnected(ctx, &r.budget, r.sentIn, r.handshakes)
	case classify.CompareHeaders:
		done = r.headersChanged(ctx)
	case classify.Refresh:
		if r.state.IsSpent() { // its answer is decided, so it waits out no outage of the source
			r.budget.spend()
		}
		if done = r.noteProblem(r.refresh(ctx, r.last, &r.budget, &r.tried)); !done {
			r.suspect(r.sentIn, byList) // it may not be the credentials that are stale
		}
	default:
		done = r.budget.wait(ctx, r.pause())
	}
	if done {
		return classify.Event{Result: classify.Done}
	}
	return classify.Event{Result: classify.GaveUp}
}

func (r *relay) connect(ctx context.Context) classify.Event {
	for {
		s, failure := r.Link.connect(ctx, &r.budget, &r.tried)
		if failure != nil {
			r.noteProblem(&failure.problem)
			return classify.Event{Result: classify.GaveUp}
		}
		if in := r.call.In; in != nil && in.Context().Err() == nil {
			s = in
		}
		if r.ready, r.outgoing = s, r.message; r.call.Hooks != nil && !r.state.Resumable() {
			if r.outgoing, r.refusal = r.call.Hooks.BeforeSend(ctx, s, r.message, !r.state.MayHaveRun()); r.outgoing == nil {
				return classify.Event{Result: classify.GaveUp}
			}
		}
		if s.Context().Err() == nil { // or the hooks have found it lost
			tool, listed := r.Catalog.Tool(r.facts.Tool)
			return classify.Event{Result: classify.Done, Class: r.classify(tool.Hints, listed)}
		}
	}
}

func (r *relay) classify(hints classify.Hints, listed bool) classify.Class {
	if r.call.Record == nil {
		return classify.Class{Kind: classify.Read}
	}
	return r.config.Policy.Classify(r.facts, hints, listed)
}

// recordRisk keeps the journal and AtRisk in step with the policy. It runs before a write leaves.
func (r *relay) recordRisk() {
	kind := r.state.Kind()
	risky := kind != classify.Read && r.state.MayHaveRun()
	r.call.atRisk.Store(risky && kind == classify.Write)
	if r.journalled && !risky {
		r.journalled = false
		r.Journal.Unsent(r.call.Record)
	}
}

func (r *relay) send(ctx context.Context) classify.Sign {
	s, kind := r.ready, r.state.Kind()
	// Both are checked after recordRisk, so that whoever ended the call has seen the risk.
	if r.call.lastAttempt.Load() && kind != classify.Read {
		r.budget.spend()
		return r.note(r.client.Failure(errGivenUp), classify.SignOf)
	} else if ctx.Err() != nil {
		return r.note(r.client.Failure(context.Cause(ctx)), classify.SignOf)
	}
	tool, _ := r.Catalog.Tool(r.facts.Tool)
	request := session.Request{Message: r.outgoing, Headers: tool.Headers, Replayable: kind != classify.Write, URL: r.redirect, MaxSilence: r.call.MaxSilence}
	if r.outgoing.IsRequest() {
		request.ID = r.Dialer.NextID()
	}
	if record := r.call.Record; record != nil {
		record.Revision, record.UpstreamID = s.Terms().Revision, request.ID
		if record.Attempts++; kind != classify.Read {
			r.journalled = true
			r.Journal.Sending(record)
		}
	}
	if r.call.Hooks != nil {
		r.call.Hooks.Sending(s, kind, r.last != nil)
	}
	r.sentIn, r.handshakes, r.redirect, r.retry = s, r.failedHandshakes(), nil, 0
	sign := r.note(s.Send(ctx, request), classify.SignOf)
	if ctx.Err() == nil {
		r.observe(s, r.message, r.last, sign)
	}
	if r.last.Redirected && kind == classify.Write {
		r.redirect = r.last.Location()
	}
	return sign
}

func (r *relay) resume(ctx context.Context) classify.Sign {
	request := session.Request{Resume: r.last, Replayable: r.state.Kind() != classify.Write, MaxSilence: session.ResumeTimeout}
	if !request.Replayable {
		request.MaxSilence = max(r.budget.left(), session.ResumeTimeout)
	}
	sign := r.note(r.sentIn.Send(ctx, request), classify.SignOfResume)
	if ctx.Err() == nil {
		r.observe(r.sentIn, r.message, r.last, sign)
	}
	return sign
}

func (r *relay) await(ctx context.Context) classify.Sign {
	x := r.sentIn.(session.Awaiter).Await(ctx, r.last.ID, r.budget.endless())
	if x.Answered || x.Unusable {
		return r.note(x, classify.SignOfAwait)
	}
	return classify.SignOfAwait(x.Attempt) // what lost the attempt explains more than the wait does
}

// forget lets the session drop the answer to the last attempt, should that still come.
func (r *relay) forget() {
	if s, awaits := r.sentIn.(session.Awaiter); awaits {
		s.Forget(r.last.ID)
	}
}

// note keeps an attempt, and renews the time for retries if it got somewhere.
func (r *relay) note(x *transport.Exchange, read func(classify.Attempt) classify.Sign) classify.Sign {
	sign := read(x.Attempt)
	first := r.last == nil || !r.state.Resumable()
	if r.last, r.sentAt = x, r.sequence.Add(1); sign.Fate == classify.Answered {
		return sign
	}
	x.Close()
	if problem := x.Problem(); first || r.state.Kind() == classify.Read { // for a write, what lost it matters most
		r.problem = problem
	}
	if x.Problem().Lasting {
		r.budget.spend()
	}
	if x.Retry > 0 {
		r.retry = min(x.Retry, session.LongestPause)
	}
	if sign.Fate == classify.Broken || first && x.Sent && x.Status < 300 && x.Age >= session.ResumeTimeout {
		r.tried = nil
		r.budget.renew(r.retry)
	}
	r.log.Debug().Msgf("%s: %s: %s", Name(r.message), sign.Fate, r.problem.Seen)
	return sign
}

// noteProblem reports whether there is none.
func (r *relay) noteProblem(problem *transport.Problem) bool {
	if problem != nil && (!r.state.MayHaveRun() || r.state.Kind() == classify.Read || r.last.Status >= 400 && !r.state.Resumable()) {
		r.problem = *problem
	}
	return problem == nil
}

// pause says how long to stay away at least.
func (r *relay) pause() time.Duration {
	x := r.last
	switch {
	case r.state.Resumable() && r.retry == 0 && x.Streamed && r.polls():
		return session.ReopenPause - x.Age
	case r.state.Resumable():
		return max(r.retry, x.RetryAfter())
	case classify.SignOf(x.Attempt).Cause == classify.Unready:
		return unreadyPause
	}
	return x.RetryAfter()
}

// polls reports whether the last exchange was itself a resume.
func (r *relay) polls() bool { return r.last.SentHeader["Last-Event-Id"] != nil }

func (r *relay) relist(ctx context.Context) classify.Event {
	tools, err := r.freshTools(ctx, &r.budget, r.sentAt)
	if err != nil {
		return classify.Event{Result: classify.GaveUp}
	}
	return classify.Event{Result: classify.Done, Class: r.classify(tools[r.facts.Tool].Hints, true)}
}

func (r *relay) headersChanged(ctx context.Context) bool {
	tools, err := r.freshTools(ctx, &r.budget, r.sentAt)
	return err == nil && r.facts.Tool != "" && !slices.Equal(paramHeaders(r.last.SentHeader), wantedHeaders(r.outgoing, tools[r.facts.Tool]))
}

func (r *relay) result(ctx context.Context, end classify.Action) Result {
	result := Result{End: end, Kind: r.state.Kind(), Answer: r.refusal, Problem: r.problem, Session: r.sentIn, Exchange: r.last}
	switch cause := context.Cause(ctx); {
	case end == classify.Deliver:
		result.Answer = r.last.Answer
	case cause != nil:
		if errors.Is(cause, ErrClosed) && (end != classify.ReportUnknown || errors.Is(r.last.Err, ErrClosed)) {
			result.Problem = transport.Problem{Seen: ErrClosed.Error() + " before the answer came"}
		}
		r.withdraw(cause)
	case end == classify.ReportUnknown && r.state.MayAnswerLate():
		result.Exchange, result.Late = new(*r.last), r.late() // which goes on using the original
		return result
	}
	r.forget()
	return result
}

// late returns the function that listens on. Its caller may have no use for it.
func (r *relay) late() func(context.Context) Result {
	unclaimed := time.AfterFunc(claimLateWithin, r.forget)
	return func(ctx context.Context) Result {
		unclaimed.Stop()
		var action classify.Action
		r.budget = r.newBudget(ForBackground)
		r.state, action = r.state.Step(classify.Event{Result: classify.Done})
		return r.run(ctx, action)
	}
}

// withdraw tells the server of a request that nobody will wait for any more. It may still run in a session that was replaced.
func (r *relay) withdraw(cause error) {
	if !r.state.MayHaveRun() || r.sentIn == nil || r.last.ID == 0 {
		return
	}
	if cancelled, byHost := errors.AsType[*CancelledError](cause); byHost {
		r.sentIn.Cancel(r.last.ID, cancelled.Notification)
	} else if errors.Is(cause, ErrClosed) {
		r.sentIn.Cancel(r.last.ID, jsonrpc.NewNotification(jsonrpc.Cancelled, jsonrpc.Value(`{"reason":"The host has gone."}`)))
	}
}
