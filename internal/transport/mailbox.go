package transport

import (
	"net/http"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/buffer"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A Mailbox carries answers from a session's own stream to the requests that await them.
// The zero value is ready, and safe for concurrent use.
type Mailbox struct {
	mu      sync.Mutex
	waiting map[int64]chan Letter
}

// A Letter is an answer, or why it is unusable.
type Letter struct {
	answer *jsonrpc.Message
	memory *buffer.Buffer
	err    error
}

// Expect is called before the request is sent, since its answer can overtake the response.
// The caller ends with Forget.
func (b *Mailbox) Expect(id int64) <-chan Letter {
	slot := make(chan Letter, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = map[int64]chan Letter{}
	}
	b.waiting[id] = slot
	return slot
}

// Forget stops waiting, and frees a letter that was not taken.
func (b *Mailbox) Forget(id int64, slot <-chan Letter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.waiting, id)
	select {
	case letter := <-slot:
		if letter.memory != nil {
			letter.memory.Reset()
		}
	default:
	}
}

// put takes over the memory of a large answer, which a copy would double.
func (b *Mailbox) put(id int64, answer *jsonrpc.Message, from *buffer.Buffer) {
	b.deliver(id, func() Letter {
		if from.IsLarge() && jsonrpc.Value(from.Bytes()).IsObject() { // no other message of a batch is in it
			return Letter{answer: answer, memory: from.Take()}
		}
		return Letter{answer: answer.Clone()}
	})
}

func (b *Mailbox) fail(id int64, why error) { b.deliver(id, func() Letter { return Letter{err: why} }) }

func (b *Mailbox) deliver(id int64, letter func() Letter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slot := b.waiting[id]; slot != nil {
		delete(b.waiting, id)
		slot <- letter()
	}
}

// Receive lets a letter overrule whatever the request's own response was.
func (x *Exchange) Receive(letter Letter) {
	x.Sent, x.Status, x.Answered, x.Text = true, http.StatusAccepted, false, ""
	if x.Err, x.Unusable, x.memory = letter.err, letter.err != nil, letter.memory; letter.answer != nil {
		x.setAnswer(letter.answer)
	}
}
