package reconnect

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// maxRemedies bounds a call's refreshes: a source applies each once, but adopting another's token does not count.
const maxRemedies = 10

// refreshes keeps controls apart from the refreshes that could cause their refusal.
type refreshes struct {
	begun, running atomic.Int64
	// denied is the last harmless request that was refused its credentials while no refresh ran.
	// It serves the writes whose refusal is read only after those credentials have been replaced.
	denied    atomic.Pointer[denial]
	succeeded wait.Signal
}

type denial struct {
	session session.Session
	*transport.Exchange
}

// around sends a harmless request, and reports whether no refresh ran meanwhile.
func (r *refreshes) around(s session.Session, send func() *transport.Exchange) (x *transport.Exchange, undisturbed bool) {
	begun, running := r.begun.Load(), r.running.Load()
	x = send()
	undisturbed = running == 0 && r.begun.Load() == begun
	if undisturbed && auth.Rejects(x.Status, nil) {
		r.denied.Store(&denial{s, x})
	}
	return x, undisturbed
}

// control sends a harmless request the way that a refused one went, and says how the two compare.
func (l *Link) control(ctx context.Context, s session.Session, refused *transport.Exchange) classify.Result {
	ctx, cancel := context.WithTimeout(ctx, shortestStep)
	defer cancel()
	request := session.Request{URL: refused.URL, Replayable: !refused.Redirected}
	x, undisturbed := l.refreshes.around(s, func() *transport.Exchange {
		x := s.Control(ctx, request)
		if x.Status == 0 && ctx.Err() == nil { // a dead connection says nothing
			x = s.Control(ctx, request)
		}
		return x
	})
	if errors.Is(ctx.Err(), context.Canceled) {
		return classify.GaveUp
	}
	works := l.diagnose(s, x)
	if cause := classify.SignOf(x.Attempt).Cause; !works && cause != classify.Credentials && cause != classify.Moved && x.RetryAfter() == 0 {
		l.suspect(s, byList)
	}
	if auth.Rejects(refused.Status, nil) && (!undisturbed || x.Credentials() != refused.Credentials()) {
		switch earlier := l.refreshes.denied.Load(); {
		case earlier != nil && earlier.session == s && earlier.Credentials() == refused.Credentials():
			x, works = earlier.Exchange, false
		case !undisturbed: // otherwise they differ only as signatures do, or the new ones are refused as well
			return classify.GaveUp
		}
	}
	switch {
	case works:
		return classify.Done
	case classify.Alike(refused.Attempt, x.Attempt):
		return classify.RefusedAlike
	}
	return classify.GaveUp
}

// refresh gets better credentials than those that x was refused with, or says why it cannot.
func (l *Link) refresh(ctx context.Context, x *transport.Exchange, budget *retryBudget, tried *[]auth.Remedy) *transport.Problem {
	problem := x.Problem()
	if len(*tried) >= maxRemedies {
		problem.Advice = "New credentials were rejected too"
		return &problem
	}
	for {
		remedy, err := l.refreshOnce(ctx, budget, auth.Rejection{
			Status: x.Status, Sent: x.SentHeader, Received: x.Header, Tried: *tried, Unattended: budget.unattended(),
		})
		if err == nil {
			l.log.Debug().Msgf("credentials renewed (%s)", remedy)
			*tried = append(*tried, remedy)
			l.refreshes.succeeded.Raise()
			budget.pauses.Reset() // the next attempt has nothing to wait for
			return nil
		}
		problem.Advice = text.Sanitize(err.Error())
		if !errors.Is(err, auth.ErrUnavailable) {
			problem.Lasting = !errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
			return &problem
		}
		if budget.endless() || !budget.wait(ctx, 0) {
			return &problem
		}
	}
}

func (l *Link) refreshOnce(ctx context.Context, budget *retryBudget, rejection auth.Rejection) (auth.Remedy, error) {
	if budget.waiter != ForTerminal {
		var cancel context.CancelFunc
		ctx, cancel = budget.step(ctx)
		defer cancel()
	}
	l.refreshes.running.Add(1)
	defer l.refreshes.running.Add(-1)
	l.refreshes.begun.Add(1)
	return l.config.Credentials.Refresh(ctx, rejection)
}
