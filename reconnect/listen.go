package reconnect

import (
	"context"
	"net/http"
	"time"
)

// listen keeps the stream of a legacy host open. As it waits for a session like any call, a server
// that restarts while the host is idle gets its handshake too.
func (l *Link) listen() {
	for l.ctx.Err() == nil {
		recovered := l.recovered()
		if !l.hostHello().IsModern() {
			end := l.send(l.ctx, &Call{httpMethod: http.MethodGet, stream: &stream{}, background: true, unattended: true})
			l.log.Debug().Msg("the server offers no stream of notifications in this session")
			if recovered = l.recovered(); end.session != nil {
				_, changed := l.wishes.subscriptions()
				if l.wishes.acknowledge(changed); !end.session.isModern() {
					changed = nil
				}
				awaitEither(end.session.ctx, changed)
				if !end.session.isGone() || l.hasSession() {
					continue
				}
			}
		}
		awaitEither(l.ctx, recovered)
	}
}

// giveStreamHeadStart holds tool calls until the GET stream is open: some servers fail a tool that
// asks or reports while there is none. Only when a distant server's session is being replaced is a
// call already waiting, and a round trip too dear, so there a moment must do.
func (s *session) giveStreamHeadStart(replacement bool, roundTrip time.Duration) {
	const near, untilOpen, aMoment = 20 * time.Millisecond, 500 * time.Millisecond, 4 * time.Millisecond
	headStart := untilOpen
	if replacement && roundTrip >= near {
		headStart = aMoment
	}
	s.streamTried, s.tryStream = context.WithTimeout(s.ctx, headStart)
}
