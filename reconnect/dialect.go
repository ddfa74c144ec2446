package reconnect

import (
	"errors"
	"net/http"
	"slices"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// ErrSessionNotKept is why a handshake fails if the server does not know the session that it has just opened.
var ErrSessionNotKept = errors.New("it forgot the session at once; if it has several replicas, sessions must stick to one")

// dialects returns the ways to try, in order: the flags decide, then what worked last.
func (l *Link) dialects(known dialect, hello *era.Hello) []dialect {
	order := []dialect{modern, streamable, oldSSE}
	if i := slices.Index(order, known); i > 0 && !hello.IsModern() {
		order = slices.Insert(slices.Delete(order, i, i+1), 0, known)
	}
	if l.config.Transports == SSEFirst {
		order = slices.Insert(slices.DeleteFunc(order, func(d dialect) bool { return d == oldSSE }), 0, oldSSE)
	}
	return slices.DeleteFunc(order, func(d dialect) bool { return !l.allows(d) })
}

func (l *Link) allows(d dialect) bool {
	if d == oldSSE {
		return l.config.Transports != HTTPOnly
	}
	return l.config.Transports != SSEOnly && (d != modern || !l.config.LegacyOnly)
}

// A contact is one pass over the dialects.
type contact struct {
	hello *era.Hello
	known dialect

	discover   *transport.Exchange // if it failed in a way that settles nothing
	turnedAway *transport.Exchange // the rejection that best explains a failure
	translated *session            // in reserve, while a server of both eras is asked for the host's own
}

// prefersLegacy reports whether the host's own era is a legacy one that is still worth trying.
func (c *contact) prefersLegacy() bool {
	return !c.hello.IsModern() && c.known != modern && c.turnedAway == nil
}

// discoverDenied reports whether server/discover got a 4xx that settled nothing, such as a 401.
func (c *contact) discoverDenied() bool { return c.discover != nil && c.discover.Status/100 == 4 }

// handshake opens a session in the first dialect that the server speaks.
func (l *Link) handshake(hello *era.Hello) (*session, *report) {
	l.mu.Lock()
	c := &contact{hello: hello, known: l.dialect}
	first := l.health.failures == 0 && !l.health.connected
	l.mu.Unlock()
	if hello.IsModern() && c.known == modern && first && l.allows(modern) {
		return l.newSession(modern, hello), nil
	}
	for _, d := range l.dialects(c.known, hello) {
		if d == oldSSE && c.translated != nil {
			break
		}
		s := l.newSession(d, hello)
		x, opened := l.open(s, c.known)
		if opened && d == modern && c.prefersLegacy() && era.OfferOf(x.Answer).Legacy {
			c.translated = s
			continue
		}
		if opened {
			return l.accept(s, c)
		}
		s.end()
		if setback := l.consider(c, d, x); setback != nil {
			if c.translated != nil {
				c.translated.end()
			}
			return nil, setback
		}
	}
	if c.translated != nil {
		s := c.translated
		c.translated = nil
		return l.accept(s, c)
	}
	return nil, l.noDialect(c)
}

func (l *Link) accept(s *session, c *contact) (*session, *report) {
	if c.translated != nil {
		c.translated.end()
	}
	l.rememberDialect(s.dialect, c.discover == nil || c.discoverDenied())
	if c.hello.IsModern() && !s.isModern() { // it was opened only to learn the revision
		l.goodbye(s)
		return nil, l.setback(l.client.Failure(errLegacyServer(s)), true)
	}
	l.restore(s)
	return s, nil
}

// consider returns a setback if the failure is one that another dialect would not escape.
func (l *Link) consider(c *contact, d dialect, x *transport.Exchange) *report {
	denied := x.Status == http.StatusUnauthorized || x.Status == http.StatusForbidden
	switch {
	case !x.Sent, x.Status == http.StatusTooManyRequests, x.Problem().Lasting:
		return l.setback(x, false)
	case era.OfferOf(x.Rejection).Modern && l.allows(modern) && c.translated == nil:
		setback := l.setback(x, false)
		if setback.Cause = classify.Era; d != modern && c.discoverDenied() {
			setback = l.setback(c.discover, false) // modern after all, and it wants credentials
		}
		return setback
	case d == modern && denied && x.Challenge && c.known == modern:
		return l.setback(x, false)
	case d == modern && (denied || !isRejection(x)): // legacy servers do all this to a request that is not initialize
		c.discover = x
	case d == oldSSE && !x.InSession && c.turnedAway != nil && (!denied || !c.turnedAway.TurnedAway()): // only a guess, so its failure says nothing
	case denied, !isRejection(x):
		return l.setback(x, false)
	case c.turnedAway == nil || d == streamable || x.InSession:
		c.turnedAway = x
	}
	return nil
}

// isRejection reports whether the server has turned the dialect down, as opposed to failing.
func isRejection(x *transport.Exchange) bool {
	if errors.Is(x.Err, transport.ErrNoEndpoint) {
		return true
	}
	if x.Status == 0 || x.Status >= 500 || x.Status == http.StatusRequestTimeout {
		return false
	}
	brokenOff := x.Err != nil || x.Streamed && !x.Answered
	return x.RPCError || !brokenOff
}

// noDialect explains a server that turned every dialect down.
func (l *Link) noDialect(c *contact) *report {
	x := c.turnedAway
	if x == nil || c.discoverDenied() {
		return l.setback(c.discover, false)
	}
	// From a URL that has worked, a 404 or a page is a gateway in the middle of a deploy.
	deploying := c.known != "" && (x.Status == http.StatusNotFound || x.Status < 400)
	mayBeModern := c.discover != nil && x.Status == http.StatusBadRequest // server/discover failed, and may work next time
	passing := deploying || mayBeModern
	return l.setback(x, !passing || x.Code == classify.CodeUnsupportedVersion)
}

// eraChanged makes the next handshake find out anew what the server speaks.
func (l *Link) eraChanged(x *transport.Exchange) {
	if era.OfferOf(x.Rejection).Modern || !x.Modern {
		l.rememberDialect(modern, false)
	}
}

// rememberDialect saves later handshakes, and if settled later processes, the search.
func (l *Link) rememberDialect(d dialect, settled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dialect = d
	// What a flag has forced says nothing about the server.
	if settled && !l.closed && l.config.Transports != SSEFirst && l.config.Transports != SSEOnly {
		l.workers.Go(func() { l.memory.KeepDialect(string(d)) })
	}
}

// established starts what goes with a new session.
func (l *Link) established(s *session) {
	l.doubtLists()
	if s.result != nil {
		l.spawn(func() { l.shelf(s.hello).KeepHandshake(s.result) })
	}
	l.listening.Do(func() {
		l.spawn(l.listen)
		if l.config.PingInterval > 0 {
			l.spawn(l.keepAlive)
		}
	})
}

func (s *session) describe() string {
	if s.isModern() {
		return "revision " + s.revision
	}
	return string(s.dialect) + ", revision " + s.revision
}
