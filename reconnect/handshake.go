package reconnect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// discoverTimeout ends the wait for a legacy server that ignores methods it does not know.
const discoverTimeout = 3 * time.Second

// LegacyServer says why a modern host cannot be served in a session.
func LegacyServer(terms *session.Terms) error {
	return fmt.Errorf("it speaks protocol revision %s, not %s, so the host must begin with initialize", terms.Revision, era.Modern)
}

// handshake opens a session as a fresh bridge would, in the first protocol that the server speaks.
func (l *Link) handshake(ctx context.Context, hello *era.Hello) (session.Session, *connectError) {
	l.mu.Lock()
	preferences := classify.Preferences{
		Allowed: l.config.protocols(), SSEFirst: l.config.Transports == SSEFirst, Known: l.protocol, ModernHost: hello.IsModern(),
	}
	first := l.health.failures == 0 && !l.health.connected
	l.mu.Unlock()
	route := l.client.NewRoute()
	if first && hello.IsModern() && preferences.Known == classify.Modern && slices.Contains(preferences.Allowed, classify.Modern) {
		return l.Dialer.New(l.ctx, session.Terms{Protocol: classify.Modern, Hello: hello}, route), nil
	}

	var tried []classify.Handshake
	sessions, exchanges := map[classify.Protocol]session.Session{}, map[classify.Protocol]*transport.Exchange{}
	choice := classify.ChooseProtocol(preferences, nil)
	for ; choice.Try != ""; choice = classify.ChooseProtocol(preferences, tried) {
		s := l.Dialer.New(l.ctx, session.Terms{Protocol: choice.Try, Hello: hello}, route)
		x, handshake := l.open(ctx, s, preferences.Known)
		if tried, sessions[choice.Try], exchanges[choice.Try] = append(tried, handshake), s, x; !handshake.Opened {
			s.End()
		}
	}
	s := sessions[choice.Use]
	for _, other := range sessions {
		if other != s {
			other.End()
		}
	}
	if s == nil {
		return nil, l.handshakeFailed(exchanges[choice.Blame], tried[len(tried)-1], choice.Final)
	}
	l.rememberProtocol(choice.Use, choice.Settled)
	if hello.IsModern() && !s.Terms().IsModern() { // it was opened only to learn the revision
		l.deleteSession(s)
		return nil, newConnectError(l.client.Failure(LegacyServer(s.Terms())), true)
	}
	return s, nil
}

func (l *Link) open(ctx context.Context, s session.Session, known classify.Protocol) (*transport.Exchange, classify.Handshake) {
	limit, protocol := l.stepTimeout(), s.Terms().Protocol
	if protocol == classify.Modern && known != classify.Modern {
		limit = discoverTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(s.Context(), cancel)()
	x, opened := s.Open(ctx)
	offer := era.OfferOf(x.Rejection)
	if opened {
		offer = era.OfferOf(x.Answer)
	}
	return x, classify.Handshake{
		Attempt: x.Attempt, Protocol: protocol, Opened: opened, OffersModern: offer.Modern, OffersLegacy: offer.Legacy,
		OtherTransport: errors.Is(x.Err, transport.ErrNoEndpoint) || errors.Is(x.Err, transport.ErrOldTransport),
		BrokenOff:      x.Err != nil, Paused: x.Status >= 500 && x.RetryAfter() > 0, Lasting: !opened && x.Problem().Lasting,
	}
}

func (l *Link) handshakeFailed(x *transport.Exchange, last classify.Handshake, final bool) *connectError {
	l.mu.Lock()
	l.health.failedHandshakes++
	l.mu.Unlock()
	failure := newConnectError(x, final)
	if last.OffersModern && !final && failure.cause != classify.Credentials {
		failure.cause = classify.Era
		l.rememberProtocol(classify.Modern, false)
	}
	return failure
}

// eraChanged makes the next handshake begin with 2026-07-28, unless that is what was refused.
func (l *Link) eraChanged(x *transport.Exchange) {
	if era.OfferOf(x.Rejection).Modern || !x.Modern {
		l.rememberProtocol(classify.Modern, false)
	}
}

// rememberProtocol saves later handshakes, and if settled later processes, the search.
func (l *Link) rememberProtocol(protocol classify.Protocol, settled bool) {
	l.mu.Lock()
	l.protocol = protocol
	l.mu.Unlock()
	// What a flag has forced says nothing about the server.
	if settled && l.config.Transports != SSEFirst && l.config.Transports != SSEOnly {
		l.Go(func(context.Context) { l.Memory.KeepProtocol(protocol) })
	}
}

// Discover passes on a host's server/discover while there is no session. Hosts probe from throw-away
// processes, so it opens no browser and waits for no server. It returns nil unless the answer is a modern one.
func (l *Link) Discover(ctx context.Context, request *jsonrpc.Message) *jsonrpc.Message {
	if !slices.Contains(l.config.protocols(), classify.Modern) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	terms, route, budget := session.Terms{Protocol: classify.Modern, Hello: era.HelloOf(request)}, l.client.NewRoute(), l.newBudget(ForNobody)
	s := l.Dialer.New(l.ctx, terms, route)
	defer s.End()
	ask := func() *transport.Exchange {
		return s.Send(ctx, session.Request{Message: request, ID: l.Dialer.NextID(), Replayable: true}).Detach()
	}
	x := ask()
	if budget.spend(); classify.SignOf(x.Attempt).Cause == classify.Credentials && l.refresh(ctx, x, &budget, new([]auth.Remedy)) == nil {
		x = ask()
	}
	offer := era.OfferOf(x.Answer)
	if !offer.Modern {
		return nil
	}
	if !offer.Legacy {
		l.rememberProtocol(classify.Modern, true)
	}
	if !x.RPCError && terms.Hello.IsModern() {
		terms.Result = era.InitializeResult(x.Answer.Result, era.LatestLegacy)
		l.adoptFirst(l.Dialer.New(l.ctx, terms, route))
	}
	return x.Answer
}

// adoptFirst takes a session for a host that has not said who it is in any other way.
func (l *Link) adoptFirst(s session.Session) {
	l.mu.Lock()
	adopted := l.hello == nil
	if adopted {
		l.hello, l.session, l.health.connected = s.Terms().Hello, s, true
	}
	l.mu.Unlock()
	if adopted {
		l.announce(s.Terms())
	} else {
		s.End()
	}
}
