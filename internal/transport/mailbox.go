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
	waiting map[int64]chan Reply
}

// A Reply is an answer, or why it is unusable.
type Reply struct {
	answer *jsonrpc.Message
	memory *buffer.Buffer
	err    error
}

// Expect is called before the request is sent, since its answer can overtake the response.
// The caller ends with Forget.
func (b *Mailbox) Expect(id int64) <-chan Reply {
	slot := make(chan Reply, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = map[int64]chan Reply{}
	}
	b.waiting[id] = slot
	return slot
}

// Forget stops waiting, and frees a reply that was not taken.
func (b *Mailbox) Forget(id int64, slot <-chan Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.waiting, id)
	select {
	case reply := <-slot:
		if reply.memory != nil {
			reply.memory.Reset()
		}
	default:
	}
}

// put takes over the memory of a large answer, which a copy would double.
func (b *Mailbox) put(id int64, answer *jsonrpc.Message, from *buffer.Buffer) {
	b.deliver(id, func() Reply {
		if from.IsLarge() && jsonrpc.Value(from.Bytes()).IsObject() { // no other message of a batch is in it
			return Reply{answer: answer, memory: from.Take()}
		}
		return Reply{answer: answer.Clone()}
	})
}

func (b *Mailbox) fail(id int64, why error) { b.deliver(id, func() Reply { return Reply{err: why} }) }

func (b *Mailbox) deliver(id int64, reply func() Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slot := b.waiting[id]; slot != nil {
		delete(b.waiting, id)
		slot <- reply()
	}
}

// Receive lets a reply overrule whatever the request's own response was.
func (x *Exchange) Receive(reply Reply) {
	x.Sent, x.Status, x.Answered, x.Pending, x.Text = true, http.StatusAccepted, false, false, ""
	if x.Err, x.Unusable, x.memory = reply.err, reply.err != nil, reply.memory; reply.answer != nil {
		x.setAnswer(reply.answer)
	}
}
