package reconnect

import (
	"context"
	"fmt"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// relayProbe passes on a host's server/discover. Hosts probe from throw-away processes, so it opens
// no browser and waits for no server: whatever is not a modern answer tells the host to fall back.
func (l *Link) relayProbe(ctx context.Context, c *Call) ending {
	l.mu.Lock()
	current := l.session
	l.mu.Unlock()
	if current != nil && current.isModern() {
		return l.run(ctx, c)
	}
	if current == nil && l.allows(modern) {
		ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
		defer cancel()
		s := l.newSession(modern, era.HelloOf(c.message))
		c.pinned, c.isControl, c.unattended, c.patience.limit = s, true, true, time.Nanosecond
		end := l.send(ctx, c)
		if end.Exchange != nil && end.Answered && era.OfferOf(end.Rejection).Modern {
			end.own = end.Rejection // the host is to choose a revision and ask again
		}
		if offer := era.OfferOf(end.answer()); offer.Modern {
			l.adoptProbed(s, end.answer(), offer)
			return end
		}
		s.end()
	}
	words := fmt.Sprintf("mcp-tether: %s is not known to speak %s: use initialize", l.origin, era.Modern)
	return answeredLocally(jsonrpc.NewError(jsonrpc.CodeMethodNotFound, words, nil))
}

func (l *Link) adoptProbed(s *session, answer *Message, offer era.Offer) {
	if !offer.Legacy {
		l.rememberDialect(modern, true)
	}
	l.mu.Lock()
	adopted := l.hello == nil && answer.Error == nil && !s.isGone() && s.hello.IsModern()
	if adopted {
		s.result = era.InitializeResult(answer.Result, era.LatestLegacy)
		l.hello, l.session, l.health.connected = s.hello, s, true
	}
	l.mu.Unlock()
	if adopted {
		l.established(s)
	} else {
		s.end()
	}
}
