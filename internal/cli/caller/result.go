package caller

import (
	"encoding/json"
	"errors"
)

// A Result is that of tools/call.
type Result struct {
	Raw               json.RawMessage `json:"-"`
	Content           []Content
	StructuredContent json.RawMessage
	IsError           bool
	Meta              struct {
		Bridge outcome `json:"mcp-tether/outcome"`
	} `json:"_meta"`
}

// Content is one part of a result.
type Content struct {
	Type, Text, MIMEType, URI string
	Resource                  struct {
		URI, MIMEType string
		Text          *string
	}
}

// An outcome is what the bridge says of a call that got no answer from the server.
type outcome struct{ Outcome string }

// Unknown reports whether a call that ended so may have run without its answer arriving.
func Unknown(result Result, err error) bool {
	said := result.Meta.Bridge
	if failure, answered := errors.AsType[*Error](err); answered {
		_ = json.Unmarshal(failure.Data, &said) // a server's own data may be anything
	} else if err != nil {
		return true // the request was given to the bridge, and nothing came back
	}
	return said.Outcome == "unknown"
}
