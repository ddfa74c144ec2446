package transport

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/sse"
)

// skipTimeout gives up a stream whose oversized event does not end: every answer is stuck behind it.
const skipTimeout = 5 * time.Second

func (r *response) readEvents() (err error) {
	r.events = sse.NewReader(r, &r.scratch.message, r.LastEventID)
	for !r.Answered && err == nil {
		var event sse.Event
		lastID := r.events.LastID
		switch event, err = r.events.Next(); {
		case errors.Is(err, sse.ErrTooLarge):
			err = r.skipLarge()
		case err == nil && r.events.LastID == lastID && isHeartbeat(event): // no sign that an answer will come
			err = r.takeEvent(event)
		case err == nil:
			r.Events++
			r.awaitEvent(0) // a host that is slow to read is not the server's silence
			err = r.takeEvent(event)
			r.awaitEvent(r.request.NextEventWithin)
		default: // an answer that lacks only the closing blank line is still an answer
			if last, invalid := jsonrpc.Parse(r.events.Unfinished()); invalid == nil && last.IsResponse() {
				r.take(last)
			}
		}
	}
	return err
}

func isHeartbeat(event sse.Event) bool {
	return len(event.Data) > 0 && event.Type != "endpoint" && !jsonrpc.Value(event.Data).Mentions("jsonrpc")
}

// takeEvent passes on the JSON-RPC in an event, and skips priming events and foreign heartbeats.
func (r *response) takeEvent(event sse.Event) (err error) {
	if event.Type == "endpoint" {
		return r.takeEndpoint(strings.TrimSpace(string(event.Data)))
	}
	jsonrpc.Split(event.Data, func(m *jsonrpc.Message, invalid error) {
		if invalid == nil {
			r.take(m)
		} else if len(event.Data) > 0 {
			err = r.fail(event.Data, true, errUnparsable)
		}
	})
	if err == nil && r.RPCError && !r.Answered && r.ID != 0 { // an error without an id is all that will come
		return io.EOF
	}
	return err
}

func (r *response) takeEndpoint(address string) error {
	if r.request.Endpoint == nil {
		if r.request.Method == http.MethodPost && !r.InSession {
			return ErrOldTransport
		}
		return nil
	}
	endpoint, err := r.URL.Parse(address)
	if err != nil || !SameOrigin(endpoint, r.URL) {
		return errForeignEndpoint
	}
	r.request.Endpoint(endpoint)
	return nil
}

// skipLarge lets an event over the limit fail alone: now if its id came first, else at its end.
func (r *response) skipLarge() error {
	if err := r.fail(r.scratch.message.Bytes(), false, sse.ErrTooLarge); err != nil {
		return err
	}
	defer r.abortAfter(skipTimeout, sse.ErrTooLarge).Stop()
	event, err := r.events.Next()
	if err != nil {
		return err
	}
	return r.fail(event.Data, true, sse.ErrTooLarge)
}

// fail ends the call that an unusable message belongs to. It returns why if that is this exchange's own.
func (r *response) fail(message []byte, ended bool, why error) error {
	id, isResponse := jsonrpc.Salvage(message, ended)
	switch {
	case r.ID == 0 && r.request.Mailbox != nil:
		if isResponse {
			r.request.Mailbox.fail(id.OwnID(), why)
		}
	case isResponse && (id == nil || id.OwnID() == r.ID):
		return why
	case errors.Is(why, sse.ErrTooLarge) && (id != nil || !bytes.HasPrefix(message, []byte{'{'})): // it is no notification
		return why
	}
	return nil
}

func isUnusable(err error) bool {
	return errors.Is(err, sse.ErrTooLarge) || errors.Is(err, errUnparsable)
}
