package bridge

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// The codes of the bridge's own errors. They lie outside the range that JSON-RPC reserves.
const (
	CodeNotRun         = 1001 // the request certainly did not run
	CodeFailed         = 1002 // a read got no answer
	CodeOutcomeUnknown = 1003 // a write may have run, and its host cannot take a tool's result
	CodeRejected       = 1004 // the server answered with an HTTP error
)

// metaKey names the bridge's part of a result's _meta.
const metaKey = "mcp-tether/outcome"

// An outcome tells programs what the words tell a model.
type outcome struct {
	Outcome string `json:"outcome"`
	Tool    string `json:"tool,omitempty"`
	Server  string `json:"server"`
	Cause   string `json:"cause"`
}

// explain gives words to a call that got no answer from the server.
func explain(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	result := next(ctx, c, m)
	if result.Answer == nil && !isWithdrawn(ctx) {
		result.Answer = c.explained(result)
	}
	return result
}

func (c *call) explained(result reconnect.Result) *jsonrpc.Message {
	name, problem := reconnect.Name(c.request), result.Problem
	details := outcome{"not run", c.tool(), c.link.Origin, problem.Seen}
	code, words := CodeNotRun, fmt.Sprintf("%s did not run: %s", name, problem)
	switch result.End {
	case classify.ReportUnknown:
		problem.Advice = "It may or may not have run, and it was not sent again. Check whether it took effect before you repeat it"
		if result.Kind == classify.Keyed {
			problem.Advice = "It may or may not have run. The same call again cannot take effect twice"
		}
		details.Outcome, code, words = "unknown", CodeOutcomeUnknown, fmt.Sprintf("%s: outcome unknown: %s", name, problem)
	case classify.ReportRejected:
		details.Outcome, code = "unknown", CodeRejected
		words = fmt.Sprintf("%s was rejected: %s It may have run all the same. Check whether it took effect before you repeat it.", name, problem)
	case classify.ReportFailed:
		details.Outcome, code, words = "failed", CodeFailed, fmt.Sprintf("%s failed: %s", name, problem)
	case classify.Deliver:
		details.Outcome, code, words = "rejected", CodeRejected, fmt.Sprintf("%s was rejected: %s", name, problem)
	default:
	}
	c.log.Warn().Msgf("%s: %s: %s", name, details.Outcome, problem.Seen)
	if result.End == classify.ReportUnknown && c.request.Method == jsonrpc.CallTool {
		return c.toolError(code, words, details)
	}
	return jsonrpc.NewError(code, "mcp-tether: "+words, jsonrpc.Encode(details))
}

func (c *call) legacyServer(terms *session.Terms) reconnect.Result {
	return reconnect.Result{End: classify.ReportNotRun, Problem: c.link.Dialer.Client.Failure(reconnect.LegacyServer(terms)).Problem()}
}

// toolError answers a tools/call with a failed result, which a model reads where it might not see an error.
// A host that asked for a task cannot parse a result, and gets an error with the code.
func (c *call) toolError(code int, words string, details outcome, more ...jsonrpc.Value) *jsonrpc.Message {
	if c.asksForTask() {
		return jsonrpc.NewError(code, "mcp-tether: "+words, jsonrpc.Encode(details))
	}
	content := jsonrpc.Array(append([]jsonrpc.Value{era.TextBlock("mcp-tether: " + words)}, more...))
	result := jsonrpc.Value(fmt.Appendf(nil, `{"content":%s,"isError":true,"_meta":{%q:%s}}`, content, metaKey, jsonrpc.Encode(details)))
	if era.RevisionOf(c.request) != "" {
		result = era.Complete(result)
	}
	return jsonrpc.NewResult(result)
}

// held answers a tool call that is not sent this time.
func (c *call) held(cause, words string, more ...jsonrpc.Value) *jsonrpc.Message {
	words = fmt.Sprintf("%q was not run this time. %s", c.tool(), words)
	return c.toolError(CodeNotRun, words, outcome{"not run", c.tool(), c.link.Origin, cause}, more...)
}

// quote returns what an answer says, and its blocks that are not text. Some hosts show only the first block of a failure.
func quote(answer *jsonrpc.Message) (words string, others []jsonrpc.Value) {
	if answer.Error != nil {
		return answer.Error.Get("message").Text(), nil
	}
	var texts []string
	for _, block := range answer.Field("content").Members() {
		if text := block.Get("text"); text.IsString() {
			texts = append(texts, text.Text())
		} else {
			others = append(others, block)
		}
	}
	if structure := answer.Field("structuredContent"); structure.IsSet() && !strings.Contains(strings.Join(texts, ""), string(structure)) {
		texts = append(texts, string(structure))
	}
	return strings.Join(texts, "\n"), others
}

func isFailure(answer *jsonrpc.Message) bool {
	return answer.Error != nil || answer.Field("isError").IsTrue()
}
