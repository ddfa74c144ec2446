package era

import (
	"crypto/rand"
	"fmt"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// NeedsInput reports whether a response is a round of questions instead of the final result.
func NeedsInput(response *jsonrpc.Message) bool {
	return response.Error == nil && response.Field("resultType").Is("input_required")
}

// InputRequired returns a result that puts questions, an object of them by key, to a modern host.
func InputRequired(questions jsonrpc.Value, state string) jsonrpc.Value {
	return fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":%s,"requestState":%s}`, questions, jsonrpc.Quote(state))
}

// Continuation returns the request with the given inputResponses and requestState, and no earlier
// ones. Either may be nil.
func Continuation(request *jsonrpc.Message, responses, state jsonrpc.Value) *jsonrpc.Message {
	params := request.Params.Without("inputResponses").Without("requestState")
	if responses != nil {
		params = params.With(responses, "inputResponses")
	}
	if state != nil {
		params = params.With(state, "requestState")
	}
	return jsonrpc.NewRequest(request.Method, params).WithID(request.ID)
}

// Question turns one of a result's inputRequests into a request for a legacy host,
// or says why that host cannot take it.
func (h *Hello) Question(input jsonrpc.Value) (*jsonrpc.Message, error) {
	method, params := input.Get("method").Text(), input.Get("params")
	var able bool
	switch {
	case method == "roots/list":
		able = h.Capabilities.Get("roots").IsSet()
	case method == "sampling/createMessage":
		able = h.Capabilities.Get("sampling").IsSet()
	case method == jsonrpc.Elicit && params.Get("mode").Is("url"):
		if !h.Capabilities.Get("elicitation", "url").IsSet() {
			return nil, fmt.Errorf("the server wants a page opened (%s in URL mode), which this host does not support", method)
		}
		able, params = true, params.With(jsonrpc.Quote(rand.Text()), "elicitationId")
	case method == jsonrpc.Elicit:
		able = h.CanElicit()
	}
	if !able {
		return nil, fmt.Errorf("the server needs an answer to %.60q, which this host does not support", method)
	}
	return jsonrpc.NewRequest(method, params), nil
}

// CanElicit reports whether the host can show a person a form.
func (h *Hello) CanElicit() bool {
	modes := h.Capabilities.Get("elicitation")
	return modes.IsObject() && (modes.Get("form").IsSet() || !modes.Get("url").IsSet())
}
