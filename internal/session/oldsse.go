package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const (
	// endpointTimeout ends the wait on a stream that is not HTTP+SSE, or that a proxy holds back.
	endpointTimeout = 5 * time.Second
	// postGrace is how long a POST may stay open once its call is over.
	postGrace = 250 * time.Millisecond
)

var errStreamClosed = errors.New("its event stream closed")

// An Awaiter is a session whose own stream can bring the answer to a write after its attempt has ended.
// It keeps the stream open for each exchange that is Pending, until it is told to Forget it.
type Awaiter interface {
	// Await waits until the answer is overdue, or with late for as long as it can come.
	Await(ctx context.Context, id int64, late bool) *transport.Exchange
	// Forget may be called more than once.
	Forget(id int64)
}

// oldSSE is HTTP+SSE of 2024-11-05: one stream carries every answer, and requests are posted to the
// endpoint that the stream names. The session lives as long as the stream.
type oldSSE struct {
	*base
	mailbox transport.Mailbox
	awaited awaited

	stream      context.Context
	closeStream context.CancelCauseFunc
	// users counts the session itself and the calls in flight. The stream is closed after the last.
	users atomic.Int64
}

func (s *oldSSE) release() {
	if s.users.Add(-1) == 0 {
		s.closeStream(ErrLost)
	}
}

func (s *oldSSE) Open(ctx context.Context) (*transport.Exchange, bool) {
	s.stream, s.closeStream = context.WithCancelCause(s.lifetime)
	s.users.Store(1)
	context.AfterFunc(s.ctx, s.release)

	named, failed := make(chan struct{}), make(chan *transport.Exchange, 1)
	var first sync.Once
	request := s.get(nil)
	request.LongLived, request.Mailbox = true, &s.mailbox
	request.Endpoint = func(endpoint *url.URL) {
		first.Do(func() { s.SetRoute(request.Route.To(endpoint)); close(named) })
	}
	var noEndpoint *time.Timer
	request.Opened = func(_ *transport.Exchange, body io.Reader) io.Reader {
		noEndpoint = time.AfterFunc(endpointTimeout, func() { first.Do(func() { s.closeStream(transport.ErrNoEndpoint) }) })
		return body
	}
	started := s.dialer.Owner.Go(func() {
		x := s.dialer.Client.Do(s.stream, request).Detach()
		if noEndpoint != nil {
			noEndpoint.Stop()
		}
		s.closeStream(errStreamClosed)
		select {
		case <-named:
			s.streamEnded(x)
		default:
			if x.Streamed && x.Err == nil {
				x.Err = transport.ErrNoEndpoint
			}
			failed <- x
		}
	})
	if !started {
		return s.dialer.Client.Failure(ErrLost), false
	}
	select {
	case <-named:
		return s.initialize(ctx, nil)
	case x := <-failed:
		return x, false
	case <-ctx.Done():
		s.closeStream(ctx.Err())
		x := s.dialer.Client.Failure(ctx.Err())
		x.Sent = true
		return x, false
	}
}

func (s *oldSSE) streamEnded(x *transport.Exchange) {
	if s.ctx.Err() == nil {
		s.dialer.Owner.StreamEnded(x)
		s.dialer.Owner.Lose(s, "the server closed its event stream")
	}
}

func (s *oldSSE) Start(bool) { s.restore() }

func (s *oldSSE) get(tap Tap) *transport.Request {
	return &transport.Request{
		Method: http.MethodGet, Route: s.Route(), FollowRedirects: true, Opened: tap,
		Deliver: func(m *jsonrpc.Message, _ transport.Stream) {
			s.awaited.noteProgress(m)
			s.inbound(0, m, s.awaited.upTo(s.dialer.lastID.Load()))
		},
	}
}

// OpenStream opens one more stream, which is another session to the server.
func (s *oldSSE) OpenStream(ctx context.Context, tap Tap) *transport.Exchange {
	request := s.get(tap)
	request.Route = s.dialer.Client.NewRoute()
	return s.dialer.Client.Do(ctx, request).Detach()
}

func (s *oldSSE) Send(ctx context.Context, r Request) *transport.Exchange {
	request := s.prepare(r)
	if request.InSession = true; r.ID == 0 {
		return s.dialer.Client.Do(ctx, request)
	}
	c := s.expect(r)
	x := s.exchange(ctx, request, c)
	// A proxy can fail a POST that it has passed on, and a write cannot be asked for again.
	if x.Pending = !r.Replayable && !r.own && x.Sent && !x.Answered && !x.Unusable; x.Pending {
		s.awaited.limitSilence(c, s.dialer.RetryFor, context.DeadlineExceeded)
	} else {
		s.Forget(r.ID)
	}
	return s.note(r, x)
}

// expect keeps the stream open for a request, until Forget. Once the session is given up, only a write waits on.
func (s *oldSSE) expect(r Request) *call {
	s.users.Add(1)
	c := &call{slot: s.mailbox.Expect(r.ID)}
	c.due, c.giveUp = context.WithCancelCause(s.stream)
	c.release = context.AfterFunc(s.ctx, func() {
		if r.Replayable {
			c.giveUp(ErrLost)
		} else {
			s.awaited.limitSilence(c, s.dialer.RetryFor, ErrLost)
		}
	})
	s.awaited.add(r, c)
	return c
}

// exchange posts a request and waits for its answer. A server may hold the POST open until the tool is done,
// so neither is waited for first.
func (s *oldSSE) exchange(ctx context.Context, request *transport.Request, c *call) (x *transport.Exchange) {
	posting, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	awake, stopWatching := interruptible(ctx, request.Interrupt)
	defer stopWatching()
	waiting, stop := interruptible(awake, c.due)
	defer stop()
	posted := make(chan *transport.Exchange, 1)
	go func() { posted <- s.dialer.Client.Do(posting, request).Detach() }()
	finishPost := func(within time.Duration) {
		if x == nil {
			defer time.AfterFunc(within, func() { abort(cmp.Or(context.Cause(waiting), errStreamClosed)) }).Stop()
			x = <-posted
		}
	}
	for waiting.Err() == nil && (x == nil || x.Accepted()) {
		select {
		case x = <-posted:
		case reply := <-c.slot:
			finishPost(postGrace)
			x.Receive(reply)
			return x
		case <-waiting.Done():
		}
	}
	finishPost(ResumeTimeout) // a refusal still counts, as it must for a control
	if len(c.slot) > 0 {
		x.Receive(<-c.slot)
	} else if x.Accepted() {
		x.Text, x.Err = "", context.Cause(waiting)
	}
	return x
}

func (s *oldSSE) Await(ctx context.Context, id int64, late bool) *transport.Exchange {
	x, c := s.dialer.Client.Failure(nil), s.awaited.find(id)
	if x.ID = id; c == nil {
		return x
	}
	due := c.due
	if late {
		due = s.stream
	}
	select {
	case reply := <-c.slot:
		x.Receive(reply)
		return x
	case <-due.Done():
	case <-ctx.Done():
	}
	if x.Pending = s.stream.Err() == nil; len(c.slot) > 0 {
		x.Receive(<-c.slot)
	}
	return x
}

// Cancel keeps the stream open meanwhile, and gives up if it closes: the server then no longer knows the session.
func (s *oldSSE) Cancel(id int64, notification *jsonrpc.Message) {
	s.users.Add(1)
	s.postCancellation(s.stream, id, notification, s.release)
}

func (s *oldSSE) Forget(id int64) {
	if c := s.awaited.remove(id); c != nil {
		c.release()
		c.giveUp(nil)
		s.mailbox.Forget(id, c.slot)
		s.release()
	}
}
