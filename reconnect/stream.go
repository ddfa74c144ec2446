package reconnect

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

var errReopen = errors.New("the stream is reopened by choice")

// A stream carries what the server sends of its own accord, and is reopened for ever: the GET stream,
// or a subscriptions/listen of the host's or of the bridge's own.
type stream struct {
	hostID   jsonrpc.Value // of a modern host's request
	workedOn *session
	changed  <-chan struct{} // of the subscriptions that the bridge's own request names
	acks     atomic.Int64
}

// worked reports whether the stream has been open in this session, or with nil in any.
func (s *stream) worked(in *session) bool {
	return s.workedOn != nil && (in == nil || s.workedOn == in || in.isModern())
}

func (s *stream) purpose(in *session) classify.Purpose {
	if s.worked(in) {
		return classify.Relistening
	}
	return classify.Listening
}

// openStream makes one attempt at the stream, in whatever form the session has it.
func (l *Link) openStream(ctx context.Context, c *Call, s *session) *transport.Exchange {
	if s.channel != nil {
		x := s.channel.Wait()
		x.Messages, x.LastEventID, c.lastEventID = 0, "", "" // every handshake brings messages, which says nothing of the stream
		return x
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer context.AfterFunc(s.ctx, func() { abort(errReopen) })()

	if c.sentOn != s || s.isModern() {
		c.sentOn, c.lastEventID = s, ""
	}
	if c.stream.hostID == nil {
		c.httpMethod, c.message = http.MethodGet, nil
		if s.isModern() {
			return l.listenForLegacyHost(ctx, abort, c, s)
		}
	}
	return l.readStream(ctx, c, s)
}

func (l *Link) readStream(ctx context.Context, c *Call, s *session) *transport.Exchange {
	x := l.exchange(ctx, c, s).Detach()
	if x.Streamed && !x.RPCError {
		c.stream.workedOn = s
	}
	switch {
	case s.isModern():
		// A result says that the server is closing the stream in good order, as before a restart.
		if x.Answered && (!x.RPCError || c.stream.worked(s) && x.Status < 400) {
			x.Answered, x.Answer = false, nil
		}
		x.Messages = max(0, x.Messages-1) // the acknowledgement is no sign that the stream lasts
	case x.Streamed && !x.TooLarge():
		c.lastEventID = x.LastEventID
	case x.Status != 0 && x.Status != http.StatusUnauthorized:
		c.lastEventID = "" // it may be the id that the server dislikes
	}
	return x
}

func (l *Link) listenForLegacyHost(ctx context.Context, abort context.CancelCauseFunc, c *Call, s *session) *transport.Exchange {
	uris, changed := l.wishes.subscriptions()
	c.httpMethod, c.message, c.stream.changed = "", era.ListenRequest(s.result.Get("capabilities"), uris), changed
	go func() {
		awaitEither(ctx, changed)
		abort(errReopen)
	}()
	x := l.client.Failure(errReopen)
	if c.message == nil {
		l.wishes.acknowledge(changed)
		<-ctx.Done()
	} else {
		x = l.readStream(ctx, c, s)
	}
	if errors.Is(context.Cause(ctx), errReopen) {
		x.Attempt, x.Err = classify.Attempt{Sent: true, Streamed: true, Status: http.StatusOK}, errReopen
		c.patience.pace.reset()
		c.retry = 0
	}
	return x
}

// relayFromStream passes on a notification of a subscriptions/listen.
func (l *Link) relayFromStream(c *Call, notification *Message) {
	if notification.Method == jsonrpc.Acknowledged {
		l.wishes.acknowledge(c.stream.changed)
		if c.stream.acks.Add(1) > 1 { // changes while it was closed went unannounced
			l.doubtLists()
			return
		}
		if c.stream.hostID == nil {
			return
		}
	}
	if c.stream.hostID == nil {
		l.host.Notify(era.Untagged(notification))
	} else {
		l.host.Notify(era.Tagged(notification, c.stream.hostID))
	}
}
