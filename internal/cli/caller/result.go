package caller

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A Result is that of tools/call.
type Result struct {
	Raw, Structured json.RawMessage
	IsError         bool

	content jsonrpc.Value
	outcome jsonrpc.Value // what the bridge says of a call that got no answer from the server
}

func resultOf(answer *jsonrpc.Message) Result {
	return Result{
		Raw: json.RawMessage(answer.Result), Structured: json.RawMessage(answer.Field("structuredContent")), IsError: answer.Field("isError").IsTrue(),
		content: answer.Field("content"), outcome: answer.Field("_meta").Get("mcp-tether/outcome"),
	}
}

// A Part of a result has a text, which for a link is its address, or else the name of what it is instead.
type Part struct{ Text, Other string }

// Parts returns the result's content.
func (r Result) Parts() (parts []Part) {
	for _, item := range r.content.Members() {
		parts = append(parts, partOf(item))
	}
	return parts
}

func partOf(item jsonrpc.Value) Part {
	for _, path := range [][]string{{"text"}, {"resource", "text"}, {"uri"}} {
		var part Part
		if words := item.Get(path...); words.IsString() && json.Unmarshal(words, &part.Text) == nil {
			return part
		}
	}
	return Part{Other: cmp.Or(item.Get("mimeType").Text(), item.Get("resource", "mimeType").Text(), item.Get("type").Text(), "a part")}
}

// Unknown reports whether a call that ended so may have run without its answer arriving.
func Unknown(result Result, err error) bool {
	said := result.outcome
	if failure, answered := errors.AsType[*Error](err); answered {
		said = failure.outcome
	} else if err != nil {
		return true // the request was given to the bridge, and nothing came back
	}
	return said.Get("outcome").Is("unknown") || said.Get("outcome").Is("running") // past --answer-within
}
