package session

import (
	"context"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// heldAfter is when a POST that is still open may be waiting for the answer to a question.
const heldAfter = 500 * time.Millisecond

// initialize is the legacy handshake. The session is not shared before its end, so nothing overtakes it.
func (b *base) initialize(ctx context.Context, tap Tap) (x *transport.Exchange, opened bool) {
	x = b.own(ctx, Request{Message: jsonrpc.NewRequest(jsonrpc.Initialize, b.terms.Hello.Params), Replayable: true, Tap: tap})
	if x.Answer == nil || x.RPCError {
		return x, false
	}
	b.terms.Result, b.terms.Revision = x.Answer.Result, text.Sanitize(x.Answer.Field("protocolVersion").Text())
	b.shareTerms()
	confirmed := b.confirm(ctx)
	if classify.SignOf(confirmed.Attempt).Fate == classify.Lost && ctx.Err() == nil {
		confirmed = b.confirm(ctx)
	}
	b.born.Store(new(time.Now()))
	switch cause := classify.SignOf(confirmed.Attempt).Cause; {
	case confirmed.Answered:
		return x, true
	case cause == classify.Credentials, cause == classify.RateLimit, !confirmed.Sent:
		return confirmed, false
	case cause == classify.Session && confirmed.Text != "": // another replica would take the next request, and not be initialized
		return b.dialer.Client.Failure(ErrNotKept), false
	case confirmed.Status == http.StatusNotFound:
		confirmed = b.dialer.Client.Failure(ErrNotKept)
	}
	// A server that fails only on the notification still has a session worth using.
	if works, _ := classify.Diagnose(b.Control(ctx, Request{Replayable: true}).Attempt); !works {
		return confirmed, false
	}
	return x, true
}

// confirm posts notifications/initialized. A server may hold that POST until it has the host's roots, which
// the host gives only after its own handshake. So a question that awaits the host counts as acceptance,
// and the POST goes on.
func (b *base) confirm(ctx context.Context) *transport.Exchange {
	posting, abort := context.WithCancelCause(b.ctx)
	posted := make(chan *transport.Exchange, 1)
	go func() {
		defer abort(nil)
		posted <- b.once(posting, jsonrpc.NewNotification(jsonrpc.Initialized, nil))
	}()
	for {
		select {
		case x := <-posted:
			return x
		case <-ctx.Done():
			abort(context.Cause(ctx))
			return <-posted
		case <-time.After(heldAfter):
			if b.questions.awaitHost() {
				return b.dialer.Client.Local(nil)
			}
		}
	}
}
