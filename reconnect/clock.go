package reconnect

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	tickEvery = time.Second
	// A gap this long between two looks at the wall clock means that the computer has slept.
	sleptAfter = 5 * time.Second
)

var errSlept = errors.New("the computer slept")

// A clock notices sleep and suspension, after which no connection can be trusted and no timer knows it.
type clock struct {
	onWaking func(gap time.Duration)

	mu       sync.Mutex // guards the rest
	lastSeen time.Time
	total    time.Duration // awake until then
	awake    context.Context
	slept    context.CancelCauseFunc
}

func (c *clock) start(onWaking func(time.Duration)) {
	c.onWaking, c.lastSeen = onWaking, time.Now()
	c.awake, c.slept = context.WithCancelCause(context.Background())
}

// untilSleep returns a context that ends when the computer next wakes.
func (c *clock) untilSleep() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.awake
}

func (c *clock) watch(ctx context.Context) {
	for wait.Sleep(ctx, tickEvery) {
		c.check()
	}
}

// check also runs before each call, which may come sooner after waking than the next tick.
func (c *clock) check() { c.awakeFor() }

func (c *clock) awakeFor() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	gap := now.Round(0).Sub(c.lastSeen.Round(0)) // on the wall clock: the monotonic one may stop during sleep
	c.total += min(now.Sub(c.lastSeen), 2*tickEvery)
	if c.lastSeen = now; gap >= sleptAfter {
		c.onWaking(gap)
		c.slept(errSlept)
		c.awake, c.slept = context.WithCancelCause(context.Background())
	}
	return c.total
}

// Awake returns how long the computer has been awake since the link was made.
func (l *Link) Awake() time.Duration { return l.clock.awakeFor() }

// slept makes calls wait for a probe on a new connection.
func (l *Link) slept(gap time.Duration) {
	l.client.DropConnections()
	if s := l.current(); s != nil {
		l.suspect(s, byPing)
		l.ConnectSoon() // an idle HTTP+SSE stream has no other way to be found dead
	}
	l.Go(func(context.Context) { l.Journal.Slept() })
	l.log.Info().Msgf("the clock jumped by %s: checking the connection", gap.Round(time.Second))
}
