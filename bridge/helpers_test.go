package bridge_test

import "github.com/mcp-tether/mcp-tether/internal/testing/mcptest"

type (
	world   = mcptest.World
	request = mcptest.Request
	step    = mcptest.Step
)

const (
	cancelled  = "notifications/cancelled"
	logMessage = "notifications/message"
	elicit     = "elicitation/create"
)

// working is a handler that has begun and never ends.
func working(r *request) { mcptest.Slow(1 << 62)(r) }
