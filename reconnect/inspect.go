package reconnect

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// An Inspection is a link without a host, for mcp-tether doctor. Beyond the handshake and the tool
// list it makes single attempts, so that a fault shows instead of being mended. It has no way to
// call a tool, and it stores nothing.
type Inspection struct {
	link    *Link
	session *session
}

// Inspect returns an inspection that has sent nothing yet. It must be closed.
func Inspect(config Config) *Inspection {
	config.StateDir = ""
	return &Inspection{link: hostless(config)}
}

// Close ends the session, even if ctx has ended.
func (i *Inspection) Close(ctx context.Context) { i.link.leave(ctx) }

// Knock makes a connection, and an OPTIONS request that means nothing to an MCP server.
func (i *Inspection) Knock(ctx context.Context) *transport.Exchange {
	return i.link.client.Open(ctx, &transport.Request{Method: http.MethodOptions, StayPut: true}).Detach()
}

// DropConnections makes later requests use new connections.
func (i *Inspection) DropConnections() { i.link.client.DropConnections() }

// Terms are what a handshake has agreed on.
type Terms struct {
	Name, Version string // the server's own, as it sent them
	Revision      string
	Modern        bool // 2026-07-28
	OldSSE        bool // HTTP+SSE
	SessionID     string
	HasTools      bool
	Pushes        bool // it promises notifications of changed lists
}

// Connect does the handshake. If that fails, it returns the last exchange and its explanation.
func (i *Inspection) Connect(ctx context.Context) (Terms, *transport.Exchange, transport.Problem) {
	end := i.link.send(ctx, &Call{})
	if end.err() != nil {
		return Terms{}, end.Exchange, end.problem
	}
	s := end.session
	i.session = s
	capabilities := s.result.Get("capabilities")
	return Terms{
		Name: s.result.Get("serverInfo", "name").Text(), Version: s.result.Get("serverInfo", "version").Text(),
		Revision: s.revision, Modern: s.isModern(), OldSSE: s.channel != nil, SessionID: s.id(),
		HasTools: capabilities.Get("tools").IsSet(), Pushes: era.ListenRequest(capabilities, nil) != nil,
	}, nil, transport.Problem{}
}

// A Trial is one harmless request. The zero value asks for the first page of a list in the session.
type Trial struct {
	Listen    bool                // open the stream of notifications instead; this also works before Connect
	Resume    *transport.Exchange // continue this broken trial instead
	SessionID string              // in place of the session's own
	// Tap is called when the response's headers have arrived. See transport.Exchange.Tap.
	Tap func(x *transport.Exchange, body io.Reader) io.Reader
}

// Try makes one attempt, and reads the response until its answer, its end or the end of ctx.
func (i *Inspection) Try(ctx context.Context, trial Trial) *transport.Exchange {
	l, s := i.link, i.session
	if s == nil {
		s = l.newSession(streamable, l.hostHello())
	}
	c := &Call{message: jsonrpc.NewRequest(trialMethod(s), jsonrpc.Value("{}"))}
	if s.channel != nil && !trial.Listen {
		return l.once(ctx, s, c.message)
	}
	request := &transport.Request{Method: http.MethodGet, Header: maps.Clone(s.header()), Modern: s.isModern()}
	if trial.SessionID != "" {
		request.Header.Set(transport.SessionHeader, trial.SessionID)
	}
	switch {
	case trial.Resume != nil:
		request.Purpose, request.ID, request.LastEventID = classify.Resuming, trial.Resume.Awaited(), trial.Resume.LastEventID
	case trial.Listen && !s.isModern():
		request.Purpose = classify.Listening
	case trial.Listen:
		c.message = era.ListenRequest(s.result.Get("capabilities"), nil)
		fallthrough
	default:
		request.Method, request.ID = http.MethodPost, l.lastID.Add(1)
		l.encode(c, s, request)
	}
	x := l.client.Open(ctx, request)
	if trial.Tap != nil {
		x.Tap(func(body io.Reader) io.Reader { return trial.Tap(x, body) })
	}
	x.Read(func(m *Message) { l.inbound(s, nil, m) })
	return x.Detach()
}

// trialMethod is one that the server has, since some answer an unknown one as they do an unknown session.
// Ping comes last, because a session that is not initialized still answers it.
func trialMethod(s *session) string {
	for _, list := range catalog.Lists {
		if s.result.Get("capabilities", list.Feature).IsSet() {
			return list.Method
		}
	}
	return jsonrpc.Ping
}

// EndSession deletes a session that a trial has made the server open.
func (i *Inspection) EndSession(id string) {
	s := i.link.newSession(streamable, i.session.hello)
	s.setHeader(transport.VersionHeader, i.session.revision)
	s.setHeader(transport.SessionHeader, id)
	i.link.goodbye(s)
}

// Tools fetches every page of the tool list, and returns the filter that the link applies to it.
func (i *Inspection) Tools(ctx context.Context) (map[string]catalog.Tool, catalog.Filter, *transport.Problem) {
	l := i.link
	items, _, err := l.collect(ctx, catalog.Tools, false)
	if err != nil {
		failure := problemError{transport.Problem{Seen: err.Error()}}
		errors.As(err, &failure)
		return nil, l.catalog.Filter, &failure.Problem
	}
	return l.catalog.Learn(items, true, l.catalog.Epoch()), l.catalog.Filter, nil
}
