package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/wait"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// Hosts allow 3 to 60 s for a start and never retry one that failed, so these are the times after
// which the bridge answers in the server's place. The live answer always comes first.
const (
	rememberedHandshakeAfter = 2 * time.Second // or at once, if the port is refused
	rememberedListAfter      = 8 * time.Second
	genericHandshakeAfter    = 8 * time.Second  // with nothing remembered and a person signing in
	emptyListAfter           = 15 * time.Second // likewise
	failHandshakeAfter       = 15 * time.Second // with nothing remembered and the server away
	lookEvery                = 50 * time.Millisecond
)

var errFellBack = errors.New("the bridge answered in the server's place")

// A fallback returns the result that serves in place of the server's after so long a wait, or nil.
type fallback func(waited time.Duration, status reconnect.Status) *reconnect.Result

// orFallback waits for the server until a fallback is due.
func (b *bridge) orFallback(ctx context.Context, live func(context.Context) reconnect.Result, due fallback) reconnect.Result {
	ctx, stop := context.WithCancelCause(ctx) // it ends with its parent, after the answer has been read
	looking, stopLooking := context.WithCancel(ctx)
	began, fellBack := time.Now(), make(chan *reconnect.Result, 1)
	go func() {
		defer close(fellBack)
		for wait.Sleep(looking, lookEvery) {
			if result := due(time.Since(began), b.link.Status()); result != nil {
				fellBack <- result
				stop(errFellBack)
				return
			}
		}
	}()
	result := live(ctx)
	stopLooking()
	switch early := <-fellBack; {
	case result.End == classify.Deliver:
	case early != nil:
		return *early
	case !result.Problem.Lasting && result.Answer == nil && ctx.Err() == nil: // --retry-for is shorter than these times
		if last := due(failHandshakeAfter, b.link.Status()); last != nil && last.Answer != nil {
			return *last
		}
	}
	return result
}

func answerWith(result jsonrpc.Value) *reconnect.Result {
	return new(notRun(jsonrpc.NewResult(result)))
}

// initialize answers the host's with the result of the bridge's own.
func initialize(ctx context.Context, c *call, _ *jsonrpc.Message) reconnect.Result {
	link := c.link
	hello := link.Status().Hello
	remembered := sync.OnceValue(link.Memory.Entry(hello).Handshake)
	result := c.orFallback(ctx, func(ctx context.Context) reconnect.Result { return link.Connect(ctx, reconnect.ForHost) },
		func(waited time.Duration, status reconnect.Status) *reconnect.Result {
			switch {
			case waited < rememberedHandshakeAfter && (status.Outage == nil || !status.Outage.PortRefused()):
			case remembered() != nil:
				c.log.Info().Msgf("%s has not answered yet: starting from what is remembered", link.Origin)
				revision := min(hello.Revision, remembered().Get("protocolVersion").Text())
				return answerWith(remembered().With(jsonrpc.Quote(revision), "protocolVersion"))
			case status.SigningIn && waited >= genericHandshakeAfter:
				return answerWith(era.GenericInitializeResult(hello.Revision))
			case !status.SigningIn && waited >= failHandshakeAfter && status.Outage != nil:
				return &reconnect.Result{End: classify.ReportNotRun, Problem: status.Outage.Problem()}
			}
			return nil
		})
	switch x := result.Exchange; {
	case result.End == classify.Deliver:
		terms := result.Session.Terms()
		result.Answer, c.upstream.Record.Revision = jsonrpc.NewResult(terms.Result), terms.Revision
	case result.Answer != nil:
		link.Go(func(ctx context.Context) { // a sign-in may yet have to begin; after that, nobody is waiting
			if link.Connect(ctx, reconnect.ForHost).Session == nil {
				link.ConnectSoon()
			}
		})
	case x != nil && x.Answered && x.RPCError && x.Status < 300:
		result.Answer = x.Rejection // the server's own objection to this host
	}
	return result
}

// discover tells a host to fall back to initialize, unless the server proves modern at once.
func discover(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	if s := c.link.Status().Session; s == nil {
		if answer := c.link.Discover(ctx, m); answer != nil {
			return reconnect.Result{End: classify.Deliver, Answer: answer}
		}
	} else if s.Terms().IsModern() {
		return next(ctx, c, m)
	}
	words := fmt.Sprintf("mcp-tether: %s is not known to speak %s: use initialize", c.link.Origin, era.Modern)
	return notRun(jsonrpc.NewError(jsonrpc.CodeMethodNotFound, words, nil))
}

// answerWhileAway keeps a host that checks on its servers from giving this one up during an outage.
// It takes subscriptions and the log level for the next session.
func answerWhileAway(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	empty := jsonrpc.Value("{}")
	if m.Method == jsonrpc.Ping && c.link.Status().Hello == nil {
		return *answerWith(empty)
	}
	result := c.orFallback(ctx, func(ctx context.Context) reconnect.Result { return next(ctx, c, m) },
		func(waited time.Duration, status reconnect.Status) *reconnect.Result {
			if isAway(waited, status) && (m.Method == jsonrpc.Ping || status.Session == nil) {
				return answerWith(empty)
			}
			return nil
		})
	if result.End != classify.Deliver && result.Succeeded() {
		c.link.Dialer.Subscriptions.Record(m)
	}
	return result
}

// rememberedList serves the first page of a list from memory.
func (c *call) rememberedList(list catalog.List) fallback {
	remembered := sync.OnceValues(func() ([]jsonrpc.Value, bool) { return c.link.Memory.Entry(c.link.Status().Hello).List(list) })
	return func(waited time.Duration, status reconnect.Status) *reconnect.Result {
		if c.request.Field("cursor").IsSet() || !isAway(waited, status) {
			return nil
		}
		items, found := remembered()
		if !found && (waited < emptyListAfter || !status.SigningIn) {
			return nil
		}
		view := catalog.View{ModernServer: status.Protocol == classify.Modern, ModernHost: era.RevisionOf(c.request) != "", Tasks: true}
		visible, _ := c.link.Catalog.Visible(list, items, view)
		if view.ModernHost {
			return answerWith(era.Uncached(list.Result(visible)))
		}
		return answerWith(list.Result(visible))
	}
}

func isAway(waited time.Duration, status reconnect.Status) bool {
	return waited >= rememberedListAfter || status.Outage != nil || status.SigningIn
}
