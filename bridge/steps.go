package bridge

import (
	"context"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// A handler takes a call's message down, and brings its result up.
type handler func(ctx context.Context, c *call, m *jsonrpc.Message) reconnect.Result

// A step is one concern of the host's side. It passes the call to next, or answers it.
type step func(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result

// routes are the chains of steps, from the host down.
type routes struct{ tool, reader, list, initialize, discover, listen, retired, other handler }

func (b *bridge) newRoutes() routes {
	return routes{
		tool:       chain(relay, b.reset.serve, b.repeats.serve, b.guard.serve, readBack, explain, filterTool, translate, runInputRounds, b.tasks.serve),
		reader:     chain(relay, filterTool, translate, b.tasks.serve),
		list:       chain(relay, explain, b.lists.serve),
		initialize: chain(initialize, explain),
		discover:   chain(relay, explain, discover),
		listen:     chain(b.lists.listen, explain),
		retired:    chain(relay, explain, answerWhileAway),
		other:      chain(relay, explain, translate, runInputRounds),
	}
}

func chain(last handler, steps ...step) handler {
	if len(steps) == 0 {
		return last
	}
	next := chain(last, steps[1:]...)
	return func(ctx context.Context, c *call, m *jsonrpc.Message) reconnect.Result {
		return steps[0](ctx, c, m, next)
	}
}

func (b *bridge) route(request *jsonrpc.Message) handler {
	switch _, isList := catalog.ListOf(request.Method); {
	case request.Method == jsonrpc.CallTool:
		return b.routes.tool
	case isList:
		return b.routes.list
	case request.Method == jsonrpc.Initialize:
		return b.routes.initialize
	case request.Method == jsonrpc.Discover:
		return b.routes.discover
	case request.Method == jsonrpc.Listen && era.RevisionOf(request) != "":
		return b.routes.listen
	case era.IsRetired(request):
		return b.routes.retired
	}
	return b.routes.other
}

func relay(ctx context.Context, c *call, m *jsonrpc.Message) reconnect.Result {
	return c.link.Relay(ctx, &c.upstream, m)
}

// notRun is the result of a call that the bridge answers, and does not send.
func notRun(answer *jsonrpc.Message) reconnect.Result {
	return reconnect.Result{End: classify.ReportNotRun, Answer: answer}
}

// BeforeSend implements reconnect.Hooks: these checks depend on the session that the call will go to.
func (c *call) BeforeSend(ctx context.Context, s session.Session, m *jsonrpc.Message, first bool) (send, answer *jsonrpc.Message) {
	terms := s.Terms()
	if first && !terms.IsModern() && era.RevisionOf(m) != "" {
		return nil, c.explained(c.legacyServer(terms))
	}
	if m.Method != jsonrpc.CallTool {
		return m, nil
	}
	tool, err := c.lookUpTool(ctx, terms)
	if first {
		if answer = c.checkTool(tool, terms, err); answer == nil {
			answer = c.reset.hold(c, m, tool)
		}
	}
	if answer != nil || !first && c.reset.stopsReplay(c, m, tool) {
		return nil, answer
	}
	return askForTask(m, tool, terms), nil
}

// Sending implements reconnect.Hooks.
func (c *call) Sending(s session.Session, kind classify.Kind, replay bool) {
	sent := c.newAttempt(s, kind, c.writes.Load())
	if kind != classify.Read {
		sent.writes = c.writes.Add(1)
		c.lastWrite.Store(c.arrived.UnixNano())
	}
	if c.sent.Store(sent); replay {
		c.progress.replaying(c)
	}
}
