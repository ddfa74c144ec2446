package session

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// A Listener is a session that can serve a modern host's subscriptions/listen.
type Listener interface {
	// Listen keeps the request's stream open, and gives deliver its notifications. It returns the
	// exchange in which the server refused it, or nil once ctx or the session has ended.
	Listen(ctx context.Context, request *jsonrpc.Message, deliver func(*jsonrpc.Message)) *transport.Exchange
}

// modern is 2026-07-28. For a legacy host it stamps each request, and serves what the revision has retired.
type modern struct {
	*base

	mu       sync.Mutex // guards the rest
	version  int        // of the subscriptions that the server has last answered
	accepted func(uri string) bool
	changed  wait.Signal // at each of its answers
}

func (s *modern) Open(ctx context.Context) (*transport.Exchange, bool) {
	x := s.Ping(ctx)
	if !x.Sent && ctx.Err() != nil { // a slow connection is no sign of a legacy server, and no failure yet
		x.Sent = true
	}
	opened := x.Answer != nil && !x.RPCError && era.OfferOf(x.Answer).Modern
	if opened {
		s.terms.Result = era.InitializeResult(x.Answer.Result, s.terms.Hello.Revision)
	}
	return x, opened
}

func (s *modern) Start(bool) {
	if !s.terms.Hello.IsModern() && !s.dialer.NoListen {
		s.dialer.Owner.Go(s.listenForLegacyHost)
	}
}

func (s *modern) Ping(ctx context.Context) *transport.Exchange {
	return s.once(ctx, emptyRequest(jsonrpc.Discover))
}

// Cancel does nothing: closing the request's stream has said it.
func (*modern) Cancel(int64, *jsonrpc.Message) {}

func (s *modern) Send(ctx context.Context, r Request) *transport.Exchange {
	if m := r.Message; era.IsRetired(m) {
		return s.dialer.Client.Local(s.serveRetired(ctx, m))
	}
	x := s.dialer.Client.Do(ctx, s.prepareModern(r))
	if x.Answered && !x.RPCError {
		s.answered.Store(true)
	}
	return x
}

func (s *modern) prepareModern(r Request) (request *transport.Request) {
	m := r.Message
	revision := era.RevisionOf(m)
	switch {
	case m.IsResponse():
		return s.prepare(r)
	case revision == "":
		hello := s.terms.Hello
		if era.MayConcernTask(m) && s.terms.MayHaveTasks() { // the bridge takes them in the host's place
			hello = hello.WithTasks()
		}
		request = s.prepare(r, hello.Stamp(m, s.dialer.Subscriptions.level()))
	default:
		request = s.prepare(r)
	}
	request.Modern, request.Header = true, maps.Clone(request.Header)
	if revision != "" {
		request.Header[transport.VersionHeader] = []string{revision}
	}
	era.SetHeaders(request.Header, m, r.Headers)
	return request
}

// serveRetired answers a subscription only once the server has, or the host could miss an update that follows at once.
func (s *modern) serveRetired(ctx context.Context, m *jsonrpc.Message) *jsonrpc.Message {
	if !m.IsRequest() {
		return nil
	}
	version := s.dialer.Subscriptions.record(m, &subscribed{})
	if uri := m.Field("uri").Text(); m.Method == jsonrpc.Subscribe && !s.dialer.NoListen && !s.accepts(ctx, version, uri) {
		s.dialer.Subscriptions.Record(aboutResource(jsonrpc.Unsubscribe, uri))
		return jsonrpc.NewError(jsonrpc.CodeInvalidParams, fmt.Sprintf("mcp-tether: the server sends no updates of %.200q", uri), nil)
	}
	return jsonrpc.NewResult(jsonrpc.Value("{}"))
}

// accepts gives a server that is slow to answer the benefit of the doubt.
func (s *modern) accepts(ctx context.Context, version int, uri string) bool {
	ctx, cancel := context.WithTimeout(ctx, restoreWait)
	defer cancel()
	for {
		s.mu.Lock()
		current, accepted, answered := s.version >= version && s.accepted != nil, s.accepted, s.changed.Next()
		s.mu.Unlock()
		if current {
			return accepted(uri)
		}
		if !wait.For(ctx, answered) {
			return true
		}
	}
}

func (s *modern) noteAnswer(version int, accepted func(uri string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version, s.accepted = version, accepted
	s.changed.Raise()
}

// listenForLegacyHost holds one subscriptions/listen, and reopens it when the resources change.
func (s *modern) listenForLegacyHost() {
	for opened := false; s.ctx.Err() == nil; {
		uris, version, _ := s.dialer.Subscriptions.resources()
		ctx, cancel := context.WithCancel(s.ctx)
		go func() {
			defer cancel()
			for {
				if _, now, changed := s.dialer.Subscriptions.resources(); now != version || !wait.For(ctx, changed) {
					return
				}
			}
		}()
		request := era.ListenRequest(s.terms.Offers(), uris)
		deliver := func(m *jsonrpc.Message) {
			if m.Method != jsonrpc.Acknowledged {
				s.dialer.Owner.Notify(era.Untagged(m))
				return
			}
			if s.noteAnswer(version, era.Accepted(m)); opened {
				s.dialer.Owner.MayHaveMissed()
			}
			opened = true
		}
		if request == nil || s.Listen(ctx, request, deliver) != nil {
			s.noteAnswer(version, func(string) bool { return false })
		}
		<-ctx.Done()
	}
}

func (s *modern) Listen(ctx context.Context, request *jsonrpc.Message, deliver func(*jsonrpc.Message)) *transport.Exchange {
	ctx, stop := interruptible(ctx, s.ctx)
	defer stop()
	return s.keepOpen(ctx, func() *transport.Exchange {
		x := s.listenOnce(ctx, request, nil, deliver)
		x.Messages = max(0, x.Messages-1) // the acknowledgement is no sign that the stream lasts
		return x
	})
}

func (s *modern) OpenStream(ctx context.Context, tap Tap) *transport.Exchange {
	return s.listenOnce(ctx, era.ListenRequest(s.terms.Offers(), nil), tap, func(*jsonrpc.Message) {})
}

func (s *modern) listenOnce(ctx context.Context, message *jsonrpc.Message, tap Tap, deliver func(*jsonrpc.Message)) *transport.Exchange {
	request := s.prepareModern(Request{Message: message, ID: s.dialer.NextID(), Replayable: true, Tap: tap})
	request.LongLived = true
	request.Deliver = func(m *jsonrpc.Message, _ transport.Stream) {
		if !m.IsRequest() && m.Method != jsonrpc.Cancelled {
			deliver(m)
		}
	}
	return s.dialer.Client.Do(ctx, request).Detach()
}
