package reconnect

import (
	"context"
	"fmt"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// screen holds a tool call against the tool list before it is sent, and fetches the list where the
// call depends on it. It returns the session for which the call is cleared, or the call's end.
func (l *Link) screen(ctx context.Context, c *Call, s *session) (*session, *ending) {
	// A deploy can turn a read into a write, so only a list that is newer than the loss can allow a replay.
	if c.mayHaveRun && c.vouchedOn != s && l.isWriteButForHints(c) {
		list := l.freshTools(ctx, c, c.lostAt)
		if list.err != nil {
			return nil, c.giveUp(c.problem)
		}
		if c.kind, c.unlisted = l.kindOf(c, list.tools[c.facts.Tool].Hints), false; c.kind == classify.Write {
			return nil, c.giveUp(c.problem)
		}
		c.atRisk.Store(false)
		if c.vouchedOn, c.listedOn = list.session, list.session; list.session != s {
			c.lostAt = l.sequence.Add(1)
			return list.session, nil
		}
	}

	tool, listed := l.catalog.Tool(c.facts.Tool)
	gated := l.catalog.Filter.Hides(catalog.Tool{Name: tool.Name}) != "" // by --read-only: the other flags have been applied
	// A modern call needs the tool's headers, and one after a reset must be known not to be destructive.
	needsList := gated || !listed && (s.isModern() || l.missedReset(c))
	if needsList && c.listedOn != s && !l.catalog.IsCurrent() {
		if list := l.freshTools(ctx, c, c.began); list.err != nil && gated {
			return nil, c.giveUp(transport.Problem{Seen: "--read-only needs the tool list: " + list.err.Error()})
		}
		c.listedOn = s
		tool, _ = l.catalog.Tool(c.facts.Tool)
	}
	if refusal := l.refusal(tool, s.isModern()); refusal != nil && !c.mayHaveRun {
		return nil, new(answeredLocally(refusal))
	}
	if tool.Hints.Destructive && !c.mayHaveRun && l.missedReset(c) {
		l.takeNotice()
		words := fmt.Sprintf("%s was not run, because it is destructive. %s", c.name(), resetNotice)
		return nil, new(answeredLocally(ToolError(c.message, words, []byte(`{"outcome":"not run"}`))))
	}
	return s, nil
}

// refusal answers the call of a tool that the host is not shown.
func (l *Link) refusal(tool catalog.Tool, modernServer bool) *Message {
	var why string
	if flag := l.catalog.Filter.Hides(tool); flag != "" {
		why = flag + " hides it"
	} else if modernServer && tool.Invalid != nil {
		why = tool.Invalid.Error()
	} else {
		return nil
	}
	return jsonrpc.NewError(jsonrpc.CodeInvalidParams, fmt.Sprintf("mcp-tether: the tool %q is not available and did not run: %s", tool.Name, why), nil)
}
