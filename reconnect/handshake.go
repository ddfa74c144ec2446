package reconnect

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// discoverTimeout ends the wait for a legacy server that ignores methods it does not know.
const discoverTimeout = 3 * time.Second

// open does the dialect's handshake, and returns its decisive exchange.
func (l *Link) open(s *session, known dialect) (x *transport.Exchange, opened bool) {
	limit := l.stepTimeout()
	if s.isModern() && known != modern {
		limit = discoverTimeout
	}
	ctx, cancel := context.WithTimeout(s.ctx, limit)
	defer cancel()
	switch s.dialect {
	case modern:
		x = l.once(ctx, s, s.harmless(""))
		if !x.Sent && ctx.Err() != nil { // a slow connection is no sign of a legacy server, and no failure yet
			x.Sent = true
		}
		if opened = x.Answer != nil && x.Answer.Error == nil && era.OfferOf(x.Answer).Modern; opened {
			s.result = era.InitializeResult(x.Answer.Result, s.hello.Revision)
		}
		return x, opened
	case oldSSE:
		defer context.AfterFunc(ctx, func() {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				s.end()
			}
		})()
		if s.channel, x = l.client.OpenChannel(s.ctx); s.channel == nil {
			return x, false
		}
		l.workers.Go(func() { l.readChannel(s) })
	case streamable:
	}
	return l.initialize(ctx, s)
}

func (l *Link) initialize(ctx context.Context, s *session) (x *transport.Exchange, opened bool) {
	if x = l.once(ctx, s, jsonrpc.NewRequest(jsonrpc.Initialize, s.hello.Params)); x.Answer == nil || x.Answer.Error != nil {
		return x, false
	}
	s.result, s.revision = x.Answer.Result, text.Sanitize(x.Answer.Field("protocolVersion").Text())
	s.setHeader(transport.VersionHeader, s.revision)
	// Nothing may overtake this, so the session is not shared until the server has taken it.
	// A server that merely dislikes the notification still has a session worth trying.
	confirmed := l.once(ctx, s, jsonrpc.NewNotification(jsonrpc.Initialized, nil))
	if classify.Judge(confirmed.Attempt, classify.Attempt{}).Fate != classify.Answered {
		if confirmed.Status == http.StatusNotFound {
			return l.client.Failure(ErrSessionNotKept), false
		}
		return confirmed, false
	}
	if s.born.Store(new(time.Now())); s.dialect == streamable {
		l.mu.Lock()
		replacement := l.health.connected
		l.mu.Unlock()
		s.giveStreamHeadStart(replacement, min(x.Age, confirmed.Age))
	}
	return x, true
}

func (l *Link) readChannel(s *session) {
	s.channel.Run(func(m *Message) { l.inbound(s, nil, m) })
	if !s.isGone() {
		l.noteBreak(s.channel.Wait(), true)
		l.lose(s, l.origin+" closed its event stream")
	}
}
