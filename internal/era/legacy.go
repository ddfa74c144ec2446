package era

import (
	"fmt"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// The revisions that brought what older hosts reject or ignore.
const (
	withAudio            = "2025-03-26"
	withLinksAndSchemas  = "2025-06-18"
	codeResourceNotFound = -32002 // before 2026-07-28 made it -32602
)

// LegacyTool returns a tool as legacy hosts accept it. They reject the whole list for an output schema
// that is not of an object, or for a property whose schema is a boolean.
func LegacyTool(tool jsonrpc.Value) jsonrpc.Value {
	var edits []jsonrpc.Edit
	for key, schema := range tool.Members() {
		switch isOutput := key.Is("outputSchema"); {
		case isOutput && !schema.Get("type").Is("object"):
			return LegacyTool(tool.Without("outputSchema"))
		case !isOutput && !key.Is("inputSchema"), !schema.Mentions("true") && !schema.Mentions("false"):
			continue
		}
		for _, property := range schema.Get("properties").Members() {
			switch string(property) {
			case "true":
				edits = append(edits, jsonrpc.Edit{Part: property, With: jsonrpc.Value("{}")})
			case "false":
				edits = append(edits, jsonrpc.Edit{Part: property, With: jsonrpc.Value(`{"not":{}}`)})
			}
		}
	}
	if edits == nil {
		return tool
	}
	return tool.Edited(edits...)
}

// LegacyAnswer returns a modern server's answer in the terms of a legacy revision, with all of its data.
func LegacyAnswer(method string, answer *jsonrpc.Message, revision string) *jsonrpc.Message {
	var edits []jsonrpc.Edit
	switch {
	case answer.Error != nil:
		if method == jsonrpc.ReadResource && answer.Code() == jsonrpc.CodeInvalidParams {
			edits = append(edits, jsonrpc.Edit{Part: answer.Error.Get("code"), With: jsonrpc.Number(codeResourceNotFound)})
		}
	case method == jsonrpc.CallTool:
		if answer = withStructureAsText(answer, revision); revision < withLinksAndSchemas {
			for _, block := range answer.Field("content").Members() {
				edits = appendLegacyBlock(edits, block, revision)
			}
		}
	case method == jsonrpc.GetPrompt && revision < withLinksAndSchemas:
		for _, message := range answer.Field("messages").Members() {
			edits = appendLegacyBlock(edits, message.Get("content"), revision)
		}
	}
	if edits == nil {
		return answer
	}
	return answer.Edited(edits...)
}

// withStructureAsText moves structured content to a text block where the host would reject it or never see it.
func withStructureAsText(answer *jsonrpc.Message, revision string) *jsonrpc.Message {
	structure, content := answer.Field("structuredContent"), answer.Field("content")
	if content.IsArray() && (structure == nil || structure.IsObject() && revision >= withLinksAndSchemas) {
		return answer
	}
	var blocks []jsonrpc.Value
	for _, block := range content.Members() {
		blocks = append(blocks, block)
	}
	if structure.IsSet() && !slices.ContainsFunc(blocks, func(block jsonrpc.Value) bool { return block.Get("text").Is(string(structure)) }) {
		blocks = append(blocks, TextBlock(string(structure)))
	}
	result := answer.Result.With(jsonrpc.Array(blocks), "content")
	if !structure.IsObject() {
		result = result.Without("structuredContent")
	}
	return jsonrpc.NewResult(result)
}

func appendLegacyBlock(edits []jsonrpc.Edit, block jsonrpc.Value, revision string) []jsonrpc.Edit {
	switch kind := block.Get("type"); {
	case kind.Is("resource_link"):
		return append(edits, jsonrpc.Edit{Part: block, With: TextBlock(string(block))})
	case kind.Is("audio") && revision < withAudio && block.Get("data").IsString():
		resource := jsonrpc.Value(`{"uri":"audio:"}`).With(jsonrpc.Quote(block.Get("mimeType").Text()), "mimeType").With(block.Get("data"), "blob")
		return append(edits, jsonrpc.Edit{Part: block, With: jsonrpc.Value(`{"type":"resource"}`).With(resource, "resource")})
	}
	return edits
}

// TextBlock returns a block of content.
func TextBlock(words string) jsonrpc.Value {
	return fmt.Appendf(nil, `{"type":"text","text":%s}`, jsonrpc.Quote(words))
}
