package reconnect

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// A probe is what must be answered before calls go on: a write is not risked on a link that has just failed.
type probe int

const (
	noProbe probe = iota
	byPing        // after a loss
	byList        // after a refusal, which a ping may escape
)

// health is what is known of the link. It is guarded by the link's mutex.
type health struct {
	connected        bool // there has been a session
	probe            probe
	repair           *repair       // under way
	failure          *connectError // of the last repair, if it failed
	failures         int           // repairs in a row
	failedHandshakes int           // ever
	notBefore        time.Time
	outage           wait.Backoff  // between repairs that fail
	churn            wait.Backoff  // between sessions that are rejected at once
	recovered        chan struct{} // closed when a repair succeeds
}

// A repair is one try, shared by all waiting calls, to get a session that answers.
type repair struct {
	done    chan struct{}
	failure *connectError
}

func (h *health) pause(duration time.Duration) {
	if due := time.Now().Add(duration); due.After(h.notBefore) {
		h.notBefore = due
	}
}

func (l *Link) suspect(s session.Session, probe probe) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == s {
		l.health.probe = max(l.health.probe, probe)
	}
}

// lose gives up a session that the server no longer knows. Calls in flight on it go on.
func (l *Link) lose(s session.Session, why string) {
	l.mu.Lock()
	current := l.session == s
	if current {
		if l.session = nil; s.HasWorked() {
			l.health.churn.Reset()
		}
		l.health.pause(l.health.churn.Next())
	}
	s.End()
	l.mu.Unlock()
	if current {
		l.Catalog.Invalidate()
		l.Journal.SessionLost()
		l.log.Info().Msgf("the session is gone: %s", why)
		l.ConnectSoon()
	}
}

func (l *Link) recovered() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health.recovered
}

func (l *Link) failedHandshakes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health.failedHandshakes
}

func (l *Link) isHealthy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed || l.session != nil && l.health.probe == noProbe
}

// sessionOrRepair starts a repair if one is needed. With one, it returns the last failure too.
func (l *Link) sessionOrRepair() (session.Session, *repair, *connectError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := &l.health
	switch {
	case l.closed:
		return nil, nil, newConnectError(l.client.Failure(ErrClosed), true)
	case h.repair == nil && l.session != nil && h.probe == noProbe:
		return l.session, nil, nil
	case h.repair == nil:
		repair, pause := &repair{done: make(chan struct{})}, time.Until(h.notBefore)
		h.repair = repair
		l.workers.Go(func() { l.repair(repair, pause) })
	}
	return l.session, h.repair, h.failure
}

func (l *Link) repair(repair *repair, pause time.Duration) {
	defer close(repair.done)
	wait.Sleep(l.ctx, pause)
	l.mu.Lock()
	old, hello, h := l.session, l.hello, l.health
	l.health.probe = noProbe
	l.mu.Unlock()

	var fresh session.Session
	if old != nil {
		fresh, repair.failure = l.revive(old, h)
	}
	if fresh == nil && (old == nil || old.Context().Err() != nil) {
		fresh, repair.failure = l.handshake(l.ctx, hello)
	}
	if fresh != nil {
		if fresh.Start(h.connected); fresh.Context().Err() != nil {
			fresh, repair.failure = nil, newConnectError(l.client.Failure(session.ErrLost), false)
		}
	}
	if repair.failure != nil {
		l.repairFailed(repair.failure)
	} else {
		l.repaired(fresh, hello)
	}
}

func (l *Link) repairFailed(failure *connectError) {
	l.mu.Lock()
	h := &l.health
	wasDown := h.failure != nil && h.failure.cause != classify.Credentials
	h.repair, h.failure, h.failures = nil, failure, h.failures+1
	if h.probe = byPing; classify.SignOf(failure.Attempt).Fate == classify.Refused || failure.RetryAfter() > 0 && h.failures < pausedRepairs {
		h.probe = byList
	}
	h.pause(max(h.outage.Next(), min(failure.RetryAfter(), l.config.RetryFor)))
	l.mu.Unlock()
	if !wasDown && failure.cause != classify.Credentials && failure.cause != classify.Era && l.ctx.Err() == nil {
		l.Journal.Unreachable()
		l.log.Warn().Msg(failure.problem.Seen)
	}
}

// repaired adopts a fresh session, if there is one and the host is still the one that it was opened for.
func (l *Link) repaired(fresh session.Session, hello *era.Hello) {
	l.mu.Lock()
	h := &l.health
	wasDown := h.failure != nil && h.failure.cause != classify.Credentials
	h.repair, h.failure, h.failures = nil, nil, 0
	h.outage.Reset()
	close(h.recovered)
	h.recovered = make(chan struct{})
	adopted := fresh != nil && l.hello == hello && !l.closed && fresh.Context().Err() == nil
	if adopted {
		l.session, h.probe, h.connected = fresh, noProbe, true
	} else if fresh != nil {
		h.pause(h.churn.Next())
	}
	l.mu.Unlock()
	switch {
	case adopted:
		l.announce(fresh.Terms())
	case fresh != nil:
		l.deleteSession(fresh)
	case wasDown:
		l.log.Info().Msgf("%s is back", l.Origin)
		l.host.MayHaveMissed()
	}
}

func (l *Link) announce(terms *session.Terms) {
	transport := string(terms.Protocol) + ", "
	if terms.IsModern() {
		transport = ""
	}
	l.log.Info().Msgf("connected to %s (%srevision %s)", l.Origin, transport, terms.Revision)
	l.host.MayHaveMissed()
	l.Go(func(context.Context) { l.host.Connected(terms) })
}
