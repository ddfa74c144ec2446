package reconnect

import (
	"context"
	"errors"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const (
	// noWait means that the cause is mended, so the next attempt has nothing to wait for.
	noWait time.Duration = -1

	maxRemedies = 10 // a source applies each once, but adopting another's token does not count
	maxSwitches = 3  // of era, for one write; a read outlasts a deploy in which replicas of both eras take turns

	// unreadyPause lets a server act on notifications/initialized after it has acknowledged it.
	unreadyPause = 200 * time.Millisecond
)

// mend removes the cause of a failure. It returns how long to wait at least, or why it cannot.
func (l *Link) mend(ctx context.Context, c *Call, r report) (wait time.Duration, unmendable *transport.Problem) {
	problem := r.Problem()
	if r.final || problem.Lasting || c.pinned != nil && c.pinned.isGone() && !c.isControl {
		return 0, &problem
	}
	switch r.Cause {
	case classify.Credentials:
		return l.refresh(ctx, c, r)
	case classify.Unready:
		return unreadyPause, nil
	case classify.Headers:
		if c.lists++; c.lists > 1 || !c.isToolCall() || l.freshTools(ctx, c, l.sequence.Add(1)).err != nil {
			c.keepRejection(r)
			return 0, &problem
		}
		return noWait, nil
	case classify.Era:
		l.eraChanged(r.Exchange)
		if c.keepRejection(r); c.kind == classify.Write && !r.shared {
			if c.switches++; c.switches > maxSwitches {
				return 0, &problem
			}
		}
		fallthrough
	case classify.Session:
		if !r.shared {
			l.lose(r.session, problem.Seen)
		}
		if c.pinned != nil {
			return 0, &problem
		}
	default:
	}
	return 0, nil
}

// keepRejection makes the server's own error the call's answer, should there be no further attempt.
func (c *Call) keepRejection(r report) {
	if r.Answered && !r.shared && !c.mayHaveRun {
		rejection := delivered(r)
		c.fallback = &rejection
	}
}

func (l *Link) refresh(ctx context.Context, c *Call, r report) (time.Duration, *transport.Problem) {
	problem := r.Problem()
	if len(c.remedies) >= maxRemedies {
		problem.Advice = "New credentials were rejected too"
		return 0, &problem
	}
	if !l.forLogin { // at a terminal, the sign-in's own limit is the only one
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, c.patience.stepDeadline())
		defer cancel()
	}
	remedy, err := l.config.Credentials.Refresh(ctx, auth.Rejection{
		Status: r.Status, Sent: r.SentHeader, Received: r.Header, Tried: c.remedies, Unattended: c.unattended,
	})
	if err == nil {
		l.log.Debug().Msgf("%s: credentials renewed (%s)", c.name(), remedy)
		c.remedies = append(c.remedies, remedy)
		return noWait, nil
	}
	problem.Advice = text.Sanitize(err.Error())
	if !errors.Is(err, auth.ErrUnavailable) {
		problem.Lasting = ctx.Err() == nil
		return 0, &problem
	}
	if !c.mayHaveRun {
		c.problem = problem
	}
	return 0, nil
}
