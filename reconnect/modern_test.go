package reconnect_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

const (
	listen       = "subscriptions/listen"
	acknowledged = "notifications/subscriptions/acknowledged"
	tag          = mcptest.Meta + "subscriptionId"
)

func toolWith(name, properties string) string {
	return `{"name":"` + name + `","inputSchema":{"type":"object","properties":` + properties + `}}`
}

func TestModernRequestsNameTheirTarget(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		h := w.Connect()
		for _, c := range [][3]string{
			{"tools/call", `{"name":"write"}`, "write"},
			{"prompts/get", `{"name":" padded "}`, "=?base64?IHBhZGRlZCA=?="},
			{"resources/read", `{"uri":"Hello, 世界"}`, "=?base64?SGVsbG8sIOS4lueVjA==?="},
			{"vendor/method", `{"name":"x"}`, ""},
		} {
			w.OK(h.Call(c[0], c[1]))
			w.Equal("Mcp-Name", w.Server.Last(c[0]).Header("Mcp-Name"), c[2])
		}
	})
}

func TestArgumentsAreMirroredIntoHeaders(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		w.Server.Tools = []string{toolWith("query", `{"s":{"type":"string","x-mcp-header":"S"},"n":{"type":"integer","x-mcp-header":"N"},`+
			`"b":{"type":"boolean","x-mcp-header":"B"},"o":{"type":"object","properties":{"deep":{"type":"string","x-mcp-header":"Deep"}}}}`)}
		h := w.Start() // and never lists the tools
		h.Handshake()
		for _, c := range [][3]string{
			{`"s":"us-west1"`, "S", "us-west1"},
			{`"s":"line1\nline2"`, "S", "=?base64?bGluZTEKbGluZTI=?="},
			{`"s":"=?base64?literal?="`, "S", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="},
			{`"s":null`, "S", ""},
			{`"n":-7`, "S", ""},
			{`"n":9007199254740991`, "N", "9007199254740991"},
			{`"b":false`, "B", "false"},
			{`"o":{"deep":"down"}`, "Deep", "down"},
		} {
			w.OK(h.Tool("query", c[0]))
			w.Equal(c[0], w.Server.Last("query").Header("Mcp-Param-"+c[1]), c[2])
		}
		w.Seen("tools/list", 1)
	})
}

func TestToolWithAnInvalidHeaderIsDropped(t *testing.T) {
	mcptest.Cases(t, map[string]string{
		"empty":         `{"a":{"type":"string","x-mcp-header":""}}`,
		"no token":      `{"a":{"type":"string","x-mcp-header":"A\r\nEvil: 1"}}`,
		"twice":         `{"a":{"type":"string","x-mcp-header":"Same"},"b":{"type":"string","x-mcp-header":"SAME"}}`,
		"on a number":   `{"a":{"type":"number","x-mcp-header":"A"}}`,
		"on an object":  `{"a":{"type":"object","x-mcp-header":"A"}}`,
		"through items": `{"a":{"type":"array","items":{"type":"string","x-mcp-header":"A"}}}`,
		"through oneOf": `{"a":{"oneOf":[{"type":"string","x-mcp-header":"A"}]}}`,
	}, func(w *world, properties string) {
		w.Server.Tools = []string{mcptest.Tool("first"), toolWith("invalid", properties), mcptest.Tool("last")}
		h := w.Connect()
		if w.Pairing == mcptest.Plain {
			w.Equal("the tools of a legacy server", h.Call("tools/list", "{}").Names(), "first invalid last")
			return
		}
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), "first last")
		w.Mentions(w.Logged(), "invalid")
		w.NotRun(h.Tool("invalid"))
		w.Seen("invalid", 0)
	}, mcptest.Plain, mcptest.Translated, mcptest.AllModern)
}

func TestHeaderMismatchIsFixedByAFreshList(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		h := w.Connect()
		w.Server.Set(func(s *settings) {
			s.Tools = []string{toolWith("write", `{"region":{"type":"string","x-mcp-header":"Region"}}`)}
		})
		w.Server.Always("write", func(r *request) {
			if r.Header("Mcp-Param-Region") != "north" {
				rpcError(400, "$ID", -32020, "Header mismatch")(r)
				return
			}
			mcptest.Serve(r)
		})
		w.OK(h.Tool("write", `"region":"north"`))
		w.Ran("write", 1)

		answer := h.Tool("write", `"region":"south"`)
		w.Equal("the code of a mismatch that stays", answer.Code(), -32020)
		w.About("the wait", answer.Took, 0)
	})
}

func TestModernErrorsAreAnswers(t *testing.T) {
	mcptest.Cases(t, map[string][2]int{
		"an unknown method": {404, -32601}, "a missing capability": {400, -32021}, "bad params": {400, -32602},
	}, func(w *world, e [2]int) {
		h := w.Connect()
		w.Server.Next("vendor/method", rpcError(e[0], "$ID", e[1], "no"))
		since := mark(w)
		w.Equal("the code", h.Call("vendor/method", "{}").Code(), e[1])
		w.Equal("requests", names(since()), "vendor/method")
	}, mcptest.ModernServers...)
}

