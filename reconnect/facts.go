package reconnect

import (
	"cmp"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// Facts returns what the policy needs to know of a message.
func (l *Link) Facts(m *jsonrpc.Message) classify.Request {
	facts := classify.Request{Method: m.Method, HasState: m.Field("requestState").IsSet()}
	if m.Method == jsonrpc.CallTool {
		facts.Tool = m.Field("name").Text()
		facts.HasKey = l.idempotencyKey(m, facts.Tool) != ""
	}
	return facts
}

func (l *Link) idempotencyKey(m *jsonrpc.Message, tool string) string {
	argument := l.config.Policy.KeyArgument(tool)
	if argument == "" {
		return ""
	}
	if key := m.Field("arguments").Get(argument); key.IsSet() && !key.Is("") {
		return cmp.Or(key.Text(), string(key))
	}
	return ""
}

// NewRecord returns the journal's record of a host's request. Its Serial orders it among the link's events.
func (l *Link) NewRecord(request *jsonrpc.Message) *journal.Call {
	record := &journal.Call{Method: request.Method, HostID: request.ID, Serial: l.Now()}
	if request.Method == jsonrpc.CallTool {
		record.Tool = request.Field("name").Text()
		record.Key, record.Fingerprint = l.idempotencyKey(request, record.Tool), jsonrpc.FingerprintOf(request.Field("arguments"))
	}
	return record
}

// Now returns a number that is greater than any before it.
func (l *Link) Now() int64 { return l.sequence.Add(1) }

// Name is safe to log: it is the host's own word for a message, without its payload.
func Name(m *jsonrpc.Message) string {
	if m.Method == jsonrpc.CallTool {
		return string(jsonrpc.Quote(m.Field("name").Text()))
	}
	return m.Method
}
