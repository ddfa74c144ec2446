package session

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	// ReopenPause spaces the requests for a stream that is closed at once, again and again.
	ReopenPause = 250 * time.Millisecond
	// ResumeTimeout is how long a resume may bring no event while there is another way.
	ResumeTimeout = 3 * time.Second
	// LongestPause is all that a server can ask for before a stream is reopened.
	LongestPause = 5 * time.Minute
)

// keepOpen reopens a stream of notifications until ctx ends, when it returns nil, or until the
// server shows that it has none, when it returns that exchange.
func (b *base) keepOpen(ctx context.Context, open func() *transport.Exchange) *transport.Exchange {
	pauses, longPauses, owner := wait.Idle(), wait.Rare(), b.dialer.Owner
	var worked bool
	var retry time.Duration
	var tried []auth.Remedy
	for {
		renewed, remedies := owner.Renewed(), len(tried)
		x := open()
		if ctx.Err() != nil {
			return nil
		}
		least := x.RetryAfter()
		switch classify.FateOfStream(x.Attempt, worked) {
		case classify.StreamEnded:
			if x.Retry > 0 {
				retry = x.Retry
			}
			if worked, tried, least = true, nil, max(retry, ReopenPause-x.Age); x.Messages > 0 || x.Age >= stableAfter {
				pauses.Reset()
			}
			owner.StreamEnded(x)
		case classify.StreamFailed:
			owner.Recover(ctx, b.self, x, &tried)
		case classify.StreamRefused:
			if !owner.Recover(ctx, b.self, x, &tried) && (!x.WantsSignIn() || b.terms.Hello.IsModern()) {
				return x
			}
		case classify.StreamAbsent:
			return x
		case classify.StreamBusy:
		}
		if classify.StreamNeedsChange(x.Attempt, len(tried) != remedies, x.Age >= stableAfter) {
			wait.AtMost(ctx, longPauses.Next(), renewed)
		} else {
			longPauses.Reset()
		}
		if !wait.Sleep(ctx, min(max(least, pauses.Next()), LongestPause)) {
			return nil
		}
	}
}
