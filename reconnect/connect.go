package reconnect

import (
	"context"
	"errors"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

var errNoAnswerYet = errors.New("it has not answered yet")

// A connectError is a failed handshake or probe. The calls that wait for it share it.
type connectError struct {
	*transport.Exchange
	cause   classify.Cause
	problem transport.Problem // Lasting, if waiting will not help
}

func newConnectError(x *transport.Exchange, final bool) *connectError {
	failure := &connectError{Exchange: x, cause: classify.SignOf(x.Attempt).Cause, problem: x.Problem()}
	failure.problem.Lasting = failure.problem.Lasting || final
	return failure
}

// Connect waits for a session that works. Without one, the result has the problem and its exchange.
func (l *Link) Connect(ctx context.Context, waiter Waiter) Result {
	budget := l.newBudget(waiter)
	s, failure := l.connect(ctx, &budget, new([]auth.Remedy))
	if failure != nil {
		return Result{End: classify.ReportNotRun, Kind: classify.Read, Problem: failure.problem, Exchange: new(*failure.Exchange)}
	}
	return Result{End: classify.Deliver, Kind: classify.Read, Session: s}
}

// ConnectSoon connects in the background, so that an idle host gets its notifications again.
func (l *Link) ConnectSoon() {
	if l.reconnecting.CompareAndSwap(false, true) {
		l.Go(func(ctx context.Context) {
			for again := true; again && ctx.Err() == nil; {
				l.Connect(ctx, ForBackground)
				l.reconnecting.Store(false)
				again = !l.isHealthy() && l.reconnecting.CompareAndSwap(false, true)
			}
		})
	}
}

// connect waits for repairs of the link, and renews the credentials that they were refused with.
func (l *Link) connect(ctx context.Context, budget *retryBudget, tried *[]auth.Remedy) (session.Session, *connectError) {
	for seenFailure := false; ; {
		s, failure := l.ready(ctx, budget, seenFailure)
		if failure == nil {
			return s, nil
		}
		recovered := l.recovered()
		if failure.cause == classify.Credentials && !failure.problem.Lasting && ctx.Err() == nil {
			problem := l.refresh(ctx, failure.Exchange, budget, tried)
			if seenFailure = false; problem == nil {
				continue
			}
			failure = &connectError{Exchange: failure.Exchange, cause: failure.cause, problem: *problem}
			if !budget.endless() {
				return nil, failure
			}
		}
		seenFailure = true
		switch pause := failure.RetryAfter(); {
		case errors.Is(failure.Err, ErrClosed), ctx.Err() != nil:
			return nil, failure
		case budget.endless():
			if !wait.AtMost(ctx, min(max(pause, budget.pauses.Next()), session.LongestPause), recovered) {
				return nil, failure
			}
		case failure.problem.Lasting, pause >= budget.left(): // otherwise the link spaces its own tries
			return nil, failure
		}
	}
}

// ready returns a session that is believed to work, or why the next repair has found none.
// A call gives up only on a server that it has seen fail, and never on a first handshake: that may be a cold start.
func (l *Link) ready(ctx context.Context, budget *retryBudget, seenFailure bool) (session.Session, *connectError) {
	for {
		s, repair, last := l.sessionOrRepair()
		if repair == nil {
			return s, last
		}
		var expiry <-chan time.Time
		switch left := budget.left(); {
		case budget.endless():
		case seenFailure:
			expiry = time.After(left)
		case s != nil:
			expiry = time.After(max(left, shortestStep))
		}
		select {
		case <-repair.done:
			if repair.failure == nil {
				continue
			}
			return nil, repair.failure
		case <-expiry:
			if budget.left() > 0 { // the computer slept
				continue
			}
		case <-ctx.Done():
		}
		if last == nil {
			last = newConnectError(l.client.Failure(errNoAnswerYet), false)
		}
		return nil, &connectError{Exchange: last.Exchange, problem: last.problem}
	}
}

// reconnected reports whether a session has replaced the old one, with no handshake failing on the way.
func (l *Link) reconnected(ctx context.Context, budget *retryBudget, old session.Session, failedBefore int) bool {
	s, failure := l.ready(ctx, budget, false)
	return failure == nil && s != old && l.failedHandshakes() == failedBefore
}
