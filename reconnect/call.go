package reconnect

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A Call is one message on its way to the server, through any number of attempts.
// The zero value is one of the bridge's own harmless requests; with no message it only connects.
type Call struct {
	message    *Message
	httpMethod string // if not POST
	revision   string // that a modern host's request names
	began      int64  // in the link's sequence
	facts      classify.Request
	record     *journal.Call // set for the host's calls

	pinned     *session // the message makes sense in this session only
	unattended bool     // nobody is waiting, so no browser may open
	background bool     // it waits for the server for ever
	stream     *stream  // it is reopened for ever
	isControl  bool     // it is there to show whether the session lives

	patience patience
	attempts
	atRisk atomic.Bool
}

// attempts is what the attempts so far have shown.
type attempts struct {
	kind       classify.Kind // by what was known when it was sent
	unlisted   bool          // a write only for want of a tool list
	mayHaveRun bool
	unheardOf  bool     // an attempt was lost without even an error for it
	lostAt     int64    // in the link's sequence
	vouchedOn  *session // whose fresh list has said since that it is no write
	listedOn   *session // whose list has been fetched for it
	fallback   *ending  // the server's word, should it prove to be a write
	problem    transport.Problem

	upstreamID  int64
	sentOn      *session
	lastEventID string // set while its stream is to be resumed
	retry       time.Duration
	reopened    bool

	remedies                           []auth.Remedy
	replays, stumbles, switches, lists int
}

// NewCall prepares a host's request or notification, which it keeps. Calls must be prepared in the
// order of their arrival, since the first says who the host is.
func (l *Link) NewCall(message *Message) *Call {
	c := &Call{revision: era.RevisionOf(message), began: l.sequence.Add(1)}
	l.setMessage(c, message)
	c.record = &journal.Call{Method: message.Method, Tool: c.facts.Tool, HostID: message.ID, Serial: c.began}
	if c.isToolCall() {
		c.record.Arguments = message.Field("arguments")
	}
	if c.facts.HasKey {
		key := l.idempotencyKey(c)
		c.record.Key = cmp.Or(key.Text(), string(key))
	}
	if message.IsRequest() {
		l.greet(message)
	}
	return c
}

func (l *Link) setMessage(c *Call, message *Message) {
	c.message, c.attempts, c.patience = message, attempts{}, patience{}
	c.facts = classify.Request{Method: message.Method, HasState: message.Field("requestState").IsSet()}
	if c.isToolCall() {
		c.facts.Tool = message.Field("name").Text()
		key := l.idempotencyKey(c)
		c.facts.HasKey = key.IsSet() && !key.Is("")
	}
}

func (l *Link) idempotencyKey(c *Call) jsonrpc.Value {
	if argument := l.config.Policy.KeyArgument(c.facts.Tool); argument != "" {
		return c.message.Field("arguments").Get(argument)
	}
	return nil
}

// AtRisk reports whether the call is a write that may have reached the server. If it is read after
// the call's context has been cancelled, false means that the write has not run and never will.
func (c *Call) AtRisk() bool { return c.atRisk.Load() }

func (c *Call) onlyConnects() bool { return c.message == nil && c.httpMethod == "" && c.stream == nil }

func (c *Call) isToolCall() bool { return c.facts.Method == jsonrpc.CallTool }

// kindOf classifies the call by these hints. The bridge's own messages are all harmless.
func (l *Link) kindOf(c *Call, hints classify.Hints) classify.Kind {
	if c.record == nil {
		return classify.Read
	}
	kind, _ := l.config.Policy.Kind(c.facts, hints)
	return kind
}

// isWriteButForHints reports whether nothing but the server's annotations can make the call safe to replay.
func (l *Link) isWriteButForHints(c *Call) bool {
	return l.kindOf(c, classify.Hints{}) == classify.Write
}

// hopedKind is the kind that the call has at best, once a fresh list has been seen.
func (c *Call) hopedKind() classify.Kind {
	if c.unlisted {
		return classify.Read
	}
	return c.kind
}

// name is safe to log: it is the host's own word for the call, without its payload.
func (c *Call) name() string {
	switch {
	case c.isToolCall():
		return string(jsonrpc.Quote(c.facts.Tool))
	case c.message != nil:
		return cmp.Or(c.message.Method, "a response")
	}
	return cmp.Or(c.httpMethod, jsonrpc.Initialize)
}
