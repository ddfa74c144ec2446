package catalog

import (
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A Tool is what the bridge needs to know of a tool.
type Tool struct {
	Name    string
	Hints   classify.Hints
	Headers []era.ParamHeader
	// TakesTask means that it may or must be run as a task of 2025-11-25.
	TakesTask bool
	// Invalid says why the tool cannot be called in 2026-07-28, if it cannot.
	Invalid error
}

// ParseTool reads an item of the tool list.
func ParseTool(item jsonrpc.Value) (tool Tool) {
	for key, value := range item.Members() {
		switch {
		case key.Is("name"):
			tool.Name = value.Text()
		case key.Is("annotations"):
			tool.Hints = parseHints(value)
		case key.Is("execution"):
			tool.TakesTask = value.Get("taskSupport").Is("optional") || value.Get("taskSupport").Is("required")
		case key.Is("inputSchema"):
			tool.Headers, tool.Invalid = era.ParamHeaders(value)
		}
	}
	return tool
}

func parseHints(annotations jsonrpc.Value) (hints classify.Hints) {
	for key, value := range annotations.Members() {
		switch {
		case key.Is("readOnlyHint"):
			hints.ReadOnly, hints.Writes = value.IsTrue(), string(value) == "false"
		case key.Is("idempotentHint"):
			hints.Idempotent = value.IsTrue()
		case key.Is("destructiveHint"):
			hints.Destructive, hints.Additive = value.IsTrue(), string(value) == "false"
		}
	}
	return hints
}

// A toolSet is one list of tools, parsed. It never changes.
type toolSet struct {
	byName map[string]Tool
	digest uint64
}

// parseTools returns known if that is the same list: after a change, the bridge and then the host fetch it.
func parseTools(items []jsonrpc.Value, known toolSet) toolSet {
	sum := digest(items)
	if known.byName != nil && known.digest == sum {
		return known
	}
	tools := make(map[string]Tool, len(items))
	for _, item := range items {
		tool := ParseTool(item)
		if twin, listedTwice := tools[tool.Name]; listedTwice && twin.Hints != tool.Hints {
			tool.Hints = classify.Hints{Destructive: twin.Hints.Destructive || tool.Hints.Destructive}
		}
		tools[tool.Name] = tool
	}
	return toolSet{tools, sum}
}
