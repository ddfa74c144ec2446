package reconnect_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

type filter struct {
	apply   func(*reconnect.Config)
	visible string
}

var filters = map[string]filter{
	"ignore":    {func(c *reconnect.Config) { c.IgnoreTools = []string{"DES*", "*sert"} }, "read write"},
	"allow":     {func(c *reconnect.Config) { c.AllowTools = []string{"*r*e*", "upsert"} }, "read write upsert"},
	"both":      {func(c *reconnect.Config) { c.AllowTools, c.IgnoreTools = []string{"read", "write"}, []string{"write"} }, "read"},
	"read-only": {func(c *reconnect.Config) { c.ReadOnlyTools = true }, "read"},
	"read-only, with a tool named so": {
		func(c *reconnect.Config) { c.ReadOnlyTools, c.Policy.ReadOnlyTools = true, []string{"upsert"} }, "read upsert",
	},
}

func TestHiddenToolIsNeitherListedNorCalled(t *testing.T) {
	mcptest.Cases(t, filters, func(w *world, f filter) {
		f.apply(&w.Config)
		h := w.Start()
		h.Handshake()
		for tool := range strings.FieldsSeq(allTools) { // before the host has seen any list
			if answer := h.Tool(tool); slices.Contains(strings.Fields(f.visible), tool) {
				w.OK(answer)
			} else {
				w.Mentions(w.NotRun(answer).Text(), tool, "--")
				w.Seen(tool, 0)
			}
		}
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), f.visible)
	}, mcptest.Plain, mcptest.AllModern)
}

func TestFilterAppliesToRememberedLists(t *testing.T) {
	mcptest.Cases(t, filters, func(w *world, f filter) {
		remember(w)
		f.apply(&w.Config)
		w.Server.Stop()
		w.Equal("the tools", w.Connect().Call("tools/list", "{}").Names(), f.visible)
	}, mcptest.Plain)
}

func TestFilteredPageKeepsItsCursor(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.PageSize, w.Config.AllowTools = 2, []string{"upsert"}
		h := w.Connect()
		w.Equal("the first page", string(h.Call("tools/list", "{}").Result), `{"tools":[],"nextCursor":"2"}`)
		w.Equal("the second page", h.Call("tools/list", `{"cursor":"2"}`).Names(), "upsert")
	})
}

func TestChangeOfAHiddenToolIsNotAnnounced(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.ReadOnlyTools = true
		h := w.Connect()
		w.Server.Deploy(func(s *settings) { s.Tools = s.Tools[:1] })
		w.Sleep(time.Minute)
		w.Equal("notices of change", len(h.Heard(toolsChanged)), 0)
	})
}

func TestReadOnlyFollowsTheLiveServer(t *testing.T) {
	mcptest.Cases(t, map[string]func(*mcptest.Server){
		"a restart":      (*mcptest.Server).Restart,
		"a notification": func(s *mcptest.Server) { s.Notify(toolsChanged, "{}") },
	}, func(w *world, announce func(*mcptest.Server)) {
		w.Config.ReadOnlyTools = true
		h := w.Connect()
		w.Server.Set(func(s *settings) { s.Tools = []string{mcptest.Tool("read"), mcptest.Tool("write", "readOnlyHint")} })
		announce(w.Server)
		w.Settle()
		w.NotRun(h.Tool("read"))
		w.NotRun(h.Tool("unlisted"))
		w.OK(h.Tool("write"))
		w.Ran("tools/call", 1)
	}, mcptest.LegacyHosts...)
}

func TestReadOnlyWithoutAListCallsNothing(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.ReadOnlyTools = true
		w.Server.Always("tools/list", mcptest.Status(500, ""))
		h := w.Start()
		h.Handshake()
		w.NotRun(w.Fails(h.Tool("read"), "--read-only"))
		w.Seen("read", 0)
	})
}

func TestHiddenToolCannotBeSmuggled(t *testing.T) {
	mcptest.Cases(t, map[string]string{
		"in an escape":      `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"\u0077rite"}}`,
		"in a second name":  `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","name":"write"}}`,
		"in a batch":        `[{"jsonrpc":"2.0","id":1,"method":"tools\/call","params":{"name":"write"}}]`,
		"as a notification": `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"write"}}`,
	}, func(w *world, line string) {
		w.Config.IgnoreTools = []string{"write"}
		h := w.Connect()
		h.Expect("1").Abandon()
		h.Write(line)
		w.Settle()
		w.Seen("tools/call", 0)
	}, mcptest.Plain)
}
