package reconnect

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/remote"
)

// The codes of the bridge's own errors. They lie outside the range that JSON-RPC reserves.
const (
	CodeNotRun         = 1001 // the request certainly did not run
	CodeFailed         = 1002 // a read got no answer
	CodeOutcomeUnknown = 1003 // a write other than a tool call may have run
	CodeRejected       = 1004 // the server answered with an HTTP error, and no JSON-RPC error for the request
)

// metaKey names the bridge's part of a result's _meta.
const metaKey = "mcp-tether/outcome"

// An ending is how a call came out.
type ending struct {
	report  // the last attempt, where it matters
	outcome journal.Outcome
	problem remote.Problem // if there is no answer
	own     *Message       // an answer that the bridge has made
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
func (c *Call) giveUp(problem remote.Problem) *ending {
	switch {
	case c.fallback != nil:
		return c.fallback
	case !c.mayHaveRun:
		return &ending{outcome: journal.NotRun, problem: problem}
	case c.kind == classify.Read:
		return &ending{outcome: journal.Failed, problem: problem}
	}
	return &ending{outcome: journal.Unknown, problem: c.problem}
}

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
		c.problem = remote.Problem{Seen: ErrClosed.Error() + " before the answer came"}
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
		return fmt.Errorf("the server answered with error %s", answer.Error.Get("code"))
	}
	if e.problem.Seen != "" {
		return problemError{e.problem}
	}
	return nil
}

type problemError struct{ remote.Problem }

func (e problemError) Error() string { return e.Seen }

func (e ending) close() {
	if e.Exchange != nil {
		e.Close()
	}
}

// explain makes the host's answer to a call that got none from the server.
func (l *Link) explain(c *Call, e ending) *Message {
	details := struct {
		Outcome string `json:"outcome"`
		Tool    string `json:"tool,omitempty"`
		Server  string `json:"server"`
		Cause   string `json:"cause"`
	}{string(e.outcome), c.facts.Tool, l.origin, e.problem.Seen}
	var code int
	var words string
	switch e.outcome {
	case journal.Unknown:
		e.problem.Advice = "It may or may not have run, and it was not sent again. Check whether it took effect before you repeat it"
		code, words = CodeOutcomeUnknown, fmt.Sprintf("%s: outcome unknown: %s", c.name(), e.problem)
	case journal.Failed:
		code, words = CodeFailed, fmt.Sprintf("%s failed: %s", c.name(), e.problem)
	case journal.Answered:
		details.Outcome = "rejected"
		code, words = CodeRejected, fmt.Sprintf("%s was rejected: %s", c.name(), e.problem)
	default:
		code, words = CodeNotRun, fmt.Sprintf("%s did not run: %s", c.name(), e.problem)
	}
	l.log.Warn().Msgf("%s: %s: %s", c.name(), details.Outcome, e.problem.Seen)
	if e.outcome == journal.Unknown && c.isToolCall() {
		return ToolError(c.message, words, jsonrpc.Encode(details))
	}
	return jsonrpc.NewError(code, "mcp-tether: "+words, jsonrpc.Encode(details))
}

// ToolError answers a tools/call with a failed result, which a model reads where it might not see
// an error. Details go to _meta, for programs.
func ToolError(request *Message, words string, details []byte) *Message {
	result := jsonrpc.Value(fmt.Appendf(nil, `{"content":[%s],"isError":true,"_meta":{%q:%s}}`, textContent(words), metaKey, details))
	if era.RevisionOf(request) != "" {
		result = era.Complete(result)
	}
	return jsonrpc.NewResult(result)
}

func textContent(words string) []byte {
	return fmt.Appendf(nil, `{"type":"text","text":%s}`, jsonrpc.Quote("mcp-tether: "+words))
}
