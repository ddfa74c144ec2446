package reconnect

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// With jitter these come to at most 2 s while a call waits, and 10 s while nobody does.
	longestPause     = 1600 * time.Millisecond
	longestIdlePause = 8 * time.Second
	firstPause       = 20 * time.Millisecond

	// shortestStep is what a sign-in or a list may take, however little patience is left.
	shortestStep = 10 * time.Second
)

// A pace spaces retries: the first is immediate, and later ones back off with jitter.
type pace struct {
	first, longest time.Duration
	backoff        *backoff.ExponentialBackOff
}

func (p *pace) next() time.Duration {
	if p.backoff != nil {
		return p.backoff.NextBackOff()
	}
	p.backoff = backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(cmp.Or(p.first, firstPause)), backoff.WithMaxInterval(cmp.Or(p.longest, longestPause)),
		backoff.WithMultiplier(1.8), backoff.WithRandomizationFactor(0.25), backoff.WithMaxElapsedTime(0),
	)
	return 0
}

func (p *pace) reset() { p.backoff = nil }

// patience is how long one call goes on waiting. Its clock starts at the call's first wait.
type patience struct {
	limit    time.Duration
	endless  bool
	deadline time.Time
	pace     pace
	tested   bool // by a failure: a call gives up only on a server that it has seen fail
}

type pause struct {
	atLeast time.Duration
	paced   bool // the link spaces its own tries, so a waiting call adds nothing
}

func (p *patience) start(c *Call, retryFor time.Duration) {
	p.limit = cmp.Or(p.limit, retryFor)
	if p.endless = c.background || c.stream != nil; p.endless {
		p.pace = pace{first: reopenPause, longest: longestIdlePause}
	}
}

func (p *patience) left() time.Duration {
	if p.deadline.IsZero() {
		p.deadline = time.Now().Add(p.limit)
	}
	return time.Until(p.deadline)
}

// renew starts the clock afresh, after a pause that the server asked for.
func (p *patience) renew(after time.Duration) {
	p.deadline = time.Now().Add(after + p.limit)
	p.pace.reset()
}

func (p *patience) stepDeadline() time.Time { return time.Now().Add(max(p.left(), shortestStep)) }

// expiry fires when a call that has seen the link fail should stop waiting for it.
func (p *patience) expiry() <-chan time.Time {
	if left := p.left(); p.tested && !p.endless {
		return time.After(left)
	}
	return nil
}

// wait sleeps until the next attempt is due, and reports whether there is to be one.
// An endless wait is cut short when somebody else has found the server to be back.
func (p *patience) wait(ctx context.Context, pause pause, recovered <-chan struct{}) bool {
	firstRetry := p.pace.backoff == nil && !pause.paced
	p.tested = p.tested || pause.paced
	delay := time.Duration(0)
	if p.endless || !pause.paced {
		delay = p.pace.next()
	}
	if !p.endless {
		left := max(p.left(), 0)
		if pause.atLeast > left || left == 0 && !firstRetry {
			return false
		}
		delay, recovered = min(delay, left), nil
	}
	return sleep(ctx, pause.atLeast, nil) && sleep(ctx, delay-pause.atLeast, recovered)
}

// sleep reports false if ctx has ended.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func awaitEither(ctx context.Context, event <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-event:
	}
}
