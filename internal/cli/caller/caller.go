// Package caller is the smallest host: it runs the bridge in this process, lists tools and calls one.
package caller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/mcp-tether/mcp-tether/bridge"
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
	output     io.Reader
	fromBridge *json.Decoder // of output
	sent       chan struct{} // closed once all that send was given has been written
	lastID     int
	// Notified, if set, is told of progress and of the server's log.
	Notified func(Notice)
}

// A Notice is the parameters of notifications/progress or notifications/message.
type Notice struct {
	Progress, Total float64
	Message, Level  string
	Data            json.RawMessage
}

type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// An Error is a JSON-RPC error, from the server or the bridge.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// ErrEnded means that the bridge stopped before it answered.
var ErrEnded = errors.New("interrupted")

// Start runs the bridge and shakes hands. When ctx ends, the bridge answers a call in flight as it
// would for any host that stops it. Close must follow, also after an error.
func Start(ctx context.Context, config reconnect.Config, version string) (*Host, error) {
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	go func() {
		err := bridge.Run(ctx, in, out, config)
		_, _ = in.Close(), out.CloseWithError(err)
	}()
	h := &Host{toBridge: toBridge, output: fromBridge, fromBridge: json.NewDecoder(fromBridge), sent: make(chan struct{})}
	close(h.sent)
	_, err := h.request("initialize", map[string]any{
		"protocolVersion": revision, "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "mcp-tether", "version": version},
	})
	if err == nil {
		h.send(message{Method: "notifications/initialized"})
	}
	return h, err
}

// Close lets the bridge end its session.
func (h *Host) Close() {
	go func() {
		<-h.sent
		_ = h.toBridge.Close()
	}()
	_, _ = io.Copy(io.Discard, h.output)
}

// send does not wait, since the bridge reads no more while its own messages go unread.
func (h *Host) send(m message) {
	m.JSONRPC = "2.0"
	before, done := h.sent, make(chan struct{})
	h.sent = done
	go func() {
		defer close(done)
		<-before
		encoder := json.NewEncoder(h.toBridge)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(m) // the reader learns that the bridge has ended
	}()
}

func (h *Host) request(method string, params any) (json.RawMessage, error) {
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	h.lastID++
	h.send(message{ID: fmt.Append(nil, h.lastID), Method: method, Params: encoded})
	for {
		var m message
		switch err := h.fromBridge.Decode(&m); {
		case errors.Is(err, io.EOF):
			return nil, ErrEnded
		case err != nil:
			return nil, fmt.Errorf("the answer cannot be read: %w", err)
		case m.Method != "":
			h.serve(m)
		case m.Error != nil:
			return nil, m.Error
		default:
			return m.Result, nil
		}
	}
}

// serve deals with what the server sends of its own accord.
func (h *Host) serve(m message) {
	const methodNotFound = -32601
	var notice Notice
	switch {
	case m.Method == "ping":
		h.send(message{ID: m.ID, Result: json.RawMessage("{}")})
	case m.ID != nil:
		h.send(message{ID: m.ID, Error: &Error{Code: methodNotFound, Message: "mcp-tether call cannot answer " + m.Method}})
	case m.Method != "notifications/progress" && m.Method != "notifications/message":
	case h.Notified != nil && json.Unmarshal(m.Params, &notice) == nil:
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
		result, err := h.request("tools/list", params)
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      []Tool
			NextCursor string
		}
		if err := decodeLeniently(result, &page); err != nil {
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
	raw, err := h.request("tools/call", map[string]any{"name": tool, "arguments": arguments, "_meta": map[string]any{"progressToken": 1}})
	result := Result{Raw: raw}
	if err == nil {
		err = decodeLeniently(raw, &result)
	}
	return result, err
}
