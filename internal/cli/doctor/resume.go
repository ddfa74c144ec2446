package doctor

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const withoutResume = "If a connection breaks during a call, a read is sent again and a write ends as outcome unknown."

// checkResume breaks the stream of a trial after its first event id, and asks for the rest.
func (e *exam) checkResume(ctx context.Context) {
	unsupported := func(why string) {
		e.add(report.Findingf(report.Note, topicResume, "%s %s", why, withoutResume).Diagnosed("no-resume", ""))
	}
	if e.terms.IsModern() || e.isOldSSE() {
		unsupported("Not part of this transport and revision.")
		return
	}
	defer e.printer.Waiting("Breaking and resuming a stream")()
	broken := try(ctx, e.session, breakAfterID)
	switch {
	case broken.Answered && !broken.Streamed:
		unsupported("No: the server answers in plain JSON.")
	case broken.Answered && !broken.EventID:
		unsupported("No: the server's events have no ids.")
	case broken.Answered:
		e.add(report.Findingf(report.Note, topicResume, "Not tested: events have ids, but none comes before the answer. "+
			"A call that breaks before its first event cannot be resumed.").Diagnosed("no-priming", ""))
	case classify.SignOf(broken.Attempt).Fate != classify.Broken:
		e.add(report.Findingf(report.Note, topicResume, "Not tested: %s.", seen(broken.Problem())))
	default:
		e.add(e.resume(ctx, broken))
	}
}

func (e *exam) resume(ctx context.Context, broken *transport.Exchange) report.Finding {
	ctx, cancel := context.WithTimeout(ctx, e.holdLimit())
	defer cancel()
	resume := func() *transport.Exchange {
		return e.session.Send(ctx, session.Request{Resume: broken, MaxSilence: e.holdLimit()}).Detach()
	}
	x := resume()
	for x.Status == http.StatusConflict && ctx.Err() == nil { // the server has not yet noticed the break
		time.Sleep(retryFor)
		x = resume()
	}
	if x.Answered {
		return report.Findingf(report.OK, topicResume, "Works: a stream that doctor broke went on with Last-Event-ID.")
	}
	// A note, since the user is no worse off than with a server that gives no ids.
	return report.Findingf(report.Note, topicResume, "Events have ids, but on resuming, %s. %s", seen(x.Problem()), withoutResume).
		Diagnosed("resume-fails", "Check the server's event store, and that any gateway passes GET with Last-Event-ID on, unbuffered.")
}

// breakAfterID passes a body on up to the end of its first event with an id.
func breakAfterID(x *transport.Exchange, body io.Reader) io.Reader {
	if !x.IsEventStream() {
		return body
	}
	return &breaker{lines: bufio.NewReader(body)}
}

type breaker struct {
	lines                  *bufio.Reader
	unread                 []byte
	midLine, hasID, broken bool
}

func (b *breaker) Read(p []byte) (int, error) {
	if len(b.unread) == 0 {
		if b.broken {
			return 0, io.ErrUnexpectedEOF
		}
		line, err := b.lines.ReadSlice('\n')
		if len(line) == 0 {
			return 0, err
		}
		if !b.midLine {
			b.hasID = b.hasID || bytes.HasPrefix(line, []byte("id:"))
			b.broken = b.hasID && len(bytes.TrimRight(line, "\r\n")) == 0
		}
		b.unread, b.midLine = line, err != nil
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}
