package reconnect

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// An ending is how a call came out.
type ending struct {
	report  // the last attempt, where it matters
	outcome journal.Outcome
	problem transport.Problem // if there is no answer
	own     *Message          // an answer that the bridge has made
}

func delivered(r report) ending {
	end := ending{report: r, outcome: journal.Answered}
	if !r.Answered && r.Sent {
		end.problem = r.Problem()
		if r.Fate == classify.Refused && !r.Doubtful {
			end.problem.Advice = "It was not sent again, because of --strict-writes"
		}
	}
	return end
}

func answeredLocally(answer *Message) ending { return ending{outcome: journal.NotRun, own: answer} }

// giveUp ends a call that has no answer, with what is known of whether it ran.
func (c *Call) giveUp(problem transport.Problem) *ending {
	switch {
	case c.fallback != nil && !c.isUnaccounted():
		return c.fallback
	case !c.mayHaveRun:
		return &ending{outcome: journal.NotRun, problem: problem}
	case c.kind == classify.Read:
		return &ending{outcome: journal.Failed, problem: problem}
	}
	return &ending{outcome: journal.Unknown, problem: c.problem}
}

// isUnaccounted reports a keyed write that was lost. That its replay is turned away does not show that it never ran.
func (c *Call) isUnaccounted() bool { return c.kind == classify.Keyed && c.unheardOf }

// at adds the attempt that ended the call.
func (e *ending) at(r report) *ending {
	if e.Exchange == nil {
		e.report = r
	}
	return e
}

// interrupted ends a call whose context or patience has run out.
func (c *Call) interrupted(ctx context.Context, r report) *ending {
	if errors.Is(context.Cause(ctx), ErrClosed) && (!c.mayHaveRun || errors.Is(r.Err, ErrClosed)) {
		c.problem = transport.Problem{Seen: ErrClosed.Error() + " before the answer came"}
	}
	return c.giveUp(c.problem).at(r)
}

// answer returns the server's answer or the bridge's stand-in for it, or nil.
func (e ending) answer() *Message {
	switch {
	case e.own != nil || e.Exchange == nil || e.outcome != journal.Answered:
		return e.own
	case e.Answer == nil && e.Answered:
		return e.Rejection
	}
	return e.Answer
}

// err is not nil unless the server took the message, and answered a request with a result.
// Its text is safe to log.
func (e ending) err() error {
	if answer := e.answer(); answer != nil && answer.Error != nil {
		return fmt.Errorf("the server answered with error %d", answer.Code())
	}
	if e.problem.Seen != "" {
		return problemError{e.problem}
	}
	return nil
}

type problemError struct{ transport.Problem }

func (e problemError) Error() string { return e.Seen }

func (e ending) close() {
	if e.Exchange != nil {
		e.Close()
	}
}
