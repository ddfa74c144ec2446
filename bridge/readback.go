package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// readBackWithin leaves a host's minute enough room after --retry-for.
const readBackWithin = 10 * time.Second

// readBack quotes a reader's reply in the answer to a write whose outcome is unknown. It draws no conclusion.
func readBack(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	result := next(ctx, c, m)
	if !mayHaveRun(result) || result.Answer == nil || ctx.Err() != nil {
		return result
	}
	i := slices.IndexFunc(c.config.ReadBacks, func(rule reconnect.ReadBack) bool { return classify.Patterns{rule.Tool}.Match(c.tool()) })
	if i < 0 {
		return result
	}
	rule := c.config.ReadBacks[i]
	words, others, err := c.callReader(ctx, rule)
	if words = fmt.Sprintf("\nAfterwards, %q answered for the same %s:\n%s", rule.Reader, rule.Argument, words); err != nil {
		words = fmt.Sprintf("\nIt could not be read back with %q: %s.", rule.Reader, err)
	}
	result.Answer = extended(result.Answer, words, others)
	return result
}

func (c *call) callReader(ctx context.Context, rule reconnect.ReadBack) (words string, others []jsonrpc.Value, err error) {
	argument := c.request.Field("arguments").Get(rule.Argument)
	if !argument.IsSet() {
		return "", nil, fmt.Errorf("the call has no argument %q", rule.Argument)
	}
	ctx, cancel := context.WithTimeout(ctx, readBackWithin)
	defer cancel()
	request := jsonrpc.NewRequest(jsonrpc.CallTool, jsonrpc.Value(nil).With(jsonrpc.Quote(rule.Reader), "name").With(argument, "arguments", rule.Argument))
	c.link.Catalog.Invalidate() // a deploy may be what lost the write
	tool, listed, err := c.link.Tool(ctx, rule.Reader, c.link.Now())
	switch kind, _ := c.config.Policy.Kind(c.link.Facts(request), tool.Hints); {
	case err != nil:
		return "", nil, fmt.Errorf("the tools cannot be listed: %w", err)
	case !listed:
		return "", nil, errors.New("the server has no such tool")
	case kind != classify.Read:
		return "", nil, errors.New("it is not marked read-only, nor named by --read-only-tool")
	}
	reader := &call{bridge: c.bridge, request: request, arrived: time.Now()}
	reader.upstream.Record, reader.upstream.Hooks = c.link.NewRecord(request), reader
	result := c.routes.reader(ctx, reader, request)
	defer c.link.Journal.Finished(reader.upstream.Record, outcomeOf(ctx, result))
	if result = result.Detach(); result.Answer == nil {
		return "", nil, errors.New(result.Problem.Seen)
	}
	if words, others = quote(result.Answer); isFailure(result.Answer) {
		return "", nil, fmt.Errorf("it answered with an error: %.500s", words)
	}
	return words, others, nil
}

// extended adds to one of the bridge's own answers, which is an error or has one block of text.
func extended(answer *jsonrpc.Message, words string, others []jsonrpc.Value) *jsonrpc.Message {
	if message := answer.Error.Get("message"); message != nil {
		return answer.Edited(message.Extending(words))
	}
	var edits []jsonrpc.Edit
	for _, block := range answer.Field("content").Members() {
		edits = append(edits, block.Get("text").Extending(words))
	}
	if others != nil {
		added := jsonrpc.Array(others)
		edits = append(edits, answer.Field("content").Appending(added[1:len(added)-1]))
	}
	return answer.Edited(edits...)
}
