package bridge

import (
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// statusStep is how much a task's status message adds to its progress, which must rise.
const statusStep = 1.0 / 1024

// progress keeps the values of each call rising when a replay starts over, and takes them to
// whichever request of the host's awaits the call.
type progress struct {
	mu    sync.Mutex
	marks map[string]*mark // by the key of the token that the server knows
}

type mark struct {
	call           *call
	token          jsonrpc.Value // that the host knows; nil while none awaits the call
	highest        float64
	seen, replayed bool
}

func (c *call) progressToken() jsonrpc.Value { return c.request.Field("_meta").Get("progressToken") }

func (p *progress) track(c *call) {
	if token := c.progressToken(); token != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.marks[token.Key()] = &mark{call: c, token: token}
	}
}

func (p *progress) change(c *call, change func(*mark)) {
	if token := c.progressToken(); token != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if m := p.marks[token.Key()]; m != nil && m.call == c {
			change(m)
		}
	}
}

func (p *progress) forget(c *call) {
	p.change(c, func(*mark) { delete(p.marks, c.progressToken().Key()) })
}

func (p *progress) replaying(c *call) { p.change(c, func(m *mark) { m.replayed = true }) }

// redirect sends the call's progress under another token, or with nil nowhere.
func (p *progress) redirect(c *call, token jsonrpc.Value) {
	p.change(c, func(m *mark) { m.token = token })
}

// ofStatus returns a notification of progress that carries the words, or nil if no host wants it.
func (p *progress) ofStatus(c *call, words string) (notification *jsonrpc.Message) {
	p.change(c, func(m *mark) {
		if m.token != nil {
			m.highest, m.seen = m.highest+statusStep, true
			params := jsonrpc.Value(nil).With(m.token, "progressToken").With(jsonrpc.Encode(m.highest), "progress")
			notification = jsonrpc.NewNotification(jsonrpc.Progress, params.With(jsonrpc.Quote(words), "message"))
		}
	})
	return notification
}

// filter returns a server's notification of progress as the host is to get it, or nil.
func (p *progress) filter(notification *jsonrpc.Message) *jsonrpc.Message {
	value, _ := notification.Field("progress").Float()
	token := notification.Field("progressToken")
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.marks[token.Key()]
	switch {
	case m == nil:
		return notification
	case !m.seen || value > m.highest:
		m.highest, m.seen = value, true
	case m.replayed:
		return nil
	}
	if m.token == nil {
		return nil
	} else if m.token.Key() != token.Key() {
		return notification.Edited(jsonrpc.Edit{Part: token, With: m.token})
	}
	return notification
}
