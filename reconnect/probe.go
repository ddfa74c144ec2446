package reconnect

import (
	"context"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	// A probe gets this long, times the number of repairs that have failed before it plus one.
	probeTimeout = 5 * time.Second
	// A rate limit is not evaded through a new session until so many repairs have met it, which takes some 6 s.
	patienceWithLimits = 10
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
	return x, works && (!x.RPCError || x.Code == jsonrpc.CodeMethodNotFound)
}

// revive probes a session that is in doubt. While that fails, it does without what a fresh bridge would
// not have: the connection, then redirects and cookies, then the session. It may return a replacement.
func (l *Link) revive(old session.Session, doubt doubt, failures int) (session.Session, *connectError) {
	t := trial{l, min(probeTimeout*time.Duration(failures+1), l.stepTimeout())}
	if doubt != byList {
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
	case !x.Sent, x.RetryAfter() > 0, x.Challenge && failures == 0, x.Status == http.StatusTooManyRequests && failures < patienceWithLimits:
		return nil, newConnectError(x, false)
	}
	fresh, failure := t.tryFresh(old, x)
	if works {
		return fresh, nil
	}
	return fresh, failure
}

// tryFresh adopts fresh state only if that works while the old still fails, as the probe x has.
func (t trial) tryFresh(old session.Session, x *transport.Exchange) (session.Session, *connectError) {
	t.client.DropConnections()
	if route := old.Route().Blank(); route != nil {
		if _, listed := t.list(old, route); listed {
			if _, listed = t.list(old, nil); !listed {
				old.SetRoute(route)
				t.log.Info().Msgf("%s works only without its earlier redirects and cookies", t.Origin)
			}
			return nil, nil
		}
	}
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
