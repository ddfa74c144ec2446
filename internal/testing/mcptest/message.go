package mcptest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// The newest revision of each era, and the prefix of the protocol's own keys in _meta.
const (
	LegacyRevision = "2025-11-25"
	ModernRevision = "2026-07-28"
	Meta           = "io.modelcontextprotocol/"
)

// A Message is one JSON-RPC message. It is read with encoding/json, so that no test depends on
// the parser that it judges.
type Message struct{ rig.Message }

func parse(line []byte) (m Message, valid bool) {
	m.Line, m.Arrived = line, time.Now()
	err := json.Unmarshal(line, &m.Message)
	return m, err == nil && m.JSONRPC == "2.0"
}

// Get returns the JSON at a path of keys and indices as it was written, or "".
func (m Message) Get(path ...string) string {
	value := json.RawMessage(m.Line)
	for _, key := range path {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if i, err := strconv.Atoi(key); err == nil && json.Unmarshal(value, &array) == nil && i < len(array) {
			value = array[i]
		} else if json.Unmarshal(value, &object) == nil {
			value = object[key]
		} else {
			return ""
		}
	}
	return string(value)
}

// GetText returns the string at a path, or "".
func (m Message) GetText(path ...string) (text string) {
	_ = json.Unmarshal([]byte(m.Get(path...)), &text) // anything else has no text
	return text
}

// Code returns the code of an error, or 0.
func (m Message) Code() int {
	if m.Error == nil {
		return 0
	}
	return m.Error.Code
}

// Names returns the names in a page of tools, separated by spaces.
func (m Message) Names() string {
	var page struct{ Tools []struct{ Name string } }
	_ = json.Unmarshal(m.Result, &page) // anything else has no names
	var names []string
	for _, tool := range page.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// Notification returns the JSON of a notification.
func Notification(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

// Question returns the JSON of a request. The id is JSON too.
func Question(id, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

// Result returns the JSON of a successful response.
func Result(id, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

// Error returns the JSON of a failed response.
func Error(id string, code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message)
}

// Tool returns an item of a tool list, with the named hints set.
func Tool(name string, hints ...string) string {
	annotations := "{}"
	for _, hint := range hints {
		annotations = joined(annotations, fmt.Sprintf("%q:true", hint))
	}
	return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"},"annotations":%s}`, name, annotations)
}

// joined puts members at the start of an object. The object may be followed by other text.
func joined(object, members string) string {
	if !strings.HasPrefix(object, "{}") {
		members += ","
	}
	return "{" + members + object[1:]
}

// withMeta adds members to the _meta of params, which tests write without spaces.
func withMeta(params, members string) string {
	if before, meta, found := strings.Cut(params, `"_meta":`); found {
		return before + `"_meta":` + joined(meta, members)
	}
	return joined(params, `"_meta":{`+members+`}`)
}
