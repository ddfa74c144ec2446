package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/sse"
)

// endpointTimeout ends the wait on a stream that is not HTTP+SSE, or that a proxy holds back.
const endpointTimeout = 5 * time.Second

// A Channel is the HTTP+SSE transport of 2024-11-05: one stream carries every answer, and requests
// are posted to the endpoint that the stream names. The session lives as long as the stream.
type Channel struct {
	stream   *Exchange
	endpoint *url.URL
	done     chan struct{}

	mu      sync.Mutex
	waiting map[int64]chan *jsonrpc.Message // nil is sent for an answer that was too large
}

// OpenChannel opens the stream and waits for its endpoint. If there is no channel, the closed
// exchange says why. Otherwise the caller must call Run, and ends the channel through ctx.
func (c *Client) OpenChannel(ctx context.Context) (*Channel, *Exchange) {
	x := c.Open(ctx, &Request{Method: http.MethodGet, Purpose: classify.Listening})
	if !x.IsEventStream() {
		x.Read(func(*jsonrpc.Message) {})
		x.Close()
		return nil, x
	}
	x.Streamed = true
	x.startReading()
	x.events = sse.NewReader(x, &x.scratch.message, "")
	endpoint, err := x.awaitEndpoint()
	if x.Err = err; err != nil {
		x.Close()
		return nil, x
	}
	return &Channel{stream: x, endpoint: endpoint, done: make(chan struct{}), waiting: map[int64]chan *jsonrpc.Message{}}, x
}

func (x *Exchange) awaitEndpoint() (*url.URL, error) {
	defer x.abortAfter(endpointTimeout, ErrNoEndpoint).Stop()
	for {
		event, err := x.events.Next()
		if err != nil {
			return nil, ErrNoEndpoint
		}
		if event.Type != "endpoint" {
			continue
		}
		endpoint, err := x.url.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil || !SameOrigin(endpoint, x.url) {
			return nil, errForeignEndpoint
		}
		return endpoint, nil
	}
}

// Run reads the stream to its end. Messages other than answers go to deliver.
func (ch *Channel) Run(deliver Deliver) {
	x := ch.stream
	defer close(ch.done)
	defer x.Close()
	defer x.noteEnd()
	x.deliver = deliver
	for {
		event, err := x.events.Next()
		if errors.Is(err, sse.ErrTooLarge) { // it fails alone: now if its id came first, else at its end
			ch.refuse(x.scratch.message.Bytes())
			event, err = x.skipLarge()
		}
		switch {
		case err != nil:
			if !errors.Is(err, io.EOF) {
				x.Err = err
			}
			return
		case event.Truncated:
			ch.refuse(event.Data)
		default:
			x.split(event, ch.route)
		}
	}
}

func (ch *Channel) route(m *jsonrpc.Message) {
	if !m.IsResponse() {
		ch.stream.Messages++
		ch.stream.deliver(m)
	} else if answer := ch.claim(m.ID.OwnID()); answer != nil {
		answer <- m.Clone()
	}
}

func (ch *Channel) refuse(ends []byte) {
	if id, isResponse := jsonrpc.Salvage(ends); isResponse {
		if answer := ch.claim(id.OwnID()); answer != nil {
			answer <- nil
		}
	}
}

func (ch *Channel) claim(id int64) chan<- *jsonrpc.Message {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	defer delete(ch.waiting, id)
	return ch.waiting[id]
}

// Wait returns the facts of the stream, once Run has ended.
func (ch *Channel) Wait() *Exchange {
	<-ch.done
	facts := *ch.stream
	return &facts
}

// Do is Client.Do for this transport.
func (ch *Channel) Do(ctx context.Context, request *Request, deliver Deliver) *Exchange {
	client := ch.stream.client
	select {
	case <-ch.done:
		return client.Failure(errStreamClosed)
	default:
	}
	answer := make(chan *jsonrpc.Message, 1)
	if request.ID != 0 {
		ch.mu.Lock()
		ch.waiting[request.ID] = answer
		ch.mu.Unlock()
		defer ch.claim(request.ID)
	}
	post := *request
	post.url = ch.endpoint
	ctx, abort := context.WithCancelCause(ctx)
	if interrupt := request.Interrupt; interrupt != nil { // it outlasts the POST
		defer context.AfterFunc(interrupt, func() { abort(context.Cause(interrupt)) })()
	}
	posted := make(chan *Exchange, 1)
	go func() { posted <- client.Do(ctx, &post, deliver) }()

	// A server may hold the POST open until the tool is done, so neither side is waited for first.
	var x *Exchange
	for {
		select {
		case x = <-posted:
			if !x.Answered && x.succeeded() {
				x.drain()
				x.Text, x.Err = "", nil
				continue
			}
			x.abort = abort
			return x.settle(answer)
		case m := <-answer:
			answer <- m
		case <-ch.done:
		case <-ctx.Done():
		}
		why := cmp.Or(context.Cause(ctx), errStreamClosed)
		if x == nil {
			timer := time.AfterFunc(drainFor, func() { abort(errStreamClosed) })
			x = <-posted
			timer.Stop()
		}
		if x.abort = abort; x.succeeded() && !x.Answered {
			x.Text, x.Err = "", why
		}
		return x.settle(answer)
	}
}

// settle lets an answer on the stream overrule whatever the POST met.
func (x *Exchange) settle(answer <-chan *jsonrpc.Message) *Exchange {
	select {
	case m := <-answer:
		if x.Sent, x.Status, x.Err = true, http.StatusAccepted, sse.ErrTooLarge; m != nil {
			x.Answered, x.Err = false, nil
			x.take(m)
		}
	default:
	}
	return x
}
