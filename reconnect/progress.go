package reconnect

import (
	"sync"
)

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
