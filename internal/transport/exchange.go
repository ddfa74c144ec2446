package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/buffer"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/sse"
)

// drainFor is how long a stream may stay open after its answer before its connection is given up.
const drainFor = 250 * time.Millisecond

// Deliver receives a message that is valid only during the call.
type Deliver func(*jsonrpc.Message)

// An Exchange is one request and what came of it.
type Exchange struct {
	classify.Attempt
	// Answer is the result or error for the request's id. It is valid until Close.
	Answer *jsonrpc.Message
	// Rejection is a copy of the JSON-RPC error in the response, whether or not it had the id.
	Rejection *jsonrpc.Message
	// Err is what broke. It is nil if the response ended properly, with or without an answer.
	Err error

	Header      http.Header
	SentHeader  http.Header
	LastEventID string
	Retry       time.Duration // the stream's wish for the time before a reconnection
	Messages    int           // delivered, apart from the answer
	Heard       bool          // the body had at least one byte
	Age         time.Duration // from the request to the end of reading
	Silence     time.Duration // from the last byte to the end of reading

	client   *Client
	url      *url.URL
	awaited  int64
	ctx      context.Context
	abort    context.CancelCauseFunc
	release  func() bool // from the request's Interrupt
	conn     *conn
	body     io.ReadCloser
	scratch  *scratch
	events   *sse.Reader
	deliver  Deliver
	peeked   []byte
	ended    bool
	began    time.Time
	lastByte time.Time
}

type scratch struct {
	chunks  buffer.Chunks
	message buffer.Buffer
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Close reads briefly on, so that the connection can be used again, and frees the answer.
// The facts stay readable. A second call does nothing.
func (x *Exchange) Close() {
	x.Answer = nil
	x.drain()
	if x.abort != nil {
		x.abort(context.Canceled)
	}
	if x.release != nil {
		x.release()
	}
}

// Detach closes the exchange and returns its facts with a copy of the answer.
// It does not wait for a stream that stays open after its answer.
func (x *Exchange) Detach() *Exchange {
	facts := *x
	facts.abort, facts.body, facts.conn, facts.scratch, facts.events = nil, nil, nil, nil, nil
	if x.Answer != nil {
		facts.Answer = x.Answer.Clone()
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		x.Close()
	}()
	select {
	case <-closed:
	case <-time.After(drainFor / 10):
	}
	return &facts
}

func (x *Exchange) abortAfter(limit time.Duration, cause error) *time.Timer {
	abort := x.abort
	return time.AfterFunc(limit, func() { abort(cause) })
}

// cause says why the exchange was broken off, where HTTP/2 says only that it was.
func (x *Exchange) cause(err error) error {
	if x.ctx.Err() != nil && errors.Is(err, x.ctx.Err()) {
		return context.Cause(x.ctx)
	}
	return err
}

func (x *Exchange) drain() {
	if x.body != nil {
		if !x.ended && x.Err == nil {
			timer := x.abortAfter(drainFor, context.Canceled)
			x.readRest()
			timer.Stop()
		}
		_ = x.body.Close()
	}
	if x.conn != nil {
		x.client.pool.put(x.conn)
	}
	if x.scratch != nil {
		x.scratch.chunks.Reset(nil)
		x.scratch.message.Reset()
		scratches.Put(x.scratch)
	}
	x.body, x.conn, x.scratch, x.events, x.ended = nil, nil, nil, nil, false
}

func (x *Exchange) readRest() {
	if x.events == nil {
		_, _ = io.CopyN(io.Discard, x.body, errorBodyLimit)
		return
	}
	for {
		event, err := x.events.Next()
		if err != nil {
			return
		}
		x.split(event, func(m *jsonrpc.Message) {
			if !m.IsResponse() {
				x.deliver(m)
			}
		})
	}
}

// RetryAfter returns how long the response asked the client to stay away.
func (x *Exchange) RetryAfter() time.Duration { return RetryAfter(x.Header) }

// RetryAfter reads the header of that name, which gives seconds or a date.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}
