package reconnect

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// Waiter says who waits for a call, and so how long it may take and whether a browser may open.
type Waiter int

// The waiters.
const (
	ForHost       Waiter = iota // up to RetryFor after a failure
	ForNobody                   // the same, and no person is asked to sign in
	ForBackground               // for ever, and no person is asked
	ForTerminal                 // like ForHost, but a sign-in has only its own limit
)

// A Call is one request on its way to the server, through any number of attempts and rounds.
// The zero value is one of the bridge's own, all of which are harmless.
type Call struct {
	Waiter Waiter
	// Record is set for a host's request, which is then classified and journalled. The caller finishes the record.
	Record *journal.Call
	Hooks  Hooks
	// In, if set, is the session to use for as long as it lives.
	In session.Session
	// MaxSilence, if set, is how long the server may leave an attempt without a sign of an answer.
	MaxSilence time.Duration

	atRisk, lastAttempt atomic.Bool
}

// Hooks let the host's side act on what is known only when an attempt is made.
type Hooks interface {
	// BeforeSend returns the message to send in this session, or nil to end the call.
	// While the call cannot have run (first), it may then give the answer.
	BeforeSend(ctx context.Context, s session.Session, m *jsonrpc.Message, first bool) (send, answer *jsonrpc.Message)
	// Sending is called just before an attempt leaves.
	Sending(s session.Session, kind classify.Kind, replay bool)
}

// AtRisk reports whether the call is a write that may have reached the server. If it is read after the
// call's context has been cancelled or after StopWriting, false means that the write has not run and never will.
func (c *Call) AtRisk() bool { return c.atRisk.Load() }

// StopWriting lets an attempt in flight go on, and no new attempt of a write start.
func (c *Call) StopWriting() { c.lastAttempt.Store(true) }

// EndRound notes that the server has answered a write with questions, and so has not run it yet.
func (l *Link) EndRound(c *Call) {
	if c.atRisk.Swap(false) {
		l.Journal.Unsent(c.Record)
	}
}

// Rejoin notes that the call waits for work that an earlier one has started.
func (c *Call) Rejoin(kind classify.Kind) { c.atRisk.Store(kind == classify.Write) }

// A CancelledError is the cause with which a host withdraws a call.
type CancelledError struct {
	Notification *jsonrpc.Message // the host's notifications/cancelled
}

func (*CancelledError) Error() string { return "the host cancelled the call" }

// A Result is how a call came out. It must be closed.
type Result struct {
	End  classify.Action
	Kind classify.Kind
	// Answer is the server's, or one made in its place. It is valid until Close. Without one, Problem says why.
	Answer  *jsonrpc.Message
	Problem transport.Problem
	// Session and Exchange are those of the last attempt, if there was one.
	Session  session.Session
	Exchange *transport.Exchange
	// Late, if set, goes on listening for a write whose outcome is unknown, for as long as ctx allows.
	Late func(ctx context.Context) Result
}

// Close frees the answer and the connection.
func (r Result) Close() {
	if r.Exchange != nil {
		r.Exchange.Close()
	}
}

// Detach closes the result, and returns one that needs no closing.
func (r Result) Detach() Result {
	if x := r.Exchange; x != nil {
		own := r.Answer != nil && r.Answer != x.Answer
		if own {
			r.Answer = r.Answer.Clone()
		}
		borrowed := r.Answer != nil && !own
		if r.Exchange = x.Detach(); borrowed {
			r.Answer = r.Exchange.Answer
		}
	}
	return r
}

// Succeeded reports whether the answer is a result.
func (r Result) Succeeded() bool { return r.Answer != nil && r.Answer.Error == nil }
