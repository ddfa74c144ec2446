package bridge

import (
	"context"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// A call is a host's request in flight.
type call struct {
	request  *jsonrpc.Message
	upstream *reconnect.Call
	key      string // of its id
	began    int64  // in the guard's sequence
	cancel   context.CancelCauseFunc
	settled  bool // answered or cancelled; guarded by the mutex of calls
}

// calls are the requests in flight.
type calls struct {
	running sync.WaitGroup

	mu     sync.Mutex
	byID   map[string]*call
	closed bool
}

// admit counts one more piece of work in the group, unless the bridge is shutting down.
func (cs *calls) admit(group *sync.WaitGroup) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !cs.closed {
		group.Add(1)
	}
	return !cs.closed
}

func (cs *calls) close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closed = true
}

func (cs *calls) add(c *call) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byID == nil {
		cs.byID = map[string]*call{}
	}
	cs.byID[c.key] = c
}

func (cs *calls) find(id jsonrpc.Value) *call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.byID[id.Key()]
}

// settle reports whether the caller is the first to end the call: an answer and a cancellation race for it.
func (cs *calls) settle(c *call) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byID[c.key] == c {
		delete(cs.byID, c.key)
	}
	first := !c.settled
	c.settled = true
	return first
}

// start runs in the order of the host's lines, and leaves all waiting to a worker.
func (b *bridge) start(request *jsonrpc.Message) {
	if !b.calls.admit(&b.calls.running) {
		b.out.answer(request.ID, jsonrpc.NewError(reconnect.CodeNotRun, "mcp-tether: the request did not run: "+reconnect.ErrClosed.Error(), nil))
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
	request, verdict := b.guard.takeVerdict(request)
	c := &call{request: request, upstream: b.link.NewCall(request), key: request.ID.Key(), began: b.guard.now()}
	var ctx context.Context
	ctx, c.cancel = context.WithCancelCause(parent)
	b.calls.add(c)
	b.workers.run(func() {
		defer b.calls.running.Done()
		defer c.cancel(nil)
		b.serve(ctx, c, verdict)
	})
}

func (b *bridge) serve(ctx context.Context, c *call, verdict verdict) {
	if objection := b.guard.check(ctx, c.request, c.began, verdict); objection != nil {
		if b.calls.settle(c) {
			b.out.answer(c.request.ID, objection)
		}
		return
	}
	b.link.Relay(ctx, c.upstream, func(answer *jsonrpc.Message, unknown bool) {
		if unknown {
			b.guard.watch(c.request)
		} else {
			b.guard.noteAnswer(c.request, answer, c.began)
		}
		if b.calls.settle(c) {
			b.out.answer(c.request.ID, answer)
		}
		if c.request.Method == jsonrpc.Initialize {
			b.host.answeredInitialize()
		}
	})
}

func (b *bridge) cancel(notification *jsonrpc.Message) {
	c := b.calls.find(notification.Field("requestId"))
	if c == nil || !b.calls.settle(c) {
		return
	}
	c.cancel(&reconnect.CancelledError{Notification: notification})
	// Before the next line is read, for that may be the repeat of a call that the host timed out.
	if c.upstream.AtRisk() {
		b.guard.watch(c.request)
	}
}
