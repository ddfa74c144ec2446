package reconnect

import (
	"context"
	"errors"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// Hosts allow 3 to 60 s for a start and never retry one that failed, so these are the times after
// which the bridge answers in the server's place. The live answer always comes first.
const (
	rememberedHandshakeAfter = 2 * time.Second
	rememberedListAfter      = 8 * time.Second
	genericHandshakeAfter    = 8 * time.Second  // with nothing remembered and a person signing in
	emptyListAfter           = 15 * time.Second // likewise
	failHandshakeAfter       = 15 * time.Second // with nothing remembered and the server away
	lookEvery                = 250 * time.Millisecond
)

var errStoodIn = errors.New("the bridge answered in the server's place")

// A standIn returns the ending that serves in place of the server's after so long a wait, or nil.
type standIn func(waited time.Duration) *ending

// race runs a call until the server answers or a stand-in is due.
func (l *Link) race(ctx context.Context, c *Call, due standIn) ending {
	ctx, stop := context.WithCancelCause(ctx)
	began, stoodIn, finished := time.Now(), make(chan *ending, 1), make(chan struct{})
	go func() {
		defer close(stoodIn)
		for {
			select {
			case <-finished:
				return
			case <-time.After(lookEvery):
			}
			if end := due(time.Since(began)); end != nil {
				stoodIn <- end
				stop(errStoodIn)
				return
			}
		}
	}()
	end := l.run(ctx, c) // ctx ends with its parent, after the answer has been read
	close(finished)
	early := <-stoodIn
	switch {
	case end.outcome == journal.Answered:
	case early != nil:
		return *early
	case !end.final && !end.problem.Lasting && ctx.Err() == nil:
		if late := due(time.Hour); late != nil && late.own != nil {
			return *late
		}
	}
	return end
}

// relayInitialize answers the host's initialize with the result of the bridge's own.
func (l *Link) relayInitialize(ctx context.Context, c *Call) ending {
	hello := l.hostHello()
	end := l.race(ctx, &Call{}, func(waited time.Duration) *ending {
		if waited < rememberedHandshakeAfter {
			return nil
		}
		if result := l.shelf(hello).Handshake(); result != nil {
			l.log.Info().Msgf("%s has not answered yet: starting from what is remembered", l.origin)
			revision := min(hello.Revision, result.Get("protocolVersion").Text())
			return new(answeredLocally(jsonrpc.NewResult(result.With(jsonrpc.Quote(revision), "protocolVersion"))))
		}
		setback, signingIn := l.lastSetback(), l.signingIn()
		switch {
		case signingIn && waited >= genericHandshakeAfter:
			return new(answeredLocally(jsonrpc.NewResult(era.GenericInitializeResult(hello.Revision))))
		case !signingIn && waited >= failHandshakeAfter && setback != nil && setback.Cause != classify.Credentials:
			return &ending{outcome: journal.NotRun, problem: setback.Problem()}
		}
		return nil
	})
	switch {
	case end.outcome == journal.Answered:
		end.own, c.record.Revision = jsonrpc.NewResult(end.session.result), end.session.revision
	case end.own != nil:
		l.spawn(func() { // a sign-in may yet have to begin; after that, nobody is waiting
			if l.send(l.ctx, &Call{}).err() != nil {
				l.send(l.ctx, &Call{background: true, unattended: true})
			}
		})
	case end.Exchange != nil && end.Answered && end.Rejection != nil && end.Status < 300:
		end.own = end.Rejection // the server's own objection to this host
	}
	return end
}

// listStandIn serves the first page of a list from memory.
func (l *Link) listStandIn(c *Call, list catalog.List) standIn {
	return func(waited time.Duration) *ending {
		if c.message.Field("cursor").IsSet() || !l.isAway(waited) {
			return nil
		}
		items, found := l.shelf(l.hostHello()).List(list)
		if !found && (waited < emptyListAfter || !l.signingIn()) {
			return nil
		}
		l.mu.Lock()
		view := catalog.View{ModernServer: l.dialect == modern, ModernHost: c.revision != ""}
		l.mu.Unlock()
		visible, _ := l.catalog.Visible(list, items, view)
		result := list.Result(visible)
		if view.ModernHost {
			result = era.Uncached(result)
		}
		return new(answeredLocally(jsonrpc.NewResult(result)))
	}
}

// pingStandIn keeps a host that checks on its servers from giving this one up during an outage.
func (l *Link) pingStandIn(waited time.Duration) *ending {
	if !l.isAway(waited) {
		return nil
	}
	return new(answeredLocally(emptyResult()))
}

func emptyResult() *Message { return jsonrpc.NewResult(jsonrpc.Value("{}")) }

func (l *Link) isAway(waited time.Duration) bool {
	setback := l.lastSetback()
	return waited >= rememberedListAfter || setback != nil && setback.Cause != classify.Credentials || l.signingIn()
}

func (l *Link) shelf(hello *era.Hello) catalog.Shelf {
	if l.forLogin {
		hello = nil
	}
	return l.memory.Shelf(hello)
}
