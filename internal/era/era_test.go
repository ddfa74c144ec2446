package era

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

func request(method, params string) *jsonrpc.Message {
	return jsonrpc.NewRequest(method, jsonrpc.Value(params))
}

func TestHeaders(t *testing.T) {
	params := []ParamHeader{{"Mcp-Param-V", []string{"outer", "v"}}}
	for value, want := range map[string]string{ // the first five are the specification's examples
		`"us-west1"`:           "[us-west1]",
		`"Hello, 世界"`:          "[=?base64?SGVsbG8sIOS4lueVjA==?=]",
		`" padded "`:           "[=?base64?IHBhZGRlZCA=?=]",
		`"line1\nline2"`:       "[=?base64?bGluZTEKbGluZTI=?=]",
		`"=?base64?literal?="`: "[=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=]",
		`-7`:                   "[-7]",
		`4.2e1`:                "[42]",
		`false`:                "[false]",
		`null`:                 "[]",
	} {
		header := http.Header{}
		SetHeaders(header, request("tools/call", `{"name":"é","arguments":{"outer":{"v":`+value+`}}}`), params)
		if got := fmt.Sprint(header["Mcp-Param-V"]); got != want || header.Get("Mcp-Name") != "=?base64?w6k=?=" || header.Get("Mcp-Method") != "tools/call" {
			t.Errorf("%s: %v, want %s", value, header, want)
		}
	}
	header := http.Header{}
	if SetHeaders(header, request("tasks/get", `{"taskId":"t1"}`), nil); header.Get("Mcp-Name") != "t1" {
		t.Errorf("a task is routed by %v", header)
	}
}

func TestParamHeaders(t *testing.T) {
	const tagged = `{"type":"string","x-mcp-header":"A"}`
	for properties, want := range map[string]string{
		`{"a":` + tagged + `}`:                                              "[{Mcp-Param-A [a]}]",
		`{"o":{"properties":{"a":` + tagged + `}}}`:                         "[{Mcp-Param-A [o a]}]",
		`{"a":{"type":["integer","null"],"x-mcp-header":"A"}}`:              "[{Mcp-Param-A [a]}]",
		`{"x-mcp-header":{"type":"string"},"b":{"default":` + tagged + `}}`: "[]",
		`{"a":{"type":"number","x-mcp-header":"A"}}`:                        "not on a string",
		`{"a":{"type":"string","x-mcp-header":""}}`:                         "not a header name",
		`{"a":{"type":"string","x-mcp-header":"A\r\nB"}}`:                   "not a header name",
		`{"a":` + tagged + `,"b":{"type":"string","x-mcp-header":"a"}}`:     "twice",
		`{"list":{"items":{"properties":{"a":` + tagged + `}}}}`:            "properties alone",
		`{"a":{"anyOf":[` + tagged + `]}}`:                                  "properties alone",
	} {
		headers, err := ParamHeaders(jsonrpc.Value(`{"type":"object","properties":` + properties + `}`))
		got := fmt.Sprint(headers)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", properties, got, want)
		}
	}
}

func TestAStampedRequestIntroducesTheSameHost(t *testing.T) {
	hello := HelloOf(request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{"roots":{}},"clientInfo":{"name":"ide"}}`))
	call := request("tools/call", `{"_meta":{"progressToken":1.0},"name":"a"}`)
	stamped := call.Edited(hello.Stamp(call, jsonrpc.Quote("debug")))
	meta := stamped.Field("_meta")
	if RevisionOf(call) != "" || RevisionOf(stamped) != Modern || string(meta.Get("progressToken")) != "1.0" || !meta.Get(logLevelKey).Is("debug") {
		t.Errorf("stamped: %s", stamped.Raw)
	}
	if got := string(HelloOf(stamped).Params); got != `{"protocolVersion":"2025-11-25","capabilities":{"roots":{}},"clientInfo":{"name":"ide"}}` {
		t.Errorf("read back: %s", got)
	}
}

func TestQuestionsNeedTheirCapability(t *testing.T) {
	const form, page = `{"method":"elicitation/create","params":{}}`, `{"method":"elicitation/create","params":{"mode":"url"}}`
	for _, c := range []struct {
		capabilities, input string
		able                bool
	}{
		{`{"elicitation":{}}`, form, true},
		{`{"elicitation":{}}`, page, false},
		{`{"elicitation":{"url":{}}}`, form, false},
		{`{"elicitation":{"url":{}}}`, page, true},
		{`{"roots":{}}`, `{"method":"roots/list"}`, true},
		{`{"roots":{}}`, `{"method":"sampling/createMessage"}`, false},
		{`{"roots":{}}`, `{"method":"tools/call"}`, false},
	} {
		question, err := HelloOf(request("initialize", `{"capabilities":`+c.capabilities+`}`)).Question(jsonrpc.Value(c.input))
		if (err == nil) != c.able || err == nil && question.Field("elicitationId").IsString() != (c.input == page) {
			t.Errorf("%s for %s: %v", c.input, c.capabilities, err)
		}
	}
}

func TestAToolHasOnlySoManyHeaders(t *testing.T) {
	var properties jsonrpc.Value
	for i := 1; i <= maxHeaders+1; i++ {
		properties = properties.With(fmt.Appendf(nil, `{"type":"string","x-mcp-header":"H%d"}`, i), fmt.Sprint(i))
		if _, err := ParamHeaders(jsonrpc.Value(nil).With(properties, "properties")); (err != nil) != (i > maxHeaders) {
			t.Fatalf("with %d headers: %v", i, err)
		}
	}
}
