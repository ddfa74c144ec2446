package reconnect

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	tickEvery = time.Second
	// A gap this long between two looks at the wall clock means that the computer has slept.
	sleptAfter = 5 * time.Second
)

var errSlept = errors.New("the computer slept")

// A clock notices sleep, after which no connection can be trusted and no timer knows it.
type clock struct {
	mu       sync.Mutex
	lastSeen time.Time // on the wall clock: the monotonic one stops during sleep
	awake    context.Context
	slept    context.CancelCauseFunc
}

func (c *clock) start() {
	c.lastSeen = time.Now().Round(0)
	c.awake, c.slept = context.WithCancelCause(context.Background())
}

// untilSleep returns a context that ends when the computer next wakes.
func (c *clock) untilSleep() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.awake
}

func (l *Link) watchClock() {
	for sleep(l.ctx, tickEvery, nil) {
		l.checkClock(time.Now())
	}
}

// checkClock also runs before each call, which may come sooner after waking than the next tick.
func (l *Link) checkClock(now time.Time) {
	c := &l.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	gap := now.Round(0).Sub(c.lastSeen)
	if c.lastSeen = now.Round(0); gap < sleptAfter {
		return
	}
	l.client.DropConnections()
	l.mu.Lock()
	l.health.sick = true
	l.mu.Unlock()
	if l.hasSession() { // an idle HTTP+SSE stream has no other way to be found dead
		l.spawn(func() { l.send(l.ctx, &Call{unattended: true}) })
	}
	c.slept(errSlept)
	c.awake, c.slept = context.WithCancelCause(context.Background())
	l.journal.Slept()
	l.log.Info().Msgf("the clock jumped by %s: checking the connection", gap.Round(time.Second))
}
