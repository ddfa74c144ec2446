package reconnect

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// attempt sends the call once, or resumes it once, and judges the result.
func (l *Link) attempt(ctx context.Context, c *Call, s *session) report {
	if c.lastEventID == "" {
		l.commit(c, s)
	}
	if ctx.Err() != nil { // checked after commit, so that whoever cancelled has seen any risk
		return l.local(s, classify.NotSent, context.Cause(ctx))
	}
	var x *transport.Exchange
	if c.stream != nil {
		x = l.openStream(ctx, c, s)
	} else {
		x = l.exchange(ctx, c, s)
	}
	x.NewSession = s.isNew()
	r := report{Exchange: x, Verdict: l.judge(ctx, c, s, x), session: s}
	if ctx.Err() == nil {
		l.observe(c, r)
	}
	return r
}

// commit classifies the call by what is known now, and records a write before it leaves.
func (l *Link) commit(c *Call, s *session) {
	c.upstreamID, c.sentOn, c.fallback = l.lastID.Add(1), s, nil
	if c.record == nil {
		c.kind = classify.Read
		return
	}
	if !c.mayHaveRun {
		tool, listed := l.catalog.Tool(c.facts.Tool)
		c.kind = l.kindOf(c, tool.Hints)
		c.unlisted = c.kind == classify.Write && !listed && l.kindOf(c, classify.Hints{ReadOnly: true}) != classify.Write
	}
	c.record.Revision, c.record.UpstreamID = s.revision, c.upstreamID
	c.record.Attempts++
	if c.kind != classify.Read {
		c.atRisk.Store(c.kind == classify.Write)
		l.journal.Sending(c.record)
	}
}

// exchange puts the call into the session's dialect and sends it.
func (l *Link) exchange(ctx context.Context, c *Call, s *session) *transport.Exchange {
	request := &transport.Request{
		Method: cmp.Or(c.httpMethod, http.MethodPost), Header: s.header(), Modern: s.isModern(),
		StayPut: l.config.Policy.StrictWrites && c.kind == classify.Write,
	}
	if c.kind == classify.Read { // after sleep it is quicker to ask again than to find out whether the connection lives
		request.Interrupt = l.clock.untilSleep()
	}
	if c.message != nil && c.message.IsRequest() {
		request.ID = c.upstreamID
	}
	switch {
	case c.httpMethod == http.MethodGet:
		request.Purpose, request.LastEventID = c.stream.purpose(s), c.lastEventID
	case c.lastEventID != "":
		request.Method, request.Purpose, request.LastEventID = http.MethodGet, classify.Resuming, c.lastEventID
	case c.message != nil:
		l.encode(c, s, request)
	}
	deliver := func(m *Message) { l.inbound(s, c, m) }
	if s.channel != nil {
		return s.channel.Do(ctx, request, deliver)
	}
	x := l.client.Open(ctx, request)
	if c.message != nil && c.message.Method == jsonrpc.Initialize {
		s.setHeader(transport.SessionHeader, x.Header.Get(transport.SessionHeader)) // the server may ask before it answers
	}
	if c.stream != nil {
		s.tryStream()
	}
	x.Read(deliver)
	return x
}

func (l *Link) encode(c *Call, s *session, request *transport.Request) {
	edits := make([]jsonrpc.Edit, 0, 2)
	if request.ID != 0 {
		edits = append(edits, c.message.SettingID(jsonrpc.Number(request.ID)))
	}
	if s.isModern() && !c.message.IsResponse() {
		request.Header = maps.Clone(request.Header)
		if c.revision == "" {
			edits = append(edits, s.hello.Stamp(c.message, l.wishes.level()))
		} else {
			request.Header[transport.VersionHeader] = []string{c.revision}
		}
		tool, _ := l.catalog.Tool(c.facts.Tool)
		era.SetHeaders(request.Header, c.message, tool.Headers)
	}
	request.Body = c.message.Raw.Pieces(edits...)
}
