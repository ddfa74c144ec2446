package reconnect

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// shortestStep is what a sign-in, a list or a probe may take, however little time is left.
const shortestStep = 10 * time.Second

// A retryBudget is how long one call goes on waiting. It counts time awake, from the call's first wait.
type retryBudget struct {
	clock    *clock
	waiter   Waiter
	limit    time.Duration
	deadline time.Duration // on the clock; 0 before the first wait
	pauses   wait.Backoff
	spent    bool
}

func (l *Link) newBudget(waiter Waiter) retryBudget {
	b := retryBudget{clock: &l.clock, waiter: waiter, limit: l.config.RetryFor}
	if b.endless() {
		b.pauses = wait.Idle()
	}
	return b
}

func (b *retryBudget) endless() bool    { return b.waiter == ForBackground }
func (b *retryBudget) unattended() bool { return b.waiter == ForBackground || b.waiter == ForNobody }

func (b *retryBudget) left() time.Duration {
	now := b.clock.awakeFor()
	if b.deadline == 0 || b.endless() {
		b.deadline = now + b.limit
	}
	return b.deadline - now
}

// renew starts the count afresh, after a pause that the server asked for.
func (b *retryBudget) renew(after time.Duration) {
	b.deadline = b.clock.awakeFor() + after + b.limit
	b.pauses.Reset()
}

// spend ends the retries: waiting cannot help.
func (b *retryBudget) spend() { b.spent = true }

// step limits one step of a recovery.
func (b *retryBudget) step(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(b.left(), shortestStep))
}

// wait sleeps until the next attempt is due, and reports whether there is to be one. The first always is.
func (b *retryBudget) wait(ctx context.Context, atLeast time.Duration) bool {
	first, left := !b.pauses.Started(), max(b.left(), 0)
	if b.spent || !b.endless() && (atLeast > left || left == 0 && !first) {
		return false
	}
	return wait.Sleep(ctx, max(atLeast, min(b.pauses.Next(), left)))
}
