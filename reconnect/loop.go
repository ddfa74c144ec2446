package reconnect

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const (
	maxReplays  = 3 // the read may be what crashes the server
	maxStumbles = 3 // failed resumes in a row, on a link that is well otherwise, before a replay

	// A response that stayed open this long has worked, whatever ended it.
	stableAfter = 5 * time.Second
	// A stream that is closed at once, again and again, is not reopened faster than this.
	reopenPause = 250 * time.Millisecond
)

// A report is one attempt and its judgement.
type report struct {
	*transport.Exchange
	classify.Verdict
	session *session
	// shared marks the failure of the link's own handshake or probe: the call itself was not sent.
	shared bool
	// final marks a failure that waiting cannot mend.
	final bool
}

// run is the retry loop. The caller closes the ending.
func (l *Link) run(ctx context.Context, c *Call) ending {
	c.patience.start(c, l.config.RetryFor)
	for {
		r, end := l.try(ctx, c)
		if end != nil {
			return *end
		}
		if r.Fate == classify.Answered && (r.Answered || !c.isUnaccounted()) {
			return delivered(r)
		}
		r.Close()
		if end := l.recover(ctx, c, r); end != nil {
			return *end
		}
	}
}

// try makes one attempt, as soon as the link is well.
func (l *Link) try(ctx context.Context, c *Call) (report, *ending) {
	s := c.pinned
	if s == nil {
		var setback *report
		if s, setback = l.ready(ctx, c); setback != nil {
			return *setback, nil
		}
	}
	switch {
	case c.onlyConnects(), c.isRetired() && s.isModern():
		return l.local(s, classify.Answered, nil), nil
	case c.lastEventID != "" && c.sentOn != s && c.stream == nil:
		return l.local(c.sentOn, classify.Lost, errSessionGone), nil
	case c.revision != "" && !s.isModern():
		return report{}, c.giveUp(l.client.Failure(errLegacyServer(s)).Problem())
	case c.isToolCall() && c.lastEventID == "":
		if s.streamTried.Err() == nil {
			awaitEither(ctx, s.streamTried.Done())
		}
		if listedOn, end := l.screen(ctx, c, s); end != nil {
			return report{}, end
		} else if listedOn != s {
			return l.local(s, classify.NotSent, errSessionGone), nil
		}
	}
	return l.attempt(ctx, c, s), nil
}

// local is a report of something that the bridge knows without asking.
func (l *Link) local(s *session, fate classify.Fate, err error) report {
	return report{Exchange: l.client.Failure(err), Verdict: classify.Verdict{Fate: fate}, session: s}
}

// recover prepares the next attempt, or ends the call.
func (l *Link) recover(ctx context.Context, c *Call, r report) *ending {
	r.Resumable = r.Resumable && c.goesOnResuming(r)
	action := l.config.Policy.Next(c.hopedKind(), r.Verdict)
	l.note(c, r, action)
	if ctx.Err() != nil {
		return c.interrupted(ctx, r)
	}
	l.log.Debug().Msgf("%s: %s: %s", c.name(), r.Fate, c.problem.Seen)

	wait, unmendable := time.Duration(0), (*transport.Problem)(nil)
	if action != classify.Deliver || !r.Doubtful || r.Cause == classify.Session {
		wait, unmendable = l.mend(ctx, c, r) // even for a write that ends here: the next call should work
	}
	switch {
	case action == classify.Deliver, action == classify.ReportUnknown:
		return c.giveUp(c.problem)
	case action == classify.Replay && c.stream == nil && c.replays > maxReplays:
		return c.giveUp(c.problem)
	case unmendable != nil && action == classify.Resume && c.hopedKind() != classify.Write:
		r.Verdict = classify.Verdict{Fate: classify.Lost} // the POST may be let in where the GET is not
		return l.recover(ctx, c, r)
	case unmendable != nil && !c.outlasts(r):
		return c.giveUp(*unmendable).at(r)
	case wait == noWait && unmendable == nil:
		return nil
	}
	if !c.patience.wait(ctx, l.pause(c, r, max(wait, 0)), l.recovered()) {
		return c.interrupted(ctx, r)
	}
	return nil
}

// goesOnResuming reports whether a stream that can be resumed is worth another try.
// A write has no other hope, so it tries for as long as it waits.
func (c *Call) goesOnResuming(r report) bool {
	if r.Streamed && (r.Heard || r.Age >= stableAfter) {
		c.stumbles = 0
	} else if r.Sent {
		c.stumbles++
	}
	return !r.TooLarge() && (c.stumbles <= maxStumbles || c.kind == classify.Write && !c.unlisted)
}

// note keeps what the attempt has shown.
func (l *Link) note(c *Call, r report, action classify.Action) {
	if problem := r.Problem(); !c.mayHaveRun || c.kind == classify.Read {
		c.problem = problem // for a write, what lost it matters more than what came after
	}
	if r.Fate == classify.NotSent {
		l.settle(c, r)
		return
	}
	// Annotations may be out of date, so a call that relies on them needs the proof that a write would.
	asWrite := l.config.Policy.Next(classify.Write, r.Verdict)
	if didNotRun := asWrite == classify.Send || action == classify.Send && !l.isWriteButForHints(c); !didNotRun {
		c.mayHaveRun, c.lostAt, c.vouchedOn = true, l.sequence.Add(1), nil
		if asWrite == classify.Deliver {
			c.fallback = new(delivered(r))
		} else {
			c.unheardOf = true
		}
	}
	if action == classify.Replay {
		c.replays++
		l.progress.replaying(c)
	}
	if c.stream == nil {
		if c.lastEventID = ""; action == classify.Resume {
			c.lastEventID = r.LastEventID
		}
	}
	l.settle(c, r)
}

// settle records that a write which was about to leave has not run after all.
func (l *Link) settle(c *Call, r report) {
	if !c.mayHaveRun && !r.shared && c.kind != classify.Read && c.sentOn != nil {
		c.atRisk.Store(false)
		l.journal.Unsent(c.record)
	}
}

// outlasts reports whether the call goes on in spite of a failure that waiting should not mend.
func (c *Call) outlasts(r report) bool {
	return c.background && r.shared || c.stream != nil && c.stream.worked(r.session)
}

// pause says how long to stay away at least, and renews the call's patience if the attempt got somewhere.
func (l *Link) pause(c *Call, r report, atLeast time.Duration) pause {
	p := pause{atLeast: max(atLeast, r.RetryAfter()), paced: r.shared}
	if r.shared {
		return p
	}
	continues := r.Streamed && (r.Resumable || c.stream != nil)
	if continues {
		if r.Retry > 0 {
			c.retry = r.Retry
		}
		p.atLeast = c.retry
	}
	gotSomewhere := continues && (r.Messages > 0 || r.Heard && c.stream == nil)
	if gotSomewhere || r.Sent && r.Status < 300 && r.Age >= stableAfter {
		if c.reopened && c.retry == 0 && r.Age < reopenPause {
			p.atLeast = reopenPause
		}
		c.reopened, c.remedies = true, nil
		c.patience.renew(p.atLeast)
	}
	return p
}

// send runs one of the bridge's own calls and returns its answer, if it is to have one.
func (l *Link) send(ctx context.Context, c *Call) ending {
	end := l.run(ctx, c)
	if end.Exchange != nil && end.outcome == journal.Answered {
		end.Exchange = end.Detach()
	}
	return end
}
