package era

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

func TestLegacyHostGetsAllDataInFormsThatItKnows(t *testing.T) {
	const link, audio = `{"type":"resource_link","uri":"a"}`, `{"type":"audio","data":"QQ==","mimeType":"audio/wav"}`
	for _, c := range []struct{ revision, method, result, want string }{
		{LatestLegacy, "tools/call", `{"content":[],"structuredContent":[7]}`, `{"content":[{"type":"text","text":"[7]"}]}`},
		{LatestLegacy, "tools/call", `{"content":[{"text":"[7]"}],"structuredContent":[7]}`, `{"content":[{"text":"[7]"}]}`},
		{LatestLegacy, "tools/call", `{"structuredContent":null}`, `{"content":[]}`},
		{LatestLegacy, "tools/call", `{"content":[` + link + `],"structuredContent":{}}`, ""},
		{"2025-03-26", "tools/call", `{"content":[],"structuredContent":{}}`, `{"content":[{"type":"text","text":"{}"}],"structuredContent":{}}`},
		{"2025-03-26", "tools/call", `{"content":[` + audio + `]}`, ""},
		{"2025-03-26", "prompts/get", `{"messages":[{"content":` + link + `}]}`, `{"messages":[{"content":` + string(TextBlock(link)) + `}]}`},
		{"2024-11-05", "tools/call", `{"content":[` + audio + `]}`, `{"content":[{"type":"resource","resource":{"uri":"audio:","mimeType":"audio/wav","blob":"QQ=="}}]}`},
	} {
		if c.want == "" {
			c.want = c.result
		}
		if got := LegacyAnswer(c.method, jsonrpc.NewResult(jsonrpc.Value(c.result)), c.revision).Result; string(got) != c.want {
			t.Errorf("%s for %s: got %s", c.result, c.revision, got)
		}
	}
}

func TestLegacyTool(t *testing.T) {
	const tool = `{"inputSchema":{"properties":{"any":true,"none":false,"flag":{"default":true}}},"outputSchema":{"type":"array"}}`
	if got := LegacyTool(jsonrpc.Value(tool)); string(got) != `{"inputSchema":{"properties":{"any":{},"none":{"not":{}},"flag":{"default":true}}}}` {
		t.Errorf("got %s", got)
	}
}
