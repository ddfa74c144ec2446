package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const maxCallsInFlight = 10_000

var errTooManyCalls = fmt.Errorf("%d calls are in flight already", maxCallsInFlight)

// A call is a host's request in flight.
type call struct {
	*bridge
	request  *jsonrpc.Message
	upstream reconnect.Call
	id       string          // the key of the host's id
	key      journal.CallKey // of a tool call
	arrived  time.Time
	readAt   int64 // in the link's sequence: its host had seen no later answer
	cancel   context.CancelCauseFunc
	// responses are a modern host's to the server's questions, or zero. Tool calls that differ in them are different calls.
	responses jsonrpc.Fingerprint

	settled  atomic.Bool // the host has its answer, or wants none
	guarded  atomic.Bool
	sent     atomic.Pointer[attempt] // the last one
	task     atomic.Pointer[task]
	repeat   repeatState // guarded by the mutex of repeats
	heldOnce bool        // by the guard, which will let its repeat through
	// unguard is set for a write that was at risk when the host left.
	unguard func()
	// afterAnswer, if set, runs while the answer is still valid.
	afterAnswer func()
}

type attempt struct {
	session   session.Session // nil for work that does not end with one
	kind      classify.Kind
	writes    int64               // that had been sent by then, itself included
	responses jsonrpc.Fingerprint // of its call
}

func (c *call) newAttempt(s session.Session, kind classify.Kind, writes int64) *attempt {
	return &attempt{session: s, kind: kind, writes: writes, responses: c.responses}
}

// began orders the call among the link's events.
func (c *call) began() int64 { return c.upstream.Record.Serial }

func (c *call) tool() string { return c.upstream.Record.Tool }

// calls are the requests in flight.
type calls struct {
	running sync.WaitGroup

	mu     sync.Mutex
	byID   map[string]*call
	closed bool
}

// admit counts one more piece of work in the group, unless the bridge is shutting down or full.
func (cs *calls) admit(group *sync.WaitGroup) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case cs.closed:
		return reconnect.ErrClosed
	case len(cs.byID) >= maxCallsInFlight:
		return errTooManyCalls
	}
	group.Add(1)
	return nil
}

// close admits no more. It shows each call in flight to the function, before that call can be settled.
func (cs *calls) close(each func(*call)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closed = true
	for _, c := range cs.byID {
		each(c)
	}
}

func (cs *calls) add(c *call) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.byID[c.id] = c
}

func (cs *calls) find(id string) *call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.byID[id]
}

// settle reports whether the caller is the first to end the call: an answer and a cancellation race for it.
func (cs *calls) settle(c *call) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byID[c.id] == c {
		delete(cs.byID, c.id)
	}
	return !c.settled.Swap(true)
}

// start runs in the order of the host's lines, and leaves all waiting to a worker.
func (b *bridge) start(request *jsonrpc.Message) {
	if err := b.calls.admit(&b.calls.running); err != nil {
		b.out.answer(request.ID, jsonrpc.NewError(CodeNotRun, "mcp-tether: the request did not run: "+err.Error(), nil))
		return
	}
	parent := b.callsCtx
	switch request.Method {
	case jsonrpc.Initialize:
		b.host.beginHandshake(era.HelloOf(request))
	case jsonrpc.Listen: // it has no end to wait for
		parent = b.listensCtx
	default:
		b.host.saidInitialized() // in effect
	}
	b.link.Greet(request)
	c := &call{bridge: b, request: request, id: request.ID.Key(), arrived: time.Now(), readAt: b.lastRead}
	c.upstream.Record, c.upstream.Hooks = b.link.NewRecord(request), c
	var ctx context.Context
	ctx, c.cancel = context.WithCancelCause(parent)
	b.calls.add(c)
	b.progress.track(c)
	if request.Method == jsonrpc.CallTool {
		c.key = journal.KeyOf(c.upstream.Record)
		if responses := request.Field("inputResponses"); responses.IsSet() {
			c.responses = jsonrpc.FingerprintOf(responses)
		}
		b.repeats.begin(c)
	}
	b.workers.run(func() { b.serve(ctx, c) })
}

func (b *bridge) serve(ctx context.Context, c *call) {
	defer b.calls.running.Done()
	defer c.cancel(nil)
	result := b.route(c.request)(ctx, c, c.request)
	defer result.Close()
	b.progress.forget(c)
	b.guard.records.Flush()
	if b.calls.settle(c) {
		seen := b.out.answer(c.request.ID, result.Answer) && b.awaited.Err() == nil
		defer b.guard.answered(c, result, seen)
	}
	if c.request.Method == jsonrpc.Initialize {
		b.host.answeredInitialize()
	}
	b.link.Journal.Finished(c.upstream.Record, outcomeOf(ctx, result))
	if c.afterAnswer != nil {
		c.afterAnswer()
	}
}

func outcomeOf(ctx context.Context, result reconnect.Result) journal.Outcome {
	switch {
	case result.End == classify.Deliver:
		return journal.Answered
	case mayHaveRun(result):
		return journal.Unknown
	case isWithdrawn(ctx):
		return journal.Cancelled
	case result.End == classify.ReportFailed:
		return journal.Failed
	}
	return journal.NotRun
}

// mayHaveRun reports a write that has ended without an answer, and without proof that it did not run.
func mayHaveRun(result reconnect.Result) bool {
	return result.End == classify.ReportUnknown || result.End == classify.ReportRejected
}

func isWithdrawn(ctx context.Context) bool {
	_, withdrawn := errors.AsType[*reconnect.CancelledError](context.Cause(ctx))
	return withdrawn
}

// cancel acts before the next line is read, for that may be the repeat of the call.
func (b *bridge) cancel(notification *jsonrpc.Message) {
	defer b.guard.records.Flush()
	id := notification.Field("requestId").Key()
	c := b.calls.find(id)
	if c != nil && !b.calls.settle(c) {
		c = nil
	}
	why := classify.CancellationOf(notification.Field("reason").Text())
	if why == classify.BareAbort && c == nil {
		return
	}
	if b.reset.unseen(id); b.repeats.gaveUp(id, c, why) || c == nil {
		return
	}
	if c.request.Method == jsonrpc.Initialize {
		b.host.saidInitialized() // it never will
	}
	b.repeats.cancelJoined(c, notification)
	c.withdraw(notification)
}

// withdraw cancels the call at the server, and guards it if it may have run.
func (c *call) withdraw(notification *jsonrpc.Message) {
	c.cancel(&reconnect.CancelledError{Notification: notification})
	if c.upstream.AtRisk() {
		c.guard.armOnce(c)
	}
}

func cancellation(reason string) *jsonrpc.Message {
	return jsonrpc.NewNotification(jsonrpc.Cancelled, jsonrpc.Value(nil).With(jsonrpc.Quote(reason), "reason"))
}
