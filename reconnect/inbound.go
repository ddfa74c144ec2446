package reconnect

import (
	"context"
	"slices"
	"sync"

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

// A question is a request of the server's that the host has not answered yet.
type question struct {
	during   *Call
	withdraw context.CancelFunc
}

// question passes a server's request to the host, and the answer back to the session that asked.
func (l *Link) question(s *session, during *Call, request *Message) {
	id := slices.Clone(request.ID)
	ctx, withdraw := context.WithCancel(s.ctx)
	asked := &question{during, withdraw}
	// A resumed stream may repeat a question. Without sessions, though, every call has ids of its own.
	earlier, open := s.questions.LoadOrStore(id.Key(), asked)
	if redelivered := open && (s.keepsState() || earlier.(*question).during == during); redelivered || s.isGone() {
		withdraw()
		return
	}
	answered := l.host.Ask(ctx, request)
	started := l.spawn(func() {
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

// progress keeps the values of each call rising, as the specification demands, when a replay starts over.
type progress struct {
	mu    sync.Mutex
	marks map[string]*mark // by the key of the progress token
}

type mark struct {
	highest        float64
	seen, replayed bool
}

func progressToken(c *Call) string {
	if c.record == nil {
		return ""
	}
	return c.message.Field("_meta").Get("progressToken").Key()
}

// track follows a call until the returned function is called.
func (p *progress) track(c *Call) (done func()) {
	token := progressToken(c)
	if token == "" {
		return func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.marks == nil {
		p.marks = map[string]*mark{}
	}
	own := &mark{}
	p.marks[token] = own
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.marks[token] == own {
			delete(p.marks, token)
		}
	}
}

func (p *progress) replaying(c *Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.marks[progressToken(c)]; m != nil {
		m.replayed = true
	}
}

func (p *progress) repeats(notification *Message) bool {
	value, _ := notification.Field("progress").Float()
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.marks[notification.Field("progressToken").Key()]
	if m == nil {
		return false
	}
	if m.seen && value <= m.highest {
		return m.replayed
	}
	m.highest, m.seen = value, true
	return false
}
