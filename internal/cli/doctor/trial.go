package doctor

import (
	"context"
	"net/http"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/cli/hostless"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// Beyond the handshake and the tool list, doctor makes single attempts, so that a fault shows instead of being fixed.

// openLink returns a link that stores nothing.
func openLink(config reconnect.Config) *reconnect.Link {
	config.StateDir = ""
	return hostless.Open(config)
}

// options makes a connection, and an OPTIONS request that means nothing to an MCP server.
func (e *exam) options(ctx context.Context) *transport.Exchange {
	client := e.link.Dialer.Client
	return client.Do(ctx, &transport.Request{Method: http.MethodOptions, Route: client.NewRoute()}).Detach()
}

// try asks for the first page of a list, which should be quick.
func try(ctx context.Context, s session.Session, tap session.Tap) *transport.Exchange {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	return s.Control(ctx, session.Request{Replayable: true, Tap: tap})
}

// under returns the session as it would be under another id.
func (e *exam) under(ctx context.Context, id string) session.Session {
	terms := *e.terms
	terms.ID = id
	return e.link.Dialer.New(ctx, terms, e.session.Route())
}

// endSession deletes a session that a trial has made the server open.
func (e *exam) endSession(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trialTimeout)
	defer cancel()
	e.under(ctx, id).Close(ctx)
}

// openStream also works before there is a session.
func (e *exam) openStream(ctx context.Context, tap session.Tap) *transport.Exchange {
	s := e.session
	if s == nil {
		s = e.link.Dialer.New(ctx, session.Terms{Protocol: classify.Streamable, Hello: e.link.Status().Hello}, e.link.Dialer.Client.NewRoute())
	}
	return s.OpenStream(ctx, tap)
}

func (e *exam) isOldSSE() bool { return e.terms.Protocol == classify.OldSSE }

// pushes reports whether the server promises notifications of changed lists.
func (e *exam) pushes() bool { return era.ListenRequest(e.terms.Offers(), nil) != nil }
