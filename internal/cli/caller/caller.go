// Package caller is the smallest host: it runs the bridge in this process, lists tools and calls one.
package caller

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/bridge"
	"github.com/mcp-tether/mcp-tether/internal/buffer"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	// revision has no input rounds. The bridge translates for a server of any other.
	revision = "2025-11-25"
	// maxPages ends a list whose cursors go round.
	maxPages = 10_000
)

// A Host makes one request at a time.
type Host struct {
	toBridge   io.WriteCloser
	fromBridge *bufio.Reader
	line       buffer.Buffer // the message that was read last
	secrets    *secrets
	sent       chan struct{} // closed once all that send was given has been written
	lastID     int64
	// Notified, if set, is told of progress and of the server's log.
	Notified func(Notice)
}

// A Notice is the parameters of notifications/progress or notifications/message.
type Notice struct {
	Progress, Total float64
	Message, Level  string
	Data            json.RawMessage
}

// An Error is a JSON-RPC error, from the server or the bridge.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`

	outcome jsonrpc.Value // Data, before it was redacted
}

// Error leaves out the name by which the bridge tells a host who is speaking.
func (e *Error) Error() string { return strings.TrimPrefix(e.Message, "mcp-tether: ") }

// ErrEnded means that the bridge stopped before it answered.
var ErrEnded = errors.New("interrupted")

// Start runs the bridge and shakes hands. When ctx ends, the bridge answers a call in flight as it
// would for any host that stops it.
func Start(ctx context.Context, config reconnect.Config, version string) (*Host, error) {
	known := &secrets{values: redact.InURL(config.URL)}
	config.Credentials = auth.Chain{config.Credentials, known}
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	go func() {
		err := bridge.Run(ctx, in, out, config)
		_, _ = in.Close(), out.CloseWithError(err)
	}()
	h := &Host{
		toBridge: toBridge, fromBridge: bufio.NewReaderSize(fromBridge, 1<<20), line: buffer.Buffer{Limit: math.MaxInt}, // the bridge has the limit
		secrets: known, sent: make(chan struct{}),
	}
	close(h.sent)
	_, err := h.request(jsonrpc.Initialize, map[string]any{
		"protocolVersion": revision, "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "mcp-tether", "version": version},
	})
	if err != nil {
		h.Close()
		return nil, err
	}
	h.send(jsonrpc.NewNotification(jsonrpc.Initialized, nil))
	return h, nil
}

// Close lets the bridge end its session.
func (h *Host) Close() {
	go func() {
		<-h.sent
		_ = h.toBridge.Close()
	}()
	_, _ = io.Copy(io.Discard, h.fromBridge)
}

// send does not wait, since the bridge reads no more while its own messages go unread.
func (h *Host) send(m *jsonrpc.Message) {
	before, done := h.sent, make(chan struct{})
	h.sent = done
	go func() {
		defer close(done)
		<-before
		_, _ = h.toBridge.Write(append(m.Raw, '\n')) // the reader learns that the bridge has ended
	}()
}

func (h *Host) readLine() ([]byte, error) {
	for h.line.Reset(); ; {
		piece, err := h.fromBridge.ReadSlice('\n')
		if h.line.Append(piece); !errors.Is(err, bufio.ErrBufferFull) {
			return h.line.Bytes(), err
		}
	}
}

// request returns an answer that is valid until the next request.
func (h *Host) request(method string, params any) (*jsonrpc.Message, error) {
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	h.lastID++
	h.send(jsonrpc.NewRequest(method, encoded).WithID(jsonrpc.Number(h.lastID)))
	for {
		line, err := h.readLine()
		if errors.Is(err, io.EOF) {
			return nil, ErrEnded
		} else if err != nil {
			return nil, err
		}
		switch m, err := jsonrpc.Parse(line); {
		case err != nil:
			return nil, fmt.Errorf("the answer is %w", err)
		case !m.IsResponse():
			h.serve(m)
		case m.Error.IsSet():
			data := slices.Clone(m.Error.Get("data"))
			return nil, &Error{m.Code(), h.secrets.redact(m.Error.Get("message").Text()), h.secrets.redactJSON(data), data}
		default:
			return m, nil
		}
	}
}

// serve deals with what the server sends of its own accord.
func (h *Host) serve(m *jsonrpc.Message) {
	var notice Notice
	switch {
	case m.IsRequest() && m.Method == jsonrpc.Ping:
		h.send(jsonrpc.NewResult(jsonrpc.Value("{}")).WithID(m.ID))
	case m.IsRequest():
		h.send(jsonrpc.NewError(jsonrpc.CodeMethodNotFound, "mcp-tether call cannot answer "+m.Method, nil).WithID(m.ID))
	case m.Method != jsonrpc.Progress && m.Method != "notifications/message":
	case h.Notified != nil && json.Unmarshal(m.Params, &notice) == nil:
		notice.Message, notice.Data = h.secrets.redact(notice.Message), h.secrets.redactJSON(notice.Data)
		h.Notified(notice)
	}
}

// A Tool is an item of tools/list.
type Tool struct {
	Name         string          `json:"name"`
	Title        string          `json:"title,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  map[string]any  `json:"annotations,omitempty"`
}

// Tools returns every page of the list.
func (h *Host) Tools() (tools []Tool, err error) {
	params := map[string]string{}
	for range maxPages {
		answer, err := h.request(jsonrpc.ListTools, params)
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      []Tool
			NextCursor string
		}
		if err := decodeLeniently(answer.Result, &page); err != nil {
			return nil, fmt.Errorf("the list of tools cannot be read: %w", err)
		}
		if tools = append(tools, page.Tools...); page.NextCursor == "" {
			return tools, nil
		}
		params["cursor"] = page.NextCursor
	}
	return nil, fmt.Errorf("the list of tools has over %d pages", maxPages)
}

// decodeLeniently leaves out the fields that have another type than expected.
func decodeLeniently(data []byte, into any) error {
	if err := json.Unmarshal(data, into); !errors.As(err, new(*json.UnmarshalTypeError)) {
		return err
	}
	return nil
}

// Call calls a tool, and waits as long as the bridge does.
func (h *Host) Call(tool string, arguments json.RawMessage) (Result, error) {
	answer, err := h.request(jsonrpc.CallTool, map[string]any{"name": tool, "arguments": arguments, "_meta": map[string]any{"progressToken": 1}})
	if err != nil {
		return Result{}, err
	}
	return resultOf(answer), nil
}
