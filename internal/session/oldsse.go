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

	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	// endpointTimeout ends the wait on a stream that is not HTTP+SSE, or that a proxy holds back.
	endpointTimeout = 5 * time.Second
	// postGrace is how long a POST may stay open once its call is over.
	postGrace = 250 * time.Millisecond
)

var errStreamClosed = errors.New("its event stream closed")

// oldSSE is HTTP+SSE of 2024-11-05: one stream carries every answer, and requests are posted to the
// endpoint that the stream names. The session lives as long as the stream.
type oldSSE struct {
	*base
	mailbox transport.Mailbox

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
		Deliver: s.prepare(Request{}).Deliver,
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
	s.users.Add(1)
	defer s.release()
	slot := s.mailbox.Expect(r.ID)
	defer s.mailbox.Forget(r.ID, slot)

	// A server may hold the POST open until the tool is done, so neither side is waited for first.
	posting, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	waiting, stop := s.whileAnswerCanCome(ctx, r)
	defer stop()
	posted := make(chan *transport.Exchange, 1)
	go func() { posted <- s.dialer.Client.Do(posting, request).Detach() }()
	var x *transport.Exchange
	finishPost := func(within time.Duration) {
		if x == nil {
			defer time.AfterFunc(within, func() { abort(cmp.Or(context.Cause(waiting), errStreamClosed)) }).Stop()
			x = <-posted
		}
	}
	for waiting.Err() == nil && (x == nil || x.Accepted()) {
		select {
		case x = <-posted:
		case reply := <-slot:
			finishPost(postGrace)
			x.Receive(reply)
			return s.note(r, x)
		case <-waiting.Done():
		}
	}
	finishPost(ResumeTimeout) // a refusal still counts, as it must for a control
	if len(slot) > 0 {
		x.Receive(<-slot)
	} else if x.Accepted() {
		x.Text, x.Err = "", context.Cause(waiting)
	}
	return s.note(r, x)
}

// whileAnswerCanCome ends with the stream. Once the session is given up, only a write waits on, and not for ever.
func (s *oldSSE) whileAnswerCanCome(parent context.Context, r Request) (ctx context.Context, stop func()) {
	ctx, stopInterrupt := interruptible(parent, s.interrupt(r))
	ctx, abort := context.WithCancelCause(ctx)
	releaseStream := context.AfterFunc(s.stream, func() { abort(errStreamClosed) })
	releaseSession := context.AfterFunc(s.ctx, func() {
		if r.Replayable || wait.Sleep(ctx, s.dialer.RetryFor) {
			abort(ErrLost)
		}
	})
	return ctx, func() { releaseStream(); releaseSession(); stopInterrupt() }
}
