// Package wait has the pauses that end early with their context.
package wait

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Sleep pauses, and reports false if ctx has ended.
func Sleep(ctx context.Context, duration time.Duration) bool { return AtMost(ctx, duration, nil) }

// AtMost waits for the event, but no longer than the limit. It reports false if ctx has ended.
func AtMost(ctx context.Context, limit time.Duration, event <-chan struct{}) bool {
	if limit > 0 {
		select {
		case <-time.After(limit):
		case <-event:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// For waits for the event, and reports false if ctx has ended.
func For(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A Signal wakes all who wait for the next of a recurring event. The zero value is ready, and safe for concurrent use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Raise closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise says that the event has happened.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// A Backoff spaces retries: the first is immediate, and later pauses grow, with jitter.
// The zero value suits a call that is waiting, and pauses for at most 2 s.
type Backoff struct {
	first, longest time.Duration
	pauses         *backoff.ExponentialBackOff
}

// Idle returns a backoff for work that nobody waits for. It pauses for at most 10 s.
func Idle() Backoff { return Backoff{first: 250 * time.Millisecond, longest: 8 * time.Second} }

// Rare returns a backoff for background work that may never succeed. It pauses for at most 5 minutes.
func Rare() Backoff { return Backoff{first: time.Second, longest: 4 * time.Minute} }

// Next returns the pause before the next try.
func (b *Backoff) Next() time.Duration {
	if b.pauses != nil {
		return b.pauses.NextBackOff()
	}
	b.pauses = &backoff.ExponentialBackOff{
		InitialInterval: cmp.Or(b.first, 20*time.Millisecond), MaxInterval: cmp.Or(b.longest, 1600*time.Millisecond),
		Multiplier: 1.8, RandomizationFactor: 0.25,
	}
	return 0
}

// Started reports whether Next has been called since the last Reset.
func (b *Backoff) Started() bool { return b.pauses != nil }

// Reset makes the next try immediate.
func (b *Backoff) Reset() { b.pauses = nil }
