package reconnect

import (
	"context"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	// A probe gets this long, times the number of repairs that have failed before it plus one.
	probeTimeout = 5 * time.Second
	// A rate limit is not evaded through a new session until so many repairs have met it, which takes some 6 s.
	rateLimitedRepairs = 10
	// Where a ping escapes Retry-After, it lets calls through only after the repairs in which tryInTurn has tried everything.
	pausedRepairs = 4
)

// diagnose draws what a harmless request shows of the link, and reports whether the link works.
func (l *Link) diagnose(s session.Session, x *transport.Exchange) bool {
	works, cause := classify.Diagnose(x.Attempt)
	switch {
	case works, cause == classify.Credentials, cause == classify.RateLimit, cause == classify.Moved:
	case cause == classify.Era:
		l.eraChanged(x)
		fallthrough
	case cause == classify.Session:
		l.lose(s, x.Problem().Seen)
	default:
		l.client.DropConnections()
	}
	return works
}

// A trial is the probes of one repair.
type trial struct {
	*Link
	timeout time.Duration
}

func (t trial) ping(s session.Session) *transport.Exchange {
	ctx, cancel := context.WithTimeout(s.Context(), t.timeout)
	defer cancel()
	return s.Ping(ctx)
}

// list goes by the route, or with nil by the session's own. It reports whether the list came.
func (t trial) list(s session.Session, route *transport.Route) (x *transport.Exchange, listed bool) {
	ctx, cancel := context.WithTimeout(s.Context(), t.timeout)
	defer cancel()
	x, _ = t.refreshes.around(s, func() *transport.Exchange { return s.Control(ctx, session.Request{Replayable: true, Route: route}) })
	works, _ := classify.Diagnose(x.Attempt)
	return x, works && !x.RPCError
}

// revive probes a session that is in doubt. While that fails, it does without what a fresh bridge would
// not have: the connection, then redirects and cookies, then the session. It may return a replacement.
func (l *Link) revive(old session.Session, h health) (session.Session, *connectError) {
	t := trial{l, min(probeTimeout*time.Duration(h.failures+1), l.stepTimeout())}
	if last := h.failure; last != nil && last.RetryAfter() > 0 && last.Status != http.StatusTooManyRequests && h.failures%2 == 0 {
		return t.tryInTurn(old, last, h.failures/2)
	}
	if h.probe != byList {
		x := t.ping(old)
		if l.diagnose(old, x) || old.Context().Err() != nil {
			return nil, nil
		}
		if !x.Sent || x.RetryAfter() > 0 {
			return nil, newConnectError(x, false)
		}
	}
	x, listed := t.list(old, nil)
	works := l.diagnose(old, x)
	switch {
	case listed, old.Context().Err() != nil:
		return nil, nil
	case !x.Sent, x.RetryAfter() > 0, x.Challenge && h.failures == 0, x.Status == http.StatusTooManyRequests && h.failures < rateLimitedRepairs:
		return nil, newConnectError(x, false)
	}
	if l.client.DropConnections(); t.tryBlankRoute(old) {
		return nil, nil
	}
	fresh, failure := t.tryNewSession(old, x)
	if works {
		return fresh, nil
	}
	return fresh, failure
}

// tryInTurn serves where the old state keeps meeting Retry-After, as at a replica that drains.
// Each pause allows one try, so the route and the session take turns.
func (t trial) tryInTurn(old session.Session, last *connectError, turn int) (session.Session, *connectError) {
	t.client.DropConnections()
	switch {
	case turn%2 == 0 || old.Route().Blank() == nil:
		return t.tryNewSession(old, last.Exchange)
	case t.tryBlankRoute(old):
		return nil, nil
	}
	return nil, last
}

// tryBlankRoute reports whether the session works without its redirects and cookies. It drops them only if it must.
func (t trial) tryBlankRoute(old session.Session) bool {
	route := old.Route().Blank()
	if route == nil {
		return false
	}
	if _, listed := t.list(old, route); !listed {
		return false
	}
	if _, listed := t.list(old, nil); !listed {
		old.SetRoute(route)
		t.log.Info().Msgf("%s works only without its earlier redirects and cookies", t.Origin)
	}
	return true
}

// tryNewSession returns one only if it works while the old still fails, as the probe x has.
func (t trial) tryNewSession(old session.Session, x *transport.Exchange) (session.Session, *connectError) {
	ctx, cancel := context.WithTimeout(t.ctx, max(t.timeout, shortestStep))
	defer cancel()
	fresh, failure := t.handshake(ctx, old.Terms().Hello)
	if fresh == nil {
		if failure.problem.Lasting && failure.Status == 0 {
			return nil, failure
		}
		return nil, newConnectError(x, false)
	}
	_, freshListed := t.list(fresh, nil)
	oldListed := false
	if freshListed {
		if _, oldListed = t.list(old, nil); !oldListed {
			t.lose(old, t.Origin+" fails every request in it")
			return fresh, nil
		}
	}
	t.Go(func(context.Context) { t.deleteSession(fresh) })
	// Where a fresh bridge would be refused the list as well, it would still make calls.
	if oldListed || classify.SignOf(x.Attempt).Fate == classify.Refused && x.Status != http.StatusTooManyRequests {
		return nil, nil
	}
	return nil, newConnectError(x, false)
}

// keepAlive pings, so that neither the server nor the path takes the session for abandoned.
func (l *Link) keepAlive(ctx context.Context) {
	for wait.Sleep(ctx, l.config.PingInterval) {
		if s := l.current(); s != nil {
			if x := (trial{l, l.stepTimeout()}).ping(s); !l.diagnose(s, x) {
				owner{l}.Recover(s.Context(), s, x, new([]auth.Remedy))
			}
		}
	}
}
