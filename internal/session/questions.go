package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const (
	// maxQuestions bounds a session's requests whose answers have not reached the server yet.
	maxQuestions = 1024
	// How long an answer is offered to a server that is busy or away. A ping will come again.
	deliverFor, deliverPongFor = 10 * time.Minute, 2 * time.Second
)

var errUnanswerable = errors.New("it asked the host something, and the answer could not reach it")

// questions are the server's requests whose answers have not reached it yet.
type questions struct {
	mu      sync.Mutex
	open    map[questionKey]*question
	count   int // also those whose keys have been used again
	flooded bool
}

type question struct {
	withdraw context.CancelFunc
	answered bool // by the host. The server may then reuse the id
}

// A questionKey names a request of the server's. Without sessions, every call has ids of its own.
type questionKey struct {
	during int64
	id     string
}

// inbound takes a request or a notification from the server. It came in the response to the request during, if any.
// Waiting, if not nil, is what the server may hold up until it has an answer.
func (b *base) inbound(during int64, m *jsonrpc.Message, waiting transport.Stream) {
	key := questionKey{during: during}
	if (*b.header.Load())[transport.SessionHeader] != nil || b.terms.Protocol == classify.OldSSE {
		key.during = 0
	}
	switch {
	case m.IsRequest() && b.terms.Hello.IsModern(): // a modern host takes no requests
	case m.IsRequest():
		key.id = m.ID.Key()
		within, stuck := deliverFor, func() { waiting.LimitSilence(b.dialer.RetryFor, errUnanswerable) }
		if waiting == nil {
			if stuck = func() {}; m.Method == jsonrpc.Ping {
				within = deliverPongFor
			}
		}
		b.ask(key, m, within, stuck)
	case m.Method == jsonrpc.Cancelled:
		key.id = m.Field("requestId").Key()
		b.questions.withdraw(key)
	default:
		b.dialer.Owner.Notify(m)
	}
}

// ask passes a server's request to the host, and the answer back. It calls stuck if the server may be left waiting.
func (b *base) ask(key questionKey, request *jsonrpc.Message, deliverWithin time.Duration, stuck func()) {
	if b.ctx.Err() != nil {
		stuck()
		return
	}
	ctx, withdraw := context.WithCancel(b.ctx)
	q := &question{withdraw: withdraw}
	if added, firstDropped := b.questions.add(key, q); !added {
		if withdraw(); firstDropped {
			b.dialer.Log.Warn().Msg("requests from the server are dropped: too many are waiting for an answer")
		}
		return
	}
	id, task := slices.Clone(request.ID), slices.Clone(era.RelatedTask(request))
	answered := b.dialer.Owner.Ask(ctx, request)
	started := b.dialer.Owner.Go(func() {
		defer b.questions.finish(key, q)
		if answer := <-answered; answer != nil {
			if b.questions.noteAnswered(q); b.deliver(ctx, era.RelatingTo(answer, task).WithID(id), deliverWithin) {
				return
			}
		}
		if withdrawn := errors.Is(context.Cause(ctx), context.Canceled); !withdrawn {
			stuck()
		}
	})
	if !started {
		withdraw()
	}
}

// deliver posts the host's answer, or an error if that is refused, as one that is too large may be.
func (b *base) deliver(ctx context.Context, answer *jsonrpc.Message, within time.Duration) (delivered bool) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	x, mayHaveArrived := b.postUntilDone(ctx, answer)
	switch {
	case x.Answered, mayHaveArrived && ctx.Err() == nil: // a server refuses an answer that it already has
		return true
	case errors.Is(ctx.Err(), context.Canceled):
		return false
	}
	problem := "the host's answer to a request of the server was not delivered: " + x.Problem().Seen
	b.dialer.Log.Warn().Msg(problem)
	return ctx.Err() == nil && b.once(ctx, jsonrpc.NewError(jsonrpc.CodeInternal, "mcp-tether: "+problem, nil).WithID(answer.ID)).Answered
}

// add refuses a question that a resumed stream has repeated, and one too many.
func (qs *questions) add(key questionKey, q *question) (added, firstDropped bool) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	switch earlier := qs.open[key]; {
	case earlier != nil && !earlier.answered:
		return false, false
	case qs.count == maxQuestions:
		firstDropped, qs.flooded = !qs.flooded, true
		return false, firstDropped
	case qs.open == nil:
		qs.open = map[questionKey]*question{}
	}
	qs.open[key] = q
	qs.count++
	return true, false
}

// awaitHost reports whether the host has yet to answer any of them.
func (qs *questions) awaitHost() bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, q := range qs.open {
		if !q.answered {
			return true
		}
	}
	return false
}

func (qs *questions) noteAnswered(q *question) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q.answered = true
}

func (qs *questions) withdraw(key questionKey) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q := qs.open[key]; q != nil {
		q.withdraw()
		delete(qs.open, key)
	}
}

// withdrawAll ends the questions of a request that is over. A server without sessions would take their answers for another's.
func (qs *questions) withdrawAll(during int64) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for key, q := range qs.open {
		if key.during == during {
			q.withdraw()
			delete(qs.open, key)
		}
	}
}

func (qs *questions) finish(key questionKey, q *question) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.withdraw(); qs.open[key] == q {
		delete(qs.open, key)
	}
	qs.count--
}
