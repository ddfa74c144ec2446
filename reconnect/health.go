package reconnect

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/remote"
)

const (
	// A probe gets this long, times the number of probes that have failed before it plus one.
	probeTimeout = 5 * time.Second
	// After this many probes have been sent and have failed, the session is the suspect.
	probesBeforeHandshake = 5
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
func (l *Link) setback(x *remote.Exchange, final bool) *report {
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

// chokes reports whether the probes fail in a way that a new session might escape. Some servers fail
// on a stale id instead of refusing it, some gateways route it to a replica that is gone, and an
// HTTP+SSE stream can die without a word.
func chokes(s *session, probe *report, failures int) bool {
	if probe == nil || !probe.Sent || probe.Cause != classify.NoCause {
		return false
	}
	return probe.Status/100 == 2 && s.channel != nil && failures > 0 || failures >= probesBeforeHandshake
}

// replace gives up a session that chokes, but only for one that works while it still does not.
func (l *Link) replace(old *session, hello *era.Hello, probe *report) (*session, *report) {
	fresh, _ := l.handshake(hello)
	if fresh == nil {
		return nil, probe
	}
	if old.channel == nil && l.probe(old, 0) == nil && !old.isGone() { // it was an outage, which has just ended
		l.spawn(func() { l.goodbye(fresh) })
		return nil, nil
	}
	l.lose(old, l.origin+" fails every request in it")
	return fresh, nil
}

// probe sends one harmless request. If that shows the session to be gone, it ends the session.
func (l *Link) probe(s *session, failures int) *report {
	ctx, cancel := context.WithTimeout(s.ctx, min(probeTimeout*time.Duration(failures+1), l.stepTimeout()))
	defer cancel()
	method := jsonrpc.Ping
	if failures%2 == 1 { // not every server or gateway copes with ping
		method = jsonrpc.ListTools
	}
	x := l.once(ctx, s, s.harmless(method))
	if x.Answered && x.Code == jsonrpc.CodeMethodNotFound && !s.isModern() {
		return nil
	}
	switch verdict := classify.Judge(x.Attempt, x.Attempt); {
	case verdict.Cause == classify.Era, s.isModern() && x.Answered && x.Code == jsonrpc.CodeMethodNotFound:
		l.eraChanged(x)
		fallthrough
	case verdict.Cause == classify.Session && (!verdict.Doubtful || method != jsonrpc.Ping):
		l.lose(s, x.Problem().Seen)
		return nil
	case verdict.Fate == classify.Answered, x.Answered, x.Status == http.StatusForbidden, x.TooLarge():
		return nil
	}
	return l.setback(x, false)
}

// once sends a message of the handshake or a probe, with no retry.
func (l *Link) once(ctx context.Context, s *session, message *Message) *remote.Exchange {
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
