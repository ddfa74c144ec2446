package bridge

import (
	"context"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// maxHeld bounds the bytes that wait for the host to finish its handshake.
const maxHeld = 1 << 20

// host sends the host notifications and requests. Requests get ids of the bridge's own, so that an
// answer meant for a dead session can never be taken for one to the new session.
type host struct {
	out *output

	mu        sync.Mutex // guards the rest
	hello     *era.Hello // of a legacy host
	lastID    int64
	questions map[int64]*question
	left      bool

	// The bridge finishes the server's handshake before the host finishes its own. Until the host
	// has its answer and has said so, what the server sends is held.
	awaitsAnswer, awaitsInitialized bool
	held                            []jsonrpc.Value
	heldSize                        int
}

type question struct {
	answer chan *jsonrpc.Message
	stop   func() bool
}

func (h *host) Notify(notification *jsonrpc.Message) { h.send(notification, notification.Raw) }

// Ask passes on a request. The channel yields the response, or nil once ctx has ended.
func (h *host) Ask(ctx context.Context, request *jsonrpc.Message) <-chan *jsonrpc.Message {
	q := &question{answer: make(chan *jsonrpc.Message, 1), stop: func() bool { return false }}
	h.mu.Lock()
	h.lastID++
	id, left := h.lastID, h.left
	if h.questions == nil {
		h.questions = map[int64]*question{}
	}
	h.questions[id] = q
	h.mu.Unlock()
	if left {
		h.answered(jsonrpc.Number(id), hostLeft())
		return q.answer
	}
	h.send(request, request.Raw.Edited(request.SettingID(jsonrpc.Number(id))))

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.questions[id] == q {
		q.stop = context.AfterFunc(ctx, func() { h.withdraw(id) })
	}
	return q.answer
}

func (h *host) withdraw(id int64) {
	if q := h.claim(id); q != nil {
		params := jsonrpc.Value(`{"reason":"The server no longer waits for an answer."}`).With(jsonrpc.Number(id), "requestId")
		h.Notify(jsonrpc.NewNotification(jsonrpc.Cancelled, params))
		q.answer <- nil
	}
}

func (h *host) answered(id jsonrpc.Value, response *jsonrpc.Message) {
	if q := h.claim(id.OwnID()); q != nil {
		q.stop()
		q.answer <- response
	}
}

func (h *host) claim(id int64) *question {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer delete(h.questions, id)
	return h.questions[id]
}

// leave fails every question, since no answer can come any more and calls may be waiting on them.
func (h *host) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, q := range h.questions {
		q.stop()
		q.answer <- hostLeft()
	}
	h.left, h.questions = true, nil
}

func (h *host) hasLeft() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.left
}

func hostLeft() *jsonrpc.Message {
	return jsonrpc.NewError(CodeFailed, "mcp-tether: the host has gone", nil)
}

func (h *host) send(m *jsonrpc.Message, line jsonrpc.Value) {
	h.mu.Lock()
	// A server may wait for the answer to a ping before it answers initialize.
	hold := (h.awaitsAnswer || h.awaitsInitialized || h.held != nil) && m.Method != jsonrpc.Ping && h.heldSize < maxHeld
	if hold {
		h.held, h.heldSize = append(h.held, line.Edited()), h.heldSize+len(line)
	}
	h.mu.Unlock()
	if !hold {
		h.out.write(line)
	}
}

func (h *host) beginHandshake(hello *era.Hello) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hello, h.awaitsAnswer, h.awaitsInitialized = hello, true, true
}

func (h *host) answeredInitialize() { h.advance(&h.awaitsAnswer) }
func (h *host) saidInitialized()    { h.advance(&h.awaitsInitialized) }

func (h *host) advance(step *bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	awaited := *step
	if *step = false; !awaited || h.awaitsAnswer || h.awaitsInitialized {
		return
	}
	for len(h.held) > 0 { // what arrives meanwhile joins the queue, which keeps the order
		lines := h.held
		h.held = []jsonrpc.Value{}
		h.mu.Unlock()
		for _, line := range lines {
			h.out.write(line)
		}
		h.mu.Lock()
	}
	h.held, h.heldSize = nil, 0
}

// canElicit reports whether the host of this request can ask a person.
func (h *host) canElicit(request *jsonrpc.Message) bool {
	if era.RevisionOf(request) != "" {
		return era.HelloOf(request).CanElicit()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.hello != nil && h.hello.CanElicit()
}
