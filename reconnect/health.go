package reconnect

import (
	"context"
	"errors"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// health is what is known of the link. It is guarded by the link's mutex.
type health struct {
	connected bool    // there has been a session
	sick      bool    // something failed since the last probe began
	repair    *repair // under way
	setback   *report // of the last repair, if it failed
	failures  int     // repairs in a row
	notBefore time.Time
	outage    pace          // between repairs that fail
	churn     pace          // between sessions that are rejected at once
	recovered chan struct{} // closed when a repair succeeds
}

// A repair is one try, shared by all waiting calls, to get a session that answers.
// It mends nothing: each waiter takes a setback to the retry loop as its own.
type repair struct {
	done    chan struct{}
	setback *report
}

func newHealth() health { return health{recovered: make(chan struct{})} }

func (h *health) sessionLost(hadWorked bool) {
	if hadWorked {
		h.churn.reset()
	}
	if due := time.Now().Add(h.churn.next()); due.After(h.notBefore) {
		h.notBefore = due
	}
}

// suspect makes calls wait until a probe has been answered: a write is not risked on a sick link.
func (l *Link) suspect(s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.health.sick = l.health.sick || l.session == s
}

// lastSetback is not nil while the link is known to be down.
func (l *Link) lastSetback() *report {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health.setback
}

func (l *Link) recovered() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health.recovered
}

// ready returns a session that is believed to work, or why there is none.
func (l *Link) ready(ctx context.Context, c *Call) (*session, *report) {
	for {
		l.mu.Lock()
		h, s := &l.health, l.session
		switch {
		case l.closed:
			l.mu.Unlock()
			return nil, l.setback(l.client.Failure(ErrClosed), true)
		case h.repair == nil && s != nil && !h.sick:
			l.mu.Unlock()
			return s, nil
		case h.repair == nil:
			repair := &repair{done: make(chan struct{})}
			h.repair = repair
			l.workers.Go(func() { l.repair(repair) })
		}
		repair, last := h.repair, h.setback
		l.mu.Unlock()

		select {
		case <-repair.done:
			if repair.setback == nil {
				continue
			}
			last = repair.setback
		case <-c.patience.expiry():
		case <-ctx.Done():
		}
		if last == nil {
			last = l.setback(l.client.Failure(errNoAnswerYet), false)
		}
		own := *last // each waiter closes and changes its report
		facts := *own.Exchange
		own.Exchange = &facts
		return nil, &own
	}
}

var errNoAnswerYet = errors.New("it has not answered yet")

// setback reports a failed handshake or probe to the calls that wait for it.
func (l *Link) setback(x *transport.Exchange, final bool) *report {
	cause := classify.Judge(x.Attempt, classify.Attempt{}).Cause
	if cause == classify.Headers || cause == classify.Unready {
		cause = classify.NoCause
	}
	return &report{Exchange: x, Verdict: classify.Verdict{Fate: classify.NotSent, Cause: cause}, shared: true, final: final}
}

func (l *Link) repair(repair *repair) {
	defer close(repair.done)
	l.mu.Lock()
	pause := time.Until(l.health.notBefore)
	l.mu.Unlock()
	sleep(l.ctx, pause, nil)

	l.mu.Lock()
	old, hello, failures := l.session, l.hello, l.health.failures
	l.health.sick = false
	l.mu.Unlock()

	var fresh *session
	if old != nil {
		repair.setback = l.probe(old, failures)
	}
	if old == nil || old.isGone() {
		fresh, repair.setback = l.handshake(hello)
	} else if chokes(old, repair.setback, failures) {
		fresh, repair.setback = l.replace(old, hello, repair.setback)
	}
	l.finishRepair(repair, fresh, hello)
}

// once sends a message of the handshake or a probe, with no retry.
func (l *Link) once(ctx context.Context, s *session, message *Message) *transport.Exchange {
	c := &Call{message: message}
	l.commit(c, s)
	return l.exchange(ctx, c, s).Detach()
}

func (l *Link) finishRepair(repair *repair, fresh *session, hello *era.Hello) {
	l.mu.Lock()
	h := &l.health
	wasDown := h.setback != nil && h.setback.Cause != classify.Credentials
	diedAtOnce := fresh != nil && fresh.isGone()
	if diedAtOnce {
		repair.setback = l.setback(l.client.Failure(errSessionGone), false)
	}
	h.repair, h.setback = nil, repair.setback
	if setback := repair.setback; setback != nil {
		h.sick = true
		h.failures++
		h.notBefore = time.Now().Add(max(h.outage.next(), min(setback.RetryAfter(), l.config.RetryFor)))
		if diedAtOnce {
			h.sessionLost(false)
		}
		l.mu.Unlock()
		if !wasDown && setback.Cause != classify.Credentials && setback.Cause != classify.Era && l.ctx.Err() == nil {
			l.journal.Unreachable()
			l.log.Warn().Msg(setback.Problem().Seen)
		}
		return
	}
	h.failures = 0
	h.outage.reset()
	close(h.recovered)
	h.recovered = make(chan struct{})
	adopted := fresh != nil && l.hello == hello && !l.closed
	if adopted {
		l.session, h.sick, h.connected = fresh, false, true
	}
	l.mu.Unlock()

	switch {
	case adopted:
		l.log.Info().Msgf("connected to %s (%s)", l.origin, fresh.describe())
		l.established(fresh)
	case fresh != nil:
		l.goodbye(fresh)
	case wasDown:
		l.log.Info().Msgf("%s is back", l.origin)
		l.doubtLists()
	}
}

func (l *Link) hasSession() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session != nil
}
