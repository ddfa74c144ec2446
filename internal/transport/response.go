package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/sse"
)

const (
	eventStream = "text/event-stream"

	// An error's body is read only to explain it, so it gets little room and time.
	errorBodyLimit   = 1 << 20
	errorBodyTimeout = 2 * time.Second
	textLimit        = 2 << 10

	// skipTimeout gives up a stream whose oversized event does not end: every answer is stuck behind it.
	skipTimeout = 5 * time.Second
)

// IsEventStream reports whether the response is a success that calls itself an event stream.
func (x *Exchange) IsEventStream() bool {
	contentType := x.Header.Get("Content-Type")
	return x.succeeded() && strings.EqualFold(contentType[:min(len(contentType), len(eventStream))], eventStream)
}

func (x *Exchange) succeeded() bool { return x.Status/100 == 2 }

// Read reads the response until the awaited answer or its end.
func (x *Exchange) Read(deliver Deliver) {
	defer x.noteEnd()
	if x.body == nil {
		return
	}
	x.deliver = deliver
	if x.succeeded() && x.awaited == 0 && x.Purpose == classify.Posting {
		x.Answered = true // a notification is accepted by the status alone
		return
	}
	x.startReading()
	x.Streamed = x.IsEventStream()
	if !x.succeeded() || x.Purpose != classify.Posting && !x.Streamed {
		x.scratch.message.Limit = min(x.scratch.message.Limit, errorBodyLimit)
		defer x.abortAfter(errorBodyTimeout, context.Canceled).Stop()
	}
	first, err := x.Next()
	x.peeked = first
	// Content types lie, so the first byte decides how the body is read.
	start := trimStart(first)
	isJSON := len(start) > 0 && (start[0] == '{' || start[0] == '[')
	isEvents := !isJSON && (x.Streamed || looksLikeEvents(start))
	switch {
	case err != nil:
	case isEvents:
		err = x.readEvents()
	default:
		err = x.readWhole()
	}
	switch {
	case x.Answered, errors.Is(err, io.EOF):
	case x.succeeded():
		x.Err = err
	default:
		x.Partial = !x.RPCError && (isJSON || isEvents || len(start) == 0)
	}
}

func (x *Exchange) startReading() {
	x.scratch, x.lastByte = scratches.Get().(*scratch), x.began
	x.scratch.chunks.Reset(x.body)
	x.scratch.message.Limit = x.client.options.MaxMessageSize
}

func (x *Exchange) noteEnd() {
	now := time.Now()
	x.Age, x.Silence = now.Sub(x.began), now.Sub(x.lastByte)
	if x.events != nil && x.succeeded() { // an error's body is no part of the stream
		x.LastEventID, x.Retry = x.events.LastID, x.events.Retry
	}
	x.EventID = x.LastEventID != "" && !strings.ContainsFunc(x.LastEventID, func(r rune) bool { return r < ' ' || r == 0x7f })
	if !x.EventID {
		x.LastEventID = ""
	}
}

// Next returns the next piece of the body.
func (x *Exchange) Next() (piece []byte, err error) {
	if piece, x.peeked = x.peeked, nil; piece != nil {
		return piece, nil
	}
	if limit := x.client.options.BodyTimeout; limit > 0 {
		defer x.abortAfter(limit, errBodyTimeout).Stop()
	}
	if piece, err = x.scratch.chunks.Next(); err != nil {
		x.ended = true
		return nil, x.cause(err)
	}
	x.Heard, x.lastByte = true, time.Now()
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

func (x *Exchange) readWhole() (err error) {
	message := &x.scratch.message
	for err == nil {
		var piece []byte
		piece, err = x.Next()
		if message.Append(piece); message.Overflowed() {
			err = sse.ErrTooLarge
		}
	}
	body := trimStart(message.Bytes())
	if !message.Overflowed() {
		x.split(sse.Event{Data: body}, x.take)
	}
	if !x.Answered && !x.RPCError {
		x.Text = string(bytes.TrimSpace(body[:min(len(body), textLimit)]))
	}
	return err
}

func (x *Exchange) readEvents() error {
	x.events = sse.NewReader(x, &x.scratch.message, x.LastEventID)
	for !x.Answered {
		event, err := x.events.Next()
		if errors.Is(err, sse.ErrTooLarge) && mayBeNotification(x.scratch.message.Bytes()) { // it fails alone
			if event, err = x.skipLarge(); err == nil && !mayBeNotification(event.Data) {
				err = sse.ErrTooLarge
			}
		}
		if err != nil {
			// An answer that lacks only the closing blank line is still an answer.
			if last, invalid := jsonrpc.Parse(x.events.Unfinished()); invalid == nil && last.IsResponse() {
				x.take(last)
			}
			return err
		}
		x.split(event, x.take)
	}
	return nil
}

// skipLarge reads to the end of an event that has passed the limit, and returns its two ends.
func (x *Exchange) skipLarge() (sse.Event, error) {
	defer x.abortAfter(skipTimeout, sse.ErrTooLarge).Stop()
	return x.events.Next()
}

func mayBeNotification(ends []byte) bool {
	id, isResponse := jsonrpc.Salvage(ends)
	return id == nil && !isResponse && bytes.HasPrefix(ends, []byte{'{'})
}

// split passes on the JSON-RPC in an event, and skips priming events and foreign heartbeats.
func (x *Exchange) split(event sse.Event, each Deliver) {
	if len(event.Data) == 0 || event.Truncated {
		return
	}
	jsonrpc.Split(event.Data, func(m *jsonrpc.Message, err error) {
		if err == nil {
			each(m)
		}
	})
}

func (x *Exchange) take(m *jsonrpc.Message) {
	switch {
	case !m.IsResponse():
		x.Messages++
		x.deliver(m)
	case x.Answered:
	case x.awaited != 0 && m.ID.OwnID() == x.awaited:
		x.Answer, x.Answered = m, true
		x.noteError(m)
	case !m.ID.IsNumber():
		x.noteError(m)
	}
}

func (x *Exchange) noteError(m *jsonrpc.Message) {
	x.RPCError, x.Rejection, x.Code, x.Text = m.Error != nil, nil, 0, ""
	if x.RPCError {
		text := m.Error.Get("message").Text() + m.Error.Text() // some servers send a bare string
		x.Rejection, x.Code, x.Text = m.Clone(), m.Code(), text[:min(len(text), textLimit)]
	}
}
