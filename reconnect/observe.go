package reconnect

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// observe draws what an attempt says about the link as a whole. Most refusals leave that to their control.
func (l *Link) observe(s session.Session, m *jsonrpc.Message, x *transport.Exchange, sign classify.Sign) {
	unoffered := x.Code == jsonrpc.CodeMethodNotFound && m.Method != jsonrpc.CallTool // hosts ask for lists that many servers lack
	switch {
	case sign.Fate == classify.Answered && (!x.RPCError || unoffered):
		l.errorsInARow.Store(0)
	case x.Modern && x.Code == classify.CodeMissingCapability && strings.Contains(x.Data, `tasks"`) && !s.Terms().MayHaveTasks():
		l.lose(s, "the server now asks for tasks")
	case sign.Fate == classify.Answered, sign.Cause == classify.Moved, sign.Cause == classify.RateLimit && x.RetryAfter() == 0:
		l.countError(s)
	case sign.Proof == classify.ByItself:
		l.lose(s, x.Problem().Seen)
	case sign.Fate == classify.Refused:
	default:
		if x.Streamed && !x.Silent && s.Context().Err() == nil {
			l.noteBreak("call", x)
		}
		if sign.Fate == classify.Lost {
			l.countError(s)
		}
		if blamesLink(x, sign) {
			l.suspect(s, byPing)
		}
	}
}

// countError has the link checked after 2, 4, 8 and so on in a row: stale state can fail in any words, and spare a ping.
func (l *Link) countError(s session.Session) {
	if n := l.errorsInARow.Add(1); n > 1 && n&(n-1) == 0 {
		l.suspect(s, byList)
	}
}

// blamesLink reports whether an attempt that got no answer gives reason to doubt the link.
func blamesLink(x *transport.Exchange, sign classify.Sign) bool {
	switch {
	case x.Unusable, x.Silent:
		return false
	case sign.Fate == classify.Lost:
		return true
	}
	return !x.Streamed && x.Status/100 != 4
}

func (l *Link) noteBreak(stream string, x *transport.Exchange) {
	broken := journal.Break{Stream: stream, Age: x.Age, Silence: x.Silence, Clean: x.Err == nil}
	if polled := broken.Clean && x.Retry > 0 && x.Silence < time.Second; !polled && !x.Silent && !errors.Is(x.Err, errSlept) {
		l.Journal.StreamBroke(broken)
	}
}

// owner is the link as its sessions see it.
type owner struct{ link *Link }

func (o owner) Notify(notification *jsonrpc.Message) {
	if notification.Method == jsonrpc.ToolsChanged {
		o.link.Catalog.Invalidate()
	}
	o.link.host.Notify(notification)
}

func (o owner) Ask(ctx context.Context, request *jsonrpc.Message) <-chan *jsonrpc.Message {
	return o.link.host.Ask(ctx, request)
}

func (o owner) Renewed() <-chan struct{}           { return o.link.refreshes.succeeded.Next() }
func (o owner) MayHaveMissed()                     { o.link.host.MayHaveMissed() }
func (o owner) Lose(s session.Session, why string) { o.link.lose(s, why) }
func (o owner) Go(work func()) bool                { return o.link.Go(func(context.Context) { work() }) }

func (o owner) Recover(ctx context.Context, s session.Session, x *transport.Exchange, tried *[]auth.Remedy) bool {
	l, sign := o.link, classify.SignOf(x.Attempt)
	works := false
	switch {
	case sign.Fate != classify.Refused:
		l.suspect(s, byPing)
	case sign.Proof == classify.ByItself && x.SentHeader["Content-Type"] != nil: // to a GET it may only mean that there is no stream
		l.lose(s, x.Problem().Seen)
	default:
		works = l.control(ctx, s, x) == classify.Done
	}
	budget := l.newBudget(ForBackground)
	if sign.Cause == classify.Credentials {
		if l.refresh(ctx, x, &budget, tried) == nil {
			return true
		}
		if !works {
			l.suspect(s, byList)
		}
	}
	if !works && l.current() == s {
		_, _ = l.connect(ctx, &budget, tried)
	}
	return !works
}

// StreamEnded is no break once the link is closing: a server ends the stream when its session is deleted.
func (o owner) StreamEnded(x *transport.Exchange) {
	o.link.mu.Lock()
	closing := o.link.closed
	o.link.mu.Unlock()
	if !closing {
		o.link.noteBreak("listen", x)
	}
}
