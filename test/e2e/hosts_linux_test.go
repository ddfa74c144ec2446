//go:build interop

package e2e

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// One conversation serves all three stories, because a host takes seconds to start.
func TestWhatRealHostsShowTheModel(t *testing.T) {
	eachRealHost(t, func(c *conversation) {
		var purges atomic.Int32
		deploy := projectTools(&purges)
		deploy(c.server.mcp)
		c.timeout = 3 * time.Second
		if c.host.name == "codex" { // its cancellation does not name the time-out
			c.bridge = append(c.bridge, "--answer-within", "2s")
		}
		c.startHeadless()

		c.collectLateResult()
		c.repeatLostWrite(deploy)
		c.purgeAfterReset(deploy, &purges)
	})
}

func (c *conversation) collectLateResult() {
	const key = "late-ticket"
	write := rig.Object{"key": key, "hold": true}
	if shown := c.model.Call("write", write); strings.Contains(shown, "unknown") {
		c.Errorf("a call that still runs is shown as %s", shown)
	}
	rig.Receive(c, "the write to begin", c.server.held)
	select {
	case c.server.release <- struct{}{}:
	case <-c.server.cancelled:
		c.Error("the host's time-out cancelled the write")
	}
	c.expectResult(c.model.Call("write", write), key)
	c.server.expectRuns(key, 1)
}

// With no person to ask, the guard holds the first repeat and lets the second through.
func (c *conversation) repeatLostWrite(deploy func(*mcp.Server)) {
	const key = "lost-ticket"
	write := rig.Object{"key": key, "hold": true}
	c.model.Start("write", write)
	rig.Receive(c, "the write to begin", c.server.held)
	c.server.restart(deploy)
	rig.Mentions(c, c.model.Shown(), "outcome unknown")

	held := c.model.Call("write", write)
	rig.Mentions(c, held, "mcp-tether", "again")
	if strings.Contains(held, "declined") {
		c.Errorf("nobody was asked, yet the model is shown %s", held)
	}
	c.server.expectRuns(key, 1)

	c.expectResult(c.model.Call("write", write), key)
	c.server.expectRuns(key, 2)
}

// Some hosts show only the structured part of a result, and with it no notice of the reset.
func (c *conversation) purgeAfterReset(deploy func(*mcp.Server), purges *atomic.Int32) {
	c.expectResult(c.model.Call("use_project", rig.Object{}), "use_project-done")
	c.server.restart(deploy)
	c.expectResult(c.model.Call("search", rig.Object{}), "search-done")

	rig.Mentions(c, c.model.Call("purge", rig.Object{}), "mcp-tether", "use_project", "again")
	if purges.Load() != 0 {
		c.Fatal("purge ran in a session that had lost its project")
	}
	c.expectResult(c.model.Call("purge", rig.Object{}), "purge-done")
}

// expectResult tells a tool's result from a message of the bridge or the host that quotes the call.
func (c *conversation) expectResult(shown, want string) {
	c.Helper()
	if !strings.Contains(shown, want) || strings.Contains(shown, "hold") || strings.Contains(shown, "was not") {
		c.Errorf("the model is shown %s, want the result %s", shown, want)
	}
}

// projectTools adds tools with structured results, as most SDKs give by default.
func projectTools(purges *atomic.Int32) func(*mcp.Server) {
	type result struct {
		Status string `json:"status"`
	}
	var run mcp.ToolHandlerFor[struct{}, result] = func(_ context.Context, call *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, result, error) {
		if call.Params.Name == "purge" {
			purges.Add(1)
		}
		return nil, result{call.Params.Name + "-done"}, nil
	}
	return func(server *mcp.Server) {
		mcp.AddTool(server, &mcp.Tool{Name: "use_project"}, run)
		mcp.AddTool(server, &mcp.Tool{Name: "search", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, run)
		mcp.AddTool(server, &mcp.Tool{Name: "purge", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)}}, run)
	}
}

func TestInterruptingARealHostCancelsTheCall(t *testing.T) {
	eachRealHost(t, func(c *conversation) {
		if c.host.name == "gemini" {
			c.Skip("Gemini CLI drops an interrupted call without a word to the server")
		}
		press := c.startOnATerminal()
		c.model.Start("write", rig.Object{"key": "interrupted", "hold": true})
		// A host drops keys while it starts, and may send its first prompt without the tools.
		rig.Eventually(c, "the write to begin", func() bool {
			press(prompt)
			time.Sleep(time.Second / 5) // or Enter counts as part of a paste
			press("Enter")
			return arrives(c.server.held, 2*time.Second)
		})
		rig.Eventually(c, "the server to hear of the interruption", func() bool {
			press("Escape") // opencode wants it twice
			return arrives(c.server.cancelled, time.Second/2)
		})
	})
}

func arrives(signal <-chan struct{}, within time.Duration) bool {
	select {
	case <-signal:
		return true
	case <-time.After(within):
		return false
	}
}