func TestSubscriptionIsReopenedForEverBehindOneAcknowledgement(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world){
		"a restart":     func(w *world) { w.Server.Restart() },
		"a long outage": func(w *world) { outage(w, 10*time.Minute) },
		"a failing gateway": func(w *world) {
			w.Server.Next(listen, mcptest.Status(502, ""), mcptest.Status(404, "no route"), mcptest.Status(429, ""), mcptest.Stream(""))
			w.Server.Restart()
		},
		"a graceful end": func(w *world) {
			w.Server.Next(listen, mcptest.Answering(`{"resultType":"complete"}`))
			w.Server.Restart()
		},
		"a teardown": func(w *world) {
			w.Server.Next(listen, func(r *request) { r.Send(r.Tagged("notifications/cancelled", `{"requestId":`+string(r.ID)+`}`)) })
			w.Server.Restart()
		},
	}, func(w *world, interrupt func(*world)) {
		h := w.Connect()
		call := h.Send(listen, `{"notifications":{"toolsListChanged":true}}`)
		w.Settle()
		interrupt(w)
		w.Sleep(11 * time.Minute)
		w.Server.Notify(toolsChanged, "{}")
		w.Equal("the acknowledgement's tag", h.Only(acknowledged).Get("params", "_meta", tag), call.ID)
		w.Equal("the notification's tag", h.Only(toolsChanged).Get("params", "_meta", tag), call.ID)
		w.Equal("cancellations", len(h.Heard("notifications/cancelled")), 0)
		w.Equal("answered", call.IsAnswered(), false)

		w.About("the shutdown", h.Close(), 0)
		w.Equal("the result's tag", call.Wait().Get("result", "_meta", tag), call.ID)
	}, mcptest.AllModern)
}

func TestSubscriptionsAreTaggedAndCancelledApart(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		h := w.Connect()
		first, second := h.Send(listen, `{"notifications":{"toolsListChanged":true}}`), h.Send(listen, `{"notifications":{"toolsListChanged":true}}`)
		w.Settle()
		first.Cancel()
		w.Sleep(time.Minute)
		w.Server.Notify(toolsChanged, "{}")
		w.Equal("the tag", h.Only(toolsChanged).Get("params", "_meta", tag), second.ID)
		w.Seen(listen, 2)
		w.Equal("the cancelled one was answered", first.IsAnswered(), false)
	})
}

func TestRefusedSubscriptionIsAnswered(t *testing.T) {
	mcptest.Cases(t, map[string]int{"in band": 200, "under 404": 404}, func(w *world, status int) {
		w.Server.Always(listen, rpcError(status, "$ID", -32601, "Method not found"))
		h := w.Connect()
		if h.Modern {
			w.Equal("the code", h.Call(listen, `{"notifications":{}}`).Code(), -32601)
		}
		w.Sleep(10 * time.Minute)
		w.Seen(listen, 1)
		w.OK(h.Tool("write"))
	}, mcptest.ModernServers...)
}

func TestModernHostIsToldOfChangesThatItMissed(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		h := w.Connect()
		h.Send(listen, `{"notifications":{"promptsListChanged":true}}`)
		tools := h.Send(listen, `{"notifications":{"toolsListChanged":true}}`)
		w.Settle()
		w.Server.Deploy(func(s *settings) { s.Tools = s.Tools[:1] })
		w.Sleep(time.Minute)
		heard := h.Heard(toolsChanged)
		w.Equal("told", len(heard) > 0, true)
		for _, m := range heard {
			w.Equal("the tag", m.Get("params", "_meta", tag), tools.ID)
		}
	})
}

func TestModernHostGetsInputRequiredAsItIs(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		const result = `{"resultType":"input_required","inputRequests":{"q":{"method":"roots/list"}},"requestState":"opaque"}`
		h := w.Connect()
		w.Server.Next("write", mcptest.Answering(result))
		w.Equal("the result", string(h.Tool("write").Result), result)
		w.OK(h.Call("tools/call", `{"name":"write","inputResponses":{"q":{"roots":[]}},"requestState":"opaque"}`))
		w.Equal("the state", w.Server.Last("write").GetText("params", "requestState"), "opaque")
	})
}

const withTasks = `{"tools":{"listChanged":true},"extensions":{"io.modelcontextprotocol/tasks":{}}}`

func needsTasks(r *request) {
	if !strings.Contains(r.Get("params", "_meta"), "io.modelcontextprotocol/tasks") {
		r.Status(400, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32021,"message":"no","data":{"requiredCapabilities":{"extensions":{"`+mcptest.Meta+`tasks":{}}}}}}`)
		return
	}
	mcptest.Serve(r)
}

func TestDeployThatAddsTasksIsNoticed(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		h := w.Connect()
		w.Server.Always("write", needsTasks)
		w.Server.Deploy(func(s *settings) { s.Capabilities = withTasks })
		w.OK(w.Connect().Tool("write")) // a fresh bridge
		h.Tool("write")
		w.OK(h.Tool("write"))
	})
}

func TestSecondStartOfModernHostKnowsTasks(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		w.Config.StateDir, w.Server.Capabilities = w.TempDir(), withTasks
		w.Server.Always("write", needsTasks)
		for start := range 2 {
			h := w.Start() // without server/discover, as after a probe from another process
			w.OK(h.Call("tools/list", "{}"))
			if answer := h.Tool("write"); answer.Failed() {
				w.Errorf("start %d: %s", start+1, answer)
			}
			w.Settle()
			h.Close()
		}
	})
}
