package transport

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// A write that crosses a server's FIN, or leaves on a dead connection, has an unknown outcome. So an
// HTTP/1.1 connection rests only for as long as this server has been seen to allow. To spare an agent a
// new connection after each pause, one unused one is kept ready, and replaced before it gets too old.
const (
	// maxRest holds for every server: nothing shows whether a resting connection still leads anywhere.
	maxRest = 4 * time.Second
	// assumedRest is the shortest keep-alive time that servers are set to.
	assumedRest = time.Second
	// A connection is watched for this long to learn the server's limit, and another after relearnAfter.
	watchFor     = maxRest + 500*time.Millisecond
	relearnAfter = 5 * time.Minute

	spareFor   = 2 * time.Minute      // after the last call
	slowDial   = 5 * time.Millisecond // a quicker one is not worth saving
	sweepEvery = 250 * time.Millisecond
)

// A restLimit is how long the server leaves one kind of connection open: used ones, or unused ones.
type restLimit struct {
	seen      time.Duration
	learnedAt time.Time
	watching  bool
}

func (l *restLimit) isDue() bool { return !l.watching && time.Since(l.learnedAt) > relearnAfter }

func (p *pool) limitOf(c *conn) *restLimit {
	if c.used {
		return &p.usedLimit
	}
	return &p.unusedLimit
}

// restLeft returns how much longer a request may be sent on a resting connection. A dial takes at
// least the round trip that the request must be ahead of the FIN.
func (p *pool) restLeft(c *conn) time.Duration {
	margin := min(max(c.dialTook, 100*time.Millisecond), 800*time.Millisecond)
	return min(maxRest, max(p.limitOf(c).seen, assumedRest)-margin) - time.Since(c.idleSince)
}

// rest adds a connection to the idle ones. The caller holds mu.
func (p *pool) rest(c *conn) {
	c.idleSince = time.Now()
	if p.idle = append(p.idle, c); p.sweeper == nil {
		p.sweeper = time.AfterFunc(sweepEvery, p.sweep)
	}
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	wantsSpare := p.dialTook >= slowDial && time.Since(p.lastCall) < spareFor
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		if p.restLeft(c) > 0 && c.Err() == nil {
			return false
		}
		if limit := p.limitOf(c); wantsSpare && limit.isDue() && c.Err() == nil {
			limit.watching = true
			go p.watch(p.background, c, limit)
		} else {
			go c.Close() // TLS sends close_notify, which can block
		}
		return true
	})
	covered := slices.ContainsFunc(p.idle, func(c *conn) bool { return p.restLeft(c) > p.dialTook+2*sweepEvery })
	if wantsSpare && !p.dialingSpare && !covered && (p.unusedLimit.seen >= 2*time.Second || p.unusedLimit.isDue()) {
		p.dialingSpare = true
		go p.dialSpare(p.background)
	}
	if p.sweeper = nil; wantsSpare || len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(sweepEvery, p.sweep)
	}
}

// dialSpare uses its first connection only to see whether the server closes unused ones.
func (p *pool) dialSpare(ctx context.Context) {
	c, err := p.connect(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.dialingSpare = false; {
	case err != nil:
		p.lastCall = time.Time{}
	case ctx.Err() != nil, c.multiplexed:
		p.lastCall = time.Time{}
		go c.Close()
	case p.unusedLimit.seen < 2*time.Second:
		c.idleSince, p.unusedLimit.watching = time.Now(), true
		go p.watch(ctx, c, &p.unusedLimit)
	default:
		p.rest(c)
	}
}

// watch learns a limit from a connection that will not be used again. Servers close on a coarse
// timer, so only whole seconds count.
func (p *pool) watch(ctx context.Context, c *conn, limit *restLimit) {
	defer c.Close()
	open, closed := context.WithTimeout(ctx, watchFor-time.Since(c.idleSince))
	defer closed()
	check := func(c *http.ClientConn) {
		if c.Err() != nil {
			closed()
		}
	}
	c.SetStateHook(check)
	check(c.ClientConn)
	<-open.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit.watching = false; ctx.Err() == nil {
		if limit.seen, limit.learnedAt = time.Since(c.idleSince), time.Now(); limit.seen < watchFor {
			limit.seen = limit.seen.Truncate(time.Second)
		}
	}
}
