package rig

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// An Object is a JSON object under construction.
type Object = map[string]any

// A Message is one JSON-RPC message that the bridge wrote to its host.
type Message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   *struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"error"`

	Line    []byte    `json:"-"` // as it was written
	Arrived time.Time `json:"-"` // when its last byte was read
}

type toolResult struct {
	IsError bool `json:"isError"`
	Content []struct {
		Text string `json:"text"`
	} `json:"content"`
}

func (m Message) toolResult() (result toolResult) {
	_ = json.Unmarshal(m.Result, &result) // any other result has no text and is no failure
	return result
}

// Failed reports whether the message is an error, or a tool result with isError.
func (m Message) Failed() bool { return m.Error != nil || m.toolResult().IsError }

// Text returns the message of an error, or the text blocks of a tool result, one a line.
func (m Message) Text() string {
	if m.Error != nil {
		return m.Error.Message
	}
	var blocks []string
	for _, block := range m.toolResult().Content {
		blocks = append(blocks, block.Text)
	}
	return strings.Join(blocks, "\n")
}

// String shows the start of the message.
func (m Message) String() string { return fmt.Sprintf("%.1000s", m.Line) }
