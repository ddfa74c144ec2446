package reconnect

import (
	"fmt"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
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
