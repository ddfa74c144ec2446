package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const lastWords = "Done."

type (
	object = rig.Object
	named  struct{ Name string }
)

type anthropicMessages struct {
	Model    string
	Tools    []named
	Messages []struct{ Content json.RawMessage }
}

func (r *anthropicMessages) turn() (t turn) {
	for _, tool := range r.Tools {
		t.tools = append(t.tools, tool.Name)
	}
	for _, message := range r.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // a plain string holds no result
		for _, block := range blocks {
			if block.Type == "tool_result" {
				t.results = append(t.results, block.Content)
			}
		}
	}
	return t
}

func (r *anthropicMessages) reply(c *call) []object {
	stop, block, delta := "end_turn", object{"type": "text", "text": ""}, object{"type": "text_delta", "text": lastWords}
	if c != nil {
		stop, block = "tool_use", object{"type": "tool_use", "id": c.id, "name": c.tool, "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": encode(c.arguments)}
	}
	usage := object{"input_tokens": 10, "output_tokens": 10}
	return []object{
		{"type": "message_start", "message": object{"type": "message", "id": rand.Text(), "model": r.Model, "role": "assistant", "content": []object{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "usage": usage, "delta": object{"stop_reason": stop}},
		{"type": "message_stop"},
	}
}

// openAIResponses groups a server's tools in a namespace.
type openAIResponses struct {
	Tools []struct {
		Name  string
		Tools []named
	}
	Input []struct{ Output json.RawMessage }
}

func (r *openAIResponses) turn() (t turn) {
	for _, namespace := range r.Tools {
		for _, tool := range namespace.Tools {
			t.tools = append(t.tools, namespace.Name+" "+tool.Name)
		}
	}
	for _, item := range r.Input {
		if item.Output != nil {
			t.results = append(t.results, item.Output)
		}
	}
	return t
}

func (*openAIResponses) reply(c *call) []object {
	item := object{"type": "message", "id": rand.Text(), "role": "assistant", "content": []object{{"type": "output_text", "text": lastWords}}}
	if c != nil {
		namespace, name, _ := strings.Cut(c.tool, " ")
		item = object{"type": "function_call", "call_id": c.id, "namespace": namespace, "name": name, "arguments": encode(c.arguments)}
	}
	response := object{"id": rand.Text()}
	return []object{
		{"type": "response.created", "response": response},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": response},
	}
}

type openAIChat struct {
	Tools    []struct{ Function named }
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
}

func (r *openAIChat) turn() (t turn) {
	for _, tool := range r.Tools {
		t.tools = append(t.tools, tool.Function.Name)
	}
	for _, message := range r.Messages {
		if message.Role == "tool" {
			t.results = append(t.results, message.Content)
		}
	}
	return t
}

func (*openAIChat) reply(c *call) []object {
	finish, delta := "stop", object{"content": lastWords}
	if c != nil {
		function := object{"name": c.tool, "arguments": encode(c.arguments)}
		finish, delta = "tool_calls", object{"tool_calls": []object{{"index": 0, "type": "function", "id": c.id, "function": function}}}
	}
	return []object{{"id": rand.Text(), "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}}
}

type googleContent struct {
	Tools    []struct{ FunctionDeclarations []named }
	Contents []struct {
		Parts []struct {
			FunctionResponse *struct{ Response json.RawMessage }
		}
	}
}

func (r *googleContent) turn() (t turn) {
	for _, group := range r.Tools {
		for _, tool := range group.FunctionDeclarations {
			t.tools = append(t.tools, tool.Name)
		}
	}
	for _, content := range r.Contents {
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				t.results = append(t.results, part.FunctionResponse.Response)
			}
		}
	}
	return t
}

func (*googleContent) reply(c *call) []object {
	part := object{"text": lastWords}
	if c != nil {
		part = object{"functionCall": object{"name": c.tool, "args": c.arguments}}
	}
	return []object{{"candidates": []object{{"finishReason": "STOP", "content": object{"role": "model", "parts": []object{part}}}}}}
}
