package reconnect

import (
	"context"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

const (
	// A probe gets this long, times the number of probes that have failed before it plus one.
	probeTimeout = 5 * time.Second
	// After this many probes have been sent and have failed, the session is the suspect.
	probesBeforeHandshake = 5
)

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

// chokes reports whether the probes fail in a way that a new session might escape. Some servers fail
// on a stale id instead of refusing it, some gateways route it to a replica that is gone, and an
// HTTP+SSE stream can die without a word.
func chokes(s *session, probe *report, failures int) bool {
	if probe == nil || !probe.Sent || probe.Cause != classify.NoCause {
		return false
	}
	silentStream := s.channel != nil && probe.Status/100 == 2 && failures > 0
	return silentStream || failures >= probesBeforeHandshake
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

// keepAlive pings, so that neither the server nor the path takes the session for abandoned.
func (l *Link) keepAlive() {
	for sleep(l.ctx, l.config.PingInterval, nil) {
		if s := l.send(l.ctx, &Call{unattended: true}).session; s != nil {
			ctx, cancel := context.WithTimeout(l.ctx, l.stepTimeout())
			l.send(ctx, &Call{message: s.harmless(jsonrpc.Ping), pinned: s, unattended: true})
			if ctx.Err() != nil { // silence is a failure that no attempt reports
				l.suspect(s)
			}
			cancel()
		}
	}
}
