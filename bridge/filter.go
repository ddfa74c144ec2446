package bridge

import (
	"context"
	"fmt"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// filterTool refuses a tool that is hidden whatever the server says of it, without waiting for the server.
func filterTool(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	if flag := c.link.Catalog.Filter.Hides(catalog.Tool{Name: c.tool(), Hints: classify.Hints{ReadOnly: true}}); flag != "" {
		return notRun(c.unavailable(flag + " hides it"))
	}
	return next(ctx, c, m)
}

// needsHints reports whether --read-only hides the tool unless the server marks it.
func (c *call) needsHints() bool {
	return c.link.Catalog.Filter.Hides(catalog.Tool{Name: c.tool()}) != ""
}

// lookUpTool fetches the tool list where the call depends on it: for --read-only, the headers of
// 2026-07-28, a task, or the hold after a lost session.
func (c *call) lookUpTool(ctx context.Context, terms *session.Terms) (tool catalog.Tool, err error) {
	tool, listed := c.link.Catalog.Tool(c.tool())
	if c.needsHints() || !listed && (terms.IsModern() || era.HasLegacyTasks(terms.Offers()) || c.reset.isUnseenBy(c)) {
		tool, _, err = c.link.Tool(ctx, c.tool(), c.began())
	}
	return tool, err
}

// checkTool answers the call of a tool that the host is not shown.
func (c *call) checkTool(tool catalog.Tool, terms *session.Terms, listErr error) *jsonrpc.Message {
	switch flag := c.link.Catalog.Filter.Hides(tool); {
	case listErr != nil && c.needsHints():
		problem := transport.Problem{Seen: "--read-only needs the tool list: " + listErr.Error()}
		return c.explained(reconnect.Result{End: classify.ReportNotRun, Problem: problem})
	case flag != "":
		return c.unavailable(flag + " hides it")
	case terms.IsModern() && tool.Invalid != nil:
		return c.unavailable(tool.Invalid.Error())
	}
	return nil
}

func (c *call) unavailable(why string) *jsonrpc.Message {
	return jsonrpc.NewError(jsonrpc.CodeInvalidParams, fmt.Sprintf("mcp-tether: the tool %q is not available and did not run: %s", c.tool(), why), nil)
}
