package reconnect

import (
	"errors"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// Some servers mint an id for every answer. After this many in a row, it no longer means a loss.
const maxMinted = 3

// observe draws what the attempt says about the link as a whole.
func (l *Link) observe(c *Call, r report) {
	s := r.session
	switch r.Fate {
	case classify.Answered:
		if r.Answer != nil && r.Answer.Error == nil {
			l.observeSuccess(c, r)
		}
	case classify.NotSent:
		l.suspect(s)
	case classify.Lost:
		if r.Streamed && s.channel == nil && !s.isGone() && !errors.Is(r.Err, errReopen) {
			l.noteBreak(r.Exchange, c.stream != nil)
		}
		ordinary := r.Streamed && (r.Resumable || c.stream != nil) || r.Purpose == classify.Listening
		if !ordinary && r.Cause == classify.NoCause && !r.TooLarge() {
			l.suspect(s)
		}
	case classify.Refused:
	}
}

func (l *Link) observeSuccess(c *Call, r report) {
	s := r.session
	s.proven.Store(true)
	if c.kind != classify.Read && !r.Answer.Field("isError").IsTrue() {
		l.noteWrite(s)
	}
	if id := r.Header[transport.SessionHeader]; id == nil || id[0] == "" || id[0] == s.id() || s.id() == "" {
		l.minted.Store(0)
	} else if l.minted.Add(1) <= maxMinted {
		l.lose(s, l.origin+" answered in a session of its own making")
	}
}

func (l *Link) noteBreak(x *transport.Exchange, listening bool) {
	broken := journal.Break{Stream: "call", Age: x.Age, Silence: x.Silence, Clean: x.Err == nil}
	if listening {
		broken.Stream = "listen"
	}
	if polled := broken.Clean && x.Retry > 0 && x.Silence < time.Second; !polled {
		l.journal.StreamBroke(broken)
	}
}
