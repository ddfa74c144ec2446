package session

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	// newFor is how long a server gets to act on the end of a handshake.
	newFor = 2 * time.Second
	// A session or a stream that has lasted this long has worked, whatever ended it.
	stableAfter = 5 * time.Second
)

// base is what the protocols have in common.
type base struct {
	self     Session
	dialer   *Dialer
	terms    Terms // set before the session is shared
	lifetime context.Context
	ctx      context.Context
	cancel   context.CancelCauseFunc

	header    atomic.Pointer[http.Header] // shared by requests, and never changed
	route     atomic.Pointer[transport.Route]
	born      atomic.Pointer[time.Time] // when the handshake ended
	started   atomic.Bool
	answered  atomic.Bool
	questions questions
	told      subscribed // guarded by the mutex of Subscriptions

	cancellations cancellations
}

func (b *base) Terms() *Terms                   { return &b.terms }
func (b *base) Context() context.Context        { return b.ctx }
func (b *base) End()                            { b.cancel(ErrLost) }
func (b *base) Route() *transport.Route         { return b.route.Load() }
func (b *base) SetRoute(route *transport.Route) { b.route.Store(route) }
func (b *base) HasWorked() bool                 { return b.answered.Load() || b.age() >= stableAfter }

func (b *base) age() time.Duration { return time.Since(*b.born.Load()) }

func (b *base) Close(ctx context.Context) {
	b.cancellations.await(ctx)
	b.End()
}

// shareTerms puts the terms so far on later requests: a server may ask before it answers initialize.
func (b *base) shareTerms() {
	header := http.Header{}
	for name, value := range map[string]string{transport.SessionHeader: b.terms.ID, transport.VersionHeader: b.terms.Revision} {
		if value != "" {
			header[name] = []string{value}
		}
	}
	b.header.Store(&header)
	b.born.Store(new(time.Now()))
}

// prepare returns the POST of a request, with these edits of its message.
func (b *base) prepare(r Request, edits ...jsonrpc.Edit) *transport.Request {
	header := *b.header.Load()
	request := &transport.Request{
		Method: http.MethodPost, Route: cmp.Or(r.Route, b.route.Load()), URL: r.URL, Header: header, ID: r.ID,
		InSession: header[transport.SessionHeader] != nil, FollowRedirects: r.Replayable, Interrupt: b.interrupt(r), Opened: r.Tap,
		Deliver: func(m *jsonrpc.Message, in transport.Stream) {
			if r.ID == 0 { // it is no call's stream
				in = nil
			}
			b.inbound(r.ID, m, in)
		},
	}
	if b.limitSilence(request, r.MaxSilence); r.Message != nil {
		if r.ID != 0 {
			edits = append(edits, r.Message.SettingID(jsonrpc.Number(r.ID)))
		}
		request.KeepSpare = !r.own && !b.dialer.NoListen // a server that takes one connection at a time would wait on it
		request.Body = r.Message.Raw.Pieces(edits...)
	}
	return request
}

func (b *base) limitSilence(request *transport.Request, maxSilence time.Duration) {
	if maxSilence > 0 {
		request.FirstEventWithin, request.NextEventWithin = maxSilence, max(maxSilence, b.dialer.RetryFor)
	}
}

// interrupt breaks a read off after sleep: it is quicker to ask again than to find out whether the connection lives.
func (b *base) interrupt(r Request) context.Context {
	if r.Replayable {
		return b.dialer.Awake()
	}
	return nil
}

// note adds what the session knows to an exchange, and learns from it.
func (b *base) note(r Request, x *transport.Exchange) *transport.Exchange {
	if !x.InSession && r.ID != 0 && (x.Answered || !x.EventID) {
		b.questions.withdrawAll(r.ID)
	}
	if x.Answer == nil || x.RPCError {
		x.NewSession = !b.answered.Load() && b.age() < newFor
	} else if r.Message != nil && r.Message.Method != jsonrpc.Initialize {
		if b.answered.Store(true); !r.own {
			b.dialer.Subscriptions.record(r.Message, &b.told)
		}
	}
	return x
}

// own makes one attempt at a message of the session's own.
func (b *base) own(ctx context.Context, r Request) *transport.Exchange {
	if r.own = true; r.Message.IsRequest() {
		r.ID = b.dialer.NextID()
	}
	return b.self.Send(ctx, r).Detach()
}

func (b *base) once(ctx context.Context, message *jsonrpc.Message) *transport.Exchange {
	return b.own(ctx, Request{Message: message, Replayable: true})
}

// post delivers a harmless message that makes sense in this session only. It returns the last exchange.
func (b *base) post(ctx context.Context, message *jsonrpc.Message) *transport.Exchange {
	ctx, cancel := context.WithTimeout(ctx, b.dialer.RetryFor+stableAfter)
	defer cancel()
	x, _ := b.postUntilDone(ctx, message)
	return x
}

// postUntilDone tries until ctx ends, the server has lost the session, or one that works refuses the message.
func (b *base) postUntilDone(ctx context.Context, message *jsonrpc.Message) (last *transport.Exchange, mayHaveArrived bool) {
	var tried []auth.Remedy
	for pauses := wait.Idle(); ; {
		x := b.once(ctx, message)
		sign := classify.SignOf(x.Attempt)
		mayHaveArrived = mayHaveArrived || sign.Fate == classify.Lost
		if sign.Fate == classify.Answered || ctx.Err() != nil || b.ctx.Err() != nil && sign.Cause == classify.Session {
			return x, mayHaveArrived
		}
		passing := sign.Cause == classify.RateLimit || sign.Cause == classify.Unready || !b.started.Load()
		if !passing && !b.dialer.Owner.Recover(ctx, b.self, x, &tried) || !wait.Sleep(ctx, max(pauses.Next(), x.RetryAfter())) {
			return x, mayHaveArrived
		}
	}
}

func emptyRequest(method string) *jsonrpc.Message {
	return jsonrpc.NewRequest(method, jsonrpc.Value("{}"))
}

func (b *base) Ping(ctx context.Context) *transport.Exchange {
	return b.once(ctx, emptyRequest(jsonrpc.Ping))
}

// Control asks for a list that the server has, since some answer an unknown method as they do an unknown session.
func (b *base) Control(ctx context.Context, r Request) *transport.Exchange {
	r.Message = emptyRequest(jsonrpc.Ping)
	if b.terms.IsModern() {
		r.Message = emptyRequest(jsonrpc.Discover)
	}
	for _, list := range catalog.Lists {
		if b.terms.Offers(list.Feature).IsSet() {
			r.Message = emptyRequest(list.Method)
			break
		}
	}
	return b.own(ctx, r)
}
