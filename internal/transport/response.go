package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/buffer"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/sse"
)

const (
	eventStream = "text/event-stream"

	// An error's body is read only to explain it, so it gets little room and time.
	errorBodyLimit   = 1 << 20
	errorBodyTimeout = 2 * time.Second
	// drainFor is how long a stream may stay open after its answer before its connection is given up.
	drainFor = 250 * time.Millisecond
)

// A response is an exchange while it holds a connection.
type response struct {
	Exchange
	request *Request
	ctx     context.Context
	abort   context.CancelCauseFunc
	release func() bool  // from the request's Interrupt
	quiet   *time.Timer  // ends the wait for an event
	heard   atomic.Int64 // counts the messages, for other goroutines

	conn     *conn
	body     io.ReadCloser
	scratch  *scratch
	events   *sse.Reader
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

// read reads the response until the awaited answer or its end.
func (r *response) read() {
	defer r.noteEnd()
	if r.body == nil {
		return
	}
	var body io.Reader = r.body
	if r.request.Opened != nil {
		body = r.request.Opened(&r.Exchange, body)
	}
	posted := r.request.Method != http.MethodGet
	if r.succeeded() && posted && r.ID == 0 {
		r.Answered = true // a notification is accepted by the status alone
		return
	}
	r.scratch, r.lastByte, r.Streamed = scratches.Get().(*scratch), r.began, r.IsEventStream()
	r.scratch.chunks.Reset(body)
	r.scratch.message.Limit = r.client.options.MaxMessageSize
	if !r.succeeded() || !posted && !r.Streamed {
		r.scratch.message.Limit = min(r.scratch.message.Limit, errorBodyLimit)
		defer r.abortAfter(errorBodyTimeout, context.Canceled).Stop()
	}
	first, err := r.Next()
	r.peeked = first
	// Content types lie, so the first byte decides how the body is read.
	start := trimStart(first)
	isJSON := len(start) > 0 && (start[0] == '{' || start[0] == '[')
	isEvents := !isJSON && (r.Streamed || looksLikeEvents(start))
	switch r.Page = bytes.HasPrefix(start, []byte{'<'}); {
	case err != nil:
	case isEvents:
		err = r.readEvents()
	default:
		err = r.readWhole()
	}
	switch {
	case r.Answered, errors.Is(err, io.EOF):
	case r.succeeded():
		r.Err = err
	default:
		r.Partial = !r.RPCError && (isJSON || isEvents || len(start) == 0)
	}
}

func (r *response) noteEnd() {
	r.awaitEvent(0)
	now := time.Now()
	r.Age, r.Silence = now.Sub(r.began), now.Sub(r.lastByte)
	r.Silent, r.Unusable = errors.Is(r.Err, errSilent), isUnusable(r.Err)
	if r.events != nil && r.succeeded() { // an error's body is no part of the stream
		if r.events.LastID != r.LastEventID {
			r.Events = max(r.Events, 1) // perhaps one with nothing but an id
		}
		r.LastEventID, r.Retry = r.events.LastID, r.events.Retry
	}
	r.EventID = r.LastEventID != "" && !strings.ContainsFunc(r.LastEventID, func(r rune) bool { return r < ' ' || r == 0x7f })
	if !r.EventID {
		r.LastEventID = ""
	}
}

// Next returns the next piece of the body.
func (r *response) Next() (piece []byte, err error) {
	if piece, r.peeked = r.peeked, nil; piece != nil {
		return piece, nil
	}
	if limit := r.client.options.BodyTimeout; limit > 0 {
		defer r.abortAfter(limit, errBodyTimeout).Stop()
	}
	if r.quiet != nil && len(r.scratch.message.Bytes()) > 0 { // a large event is on its way
		r.awaitEvent(r.request.NextEventWithin)
	}
	if piece, err = r.scratch.chunks.Next(); err != nil {
		r.ended = true
		return nil, r.cause(err)
	}
	r.lastByte = time.Now()
	return piece, nil
}

func trimStart(body []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
}

func looksLikeEvents(start []byte) bool {
	field, _, colon := bytes.Cut(start, []byte{':'})
	switch string(field) {
	case "", "data", "event", "id", "retry":
		return colon
	}
	return false
}

func (r *response) readWhole() (err error) {
	message := &r.scratch.message
	for err == nil {
		var piece []byte
		piece, err = r.Next()
		if message.Append(piece); message.Overflowed() {
			err = sse.ErrTooLarge
		}
	}
	if !message.Overflowed() {
		jsonrpc.Split(trimStart(message.Bytes()), func(m *jsonrpc.Message, invalid error) {
			if invalid == nil {
				r.take(m)
			}
		})
	}
	if !r.Answered && !r.RPCError {
		body := trimStart(message.Bytes()) // empty if a mailbox has taken it
		r.Text = string(bytes.TrimSpace(body[:min(len(body), textLimit)]))
	}
	return err
}

func (r *response) take(m *jsonrpc.Message) {
	switch id := m.ID.OwnID(); {
	case !m.IsResponse():
		r.heard.Add(1)
		if r.Messages++; r.request.Deliver != nil {
			r.request.Deliver(m, r)
		}
	case r.Answered:
	case r.ID != 0 && id == r.ID:
		r.setAnswer(m)
	case id != 0 && r.request.Mailbox != nil:
		r.request.Mailbox.put(id, m, &r.scratch.message)
	case !m.ID.IsNumber() && r.request.Mailbox == nil:
		r.noteError(m)
	}
}

func (r *response) abortAfter(limit time.Duration, cause error) *time.Timer {
	return time.AfterFunc(limit, func() { r.abort(cause) })
}

func (r *response) LimitSilence(limit time.Duration, cause error) {
	heard := r.heard.Load()
	time.AfterFunc(limit, func() {
		if r.heard.Load() == heard {
			r.abort(cause)
		} else {
			r.LimitSilence(limit, cause)
		}
	})
}

// awaitEvent limits the wait for the next event. With 0 there is no limit.
func (r *response) awaitEvent(limit time.Duration) {
	if r.quiet != nil {
		r.quiet.Stop()
	}
	if r.quiet = nil; limit > 0 {
		r.quiet = r.abortAfter(limit, errSilent)
	}
}

// cause says why the exchange was broken off, where HTTP/2 says only that it was.
func (r *response) cause(err error) error {
	if r.ctx.Err() != nil && errors.Is(err, r.ctx.Err()) {
		return context.Cause(r.ctx)
	}
	return err
}

func (r *response) close() {
	r.drain()
	if r.abort(context.Canceled); r.release != nil {
		r.release()
	}
}

func (r *response) drain() {
	if r.body != nil {
		if !r.ended && r.Err == nil {
			timer := r.abortAfter(drainFor, context.Canceled)
			r.readRest()
			timer.Stop()
		}
		_ = r.body.Close()
	}
	if r.conn != nil {
		r.client.pool.put(r.conn, r.request.KeepSpare)
	}
	if r.scratch != nil {
		r.scratch.chunks.Reset(nil)
		r.scratch.message.Reset()
		scratches.Put(r.scratch)
	}
	r.body, r.conn, r.scratch, r.events, r.ended = nil, nil, nil, nil, false
}

// readRest passes on what follows the answer, and leaves the facts as they are.
func (r *response) readRest() {
	if r.events == nil {
		_, _ = io.CopyN(io.Discard, r.body, errorBodyLimit)
		return
	}
	for {
		event, err := r.events.Next()
		if err != nil {
			return
		}
		jsonrpc.Split(event.Data, func(m *jsonrpc.Message, invalid error) {
			if invalid == nil && !m.IsResponse() && r.request.Deliver != nil {
				r.request.Deliver(m, r)
			}
		})
	}
}
