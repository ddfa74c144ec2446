package session

import (
	"context"
	"slices"
	"sync"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// maxQuestions bounds a session's requests whose answers have not reached the server yet.
const maxQuestions = 1024

// questions are the server's requests that the host has not answered yet.
type questions struct {
	mu      sync.Mutex
	open    map[questionKey]context.CancelFunc
	count   int // also those whose answers are on their way
	flooded bool
}

// A questionKey names a request of the server's. Without sessions, every call has ids of its own.
type questionKey struct {
	during int64
	id     string
}

// inbound takes a request or a notification from the server. It came with the request during, if any.
func (b *base) inbound(during int64, m *jsonrpc.Message) {
	if (*b.header.Load())[transport.SessionHeader] != nil || b.terms.Protocol == classify.OldSSE {
		during = 0
	}
	switch {
	case m.IsRequest():
		if !b.terms.Hello.IsModern() { // a modern host takes no requests
			b.ask(questionKey{during, m.ID.Key()}, m)
		}
	case m.Method == jsonrpc.Cancelled:
		b.questions.withdraw(questionKey{during, m.Field("requestId").Key()})
	default:
		b.dialer.Owner.Notify(m)
	}
}

// ask passes a server's request to the host, and the answer back.
func (b *base) ask(key questionKey, request *jsonrpc.Message) {
	ctx, withdraw := context.WithCancel(b.ctx)
	log := b.dialer.Log
	if added, firstDropped := b.questions.add(key, withdraw); !added || ctx.Err() != nil {
		if withdraw(); firstDropped {
			log.Warn().Msg("requests from the server are dropped: too many are waiting for an answer")
		}
		return
	}
	id, task := slices.Clone(request.ID), slices.Clone(era.RelatedTask(request))
	answered := b.dialer.Owner.Ask(ctx, request)
	started := b.dialer.Owner.Go(func() {
		defer b.questions.finish()
		answer := <-answered
		if answer == nil { // it has been withdrawn
			return
		}
		b.questions.withdraw(key)
		if x := b.post(era.RelatingTo(answer, task).WithID(id)); !x.Answered && b.ctx.Err() == nil {
			log.Warn().Msgf("the host's answer to a request of the server was not delivered: %s", x.Problem().Seen)
		}
	})
	if !started {
		withdraw()
	}
}

// add refuses a question that a resumed stream has repeated, and one too many.
func (q *questions) add(key questionKey, withdraw context.CancelFunc) (added, firstDropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.open[key] != nil:
		return false, false
	case q.count == maxQuestions:
		firstDropped, q.flooded = !q.flooded, true
		return false, firstDropped
	case q.open == nil:
		q.open = map[questionKey]context.CancelFunc{}
	}
	q.open[key] = withdraw
	q.count++
	return true, false
}

func (q *questions) withdraw(key questionKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if withdraw := q.open[key]; withdraw != nil {
		withdraw()
		delete(q.open, key)
	}
}

func (q *questions) finish() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.count--
}
