package reconnect

import (
	"context"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// inbound takes a request or a notification from the server. It came with the call c, if any.
func (l *Link) inbound(s *session, c *Call, m *Message) {
	if m.Method == jsonrpc.ToolsChanged {
		l.catalog.Doubt()
	}
	switch {
	case m.IsRequest():
		if !s.hello.IsModern() { // a modern host takes no requests
			l.question(s, c, m)
		}
	case m.Method == jsonrpc.Cancelled:
		if asked, open := s.questions.Load(m.Field("requestId").Key()); open {
			asked.(*question).withdraw()
		}
	case m.Method == jsonrpc.Progress && l.progress.repeats(m):
	case s.isModern() && c != nil && c.stream != nil:
		l.relayFromStream(c, m)
	default:
		l.host.Notify(m)
	}
}

// maxQuestions bounds a session's requests whose answers have not reached the server yet.
const maxQuestions = 1024

// A question is a request of the server's that the host has not answered yet.
type question struct {
	during   *Call
	withdraw context.CancelFunc
}

// question passes a server's request to the host, and the answer back to the session that asked.
func (l *Link) question(s *session, during *Call, request *Message) {
	if s.asking.Load() >= maxQuestions {
		s.flooded.Do(func() { l.log.Warn().Msg("requests from the server are dropped: too many are waiting for an answer") })
		return
	}
	id := slices.Clone(request.ID)
	ctx, withdraw := context.WithCancel(s.ctx)
	asked := &question{during, withdraw}
	// A resumed stream may repeat a question. Without sessions, though, every call has ids of its own.
	earlier, open := s.questions.LoadOrStore(id.Key(), asked)
	if redelivered := open && (s.keepsState() || earlier.(*question).during == during); redelivered || s.isGone() {
		withdraw()
		return
	}
	s.asking.Add(1)
	answered := l.host.Ask(ctx, request)
	started := l.spawn(func() {
		defer s.asking.Add(-1)
		answer := <-answered
		s.questions.CompareAndDelete(id.Key(), asked)
		withdraw()
		if answer == nil {
			return
		}
		if err := l.send(s.ctx, &Call{message: answer.WithID(id), pinned: s}).err(); err != nil && !s.isGone() {
			l.log.Warn().Msgf("the host's answer to a request of the server was not delivered: %s", err)
		}
	})
	if !started {
		withdraw()
	}
}
