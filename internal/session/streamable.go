package session

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// Some servers mint an id for every answer. After this many in a row, it no longer means a loss.
const maxMinted = 3

// streamable is Streamable HTTP, 2025-03-26 to 2025-11-25.
type streamable struct {
	*base
	roundTrip time.Duration // of initialize
	mailbox   transport.Mailbox

	// streamTried ends when the GET stream is open, or has been waited for long enough.
	streamTried context.Context
	openSince   atomic.Pointer[time.Time] // of the GET stream; nil while it is closed
	answersOnIt atomic.Bool               // the server sends answers there
}

func (s *streamable) Open(ctx context.Context) (*transport.Exchange, bool) {
	x, opened := s.initialize(ctx, func(x *transport.Exchange, body io.Reader) io.Reader {
		s.terms.ID = x.Header.Get(transport.SessionHeader)
		s.shareTerms()
		return body
	})
	s.roundTrip = x.Latency
	return x, opened
}

// Start makes tool calls wait up to 500 ms for the GET stream, or 4 ms when replacing a session on a
// slow link. Some servers fail a tool that asks or reports while there is none.
func (s *streamable) Start(replacement bool) {
	if !s.dialer.NoListen {
		limit := 500 * time.Millisecond
		if replacement && s.roundTrip >= 20*time.Millisecond {
			limit = 4 * time.Millisecond
		}
		var tried context.CancelFunc
		s.streamTried, tried = context.WithTimeout(s.ctx, limit)
		s.dialer.Owner.Go(func() { s.listen(tried) })
	}
	s.restore()
}

func (s *streamable) Send(ctx context.Context, r Request) *transport.Exchange {
	if r.Resume != nil {
		request := s.get(r.Resume.LastEventID, r.Tap)
		request.ID, request.Interrupt = r.Resume.ID, s.interrupt(r)
		s.limitSilence(request, r.MaxSilence)
		return s.note(r, s.dialer.Client.Do(ctx, request))
	}
	if r.Message.Method == jsonrpc.CallTool && s.streamTried != nil && s.streamTried.Err() == nil {
		wait.For(ctx, s.streamTried.Done())
	}
	if r.ID == 0 || s.dialer.NoListen {
		return s.checkID(r, s.dialer.Client.Do(ctx, s.prepare(r)))
	}
	slot := s.mailbox.Expect(r.ID)
	defer s.mailbox.Forget(r.ID, slot)
	x := s.dialer.Client.Do(ctx, s.prepare(r))
	if x.Status == http.StatusAccepted && x.Accepted() && !x.Streamed {
		s.awaitOnStream(ctx, r, x, slot)
	}
	return s.checkID(r, x)
}

// awaitOnStream serves the servers that accept a request and answer on the GET stream.
// It waits without limit only for one that has done so before, while that stream stays open.
func (s *streamable) awaitOnStream(ctx context.Context, r Request, x *transport.Exchange, slot <-chan transport.Reply) {
	x.Close()
	ctx, stop := interruptible(ctx, s.interrupt(r))
	defer stop()
	for stream := s.openSince.Load(); ; {
		select {
		case reply := <-slot:
			s.answersOnIt.Store(true)
			x.Receive(reply)
			return
		case <-ctx.Done():
			x.Err = context.Cause(ctx)
			return
		case <-time.After(ResumeTimeout):
		}
		now := s.openSince.Load()
		if !s.answersOnIt.Load() || now == nil || stream != nil && stream != now {
			return
		}
		stream = now
	}
}

// checkID finds a server that has replaced the session without saying so.
func (s *streamable) checkID(r Request, x *transport.Exchange) *transport.Exchange {
	if x.Answer != nil && !x.RPCError && x.InSession {
		if id := x.Header[transport.SessionHeader]; id == nil || id[0] == "" || id[0] == s.terms.ID {
			s.dialer.minted.Store(0)
		} else if s.dialer.minted.Add(1) <= maxMinted {
			s.dialer.Owner.Lose(s, "the server answered in a session of its own making")
		}
	}
	return s.note(r, x)
}

func (s *streamable) get(lastEventID string, tap Tap) *transport.Request {
	request := s.prepare(Request{Replayable: true, Tap: tap})
	request.Method, request.LastEventID = http.MethodGet, lastEventID
	return request
}

func (s *streamable) OpenStream(ctx context.Context, tap Tap) *transport.Exchange {
	return s.dialer.Client.Do(ctx, s.get("", tap)).Detach()
}

// listen keeps the GET stream open. A resume that brings nothing cannot be told from one that the
// server has forgotten, so the stream is then opened afresh.
func (s *streamable) listen(tried func()) {
	var lastEventID string
	var afresh, onlyResumes bool
	refusal := s.keepOpen(s.ctx, func() *transport.Exchange {
		defer tried()
		defer s.openSince.Store(nil)
		request := s.get("", func(x *transport.Exchange, body io.Reader) io.Reader {
			if tried(); x.IsEventStream() {
				s.openSince.Store(new(time.Now()))
			}
			return body
		})
		request.LongLived, request.Mailbox = true, &s.mailbox
		resumes := lastEventID != "" && !afresh
		if resumes {
			if request.LastEventID = lastEventID; !onlyResumes {
				request.FirstEventWithin = ResumeTimeout
			}
		}
		x := s.dialer.Client.Do(s.ctx, request).Detach()
		switch fate := classify.SignOfResume(x.Attempt).Fate; {
		case resumes && x.Events == 0 && !onlyResumes:
			afresh = x.Streamed || fate != classify.Stalled
			x.Streamed = x.Streamed || x.Silent // the link is not to blame
		case x.Streamed:
			lastEventID, afresh = x.LastEventID, false
		case x.Status == http.StatusBadRequest: // the C# SDK allows one plain GET in a session
			afresh, onlyResumes = resumes, !resumes
		}
		return x
	})
	if refusal != nil {
		s.dialer.Log.Debug().Msg("the server offers no stream of notifications in this session")
	}
}

func (s *streamable) Close(ctx context.Context) {
	s.cancellations.await(ctx)
	defer s.End()
	if s.terms.ID == "" || s.ctx.Err() != nil {
		return
	}
	var tried []auth.Remedy
	for range 2 {
		request := s.prepare(Request{Replayable: true})
		request.Method = http.MethodDelete
		x := s.dialer.Client.Do(ctx, request).Detach()
		if classify.SignOf(x.Attempt).Cause != classify.Credentials || !s.dialer.Owner.Recover(ctx, s, x, &tried) {
			return
		}
	}
}

// interruptible returns a context that also ends with interrupt, which may be nil.
func interruptible(parent, interrupt context.Context) (ctx context.Context, stop func()) {
	ctx, abort := context.WithCancelCause(parent)
	if interrupt == nil {
		return ctx, func() { abort(nil) }
	}
	release := context.AfterFunc(interrupt, func() { abort(context.Cause(interrupt)) })
	return ctx, func() { release(); abort(nil) }
}
