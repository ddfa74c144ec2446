package reconnect_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

func TestLostReadMethodIsReplayed(t *testing.T) {
	for _, method := range []string{
		"ping", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list",
		"resources/read", "prompts/get", "completion/complete", "tasks/get", "tasks/result",
		"resources/subscribe", "resources/unsubscribe", "logging/setLevel",
	} {
		t.Run(method, func(t *testing.T) {
			mcptest.Run(t, mcptest.Plain, func(w *world) {
				h := w.Start()
				h.Handshake()
				w.Settle() // or the GET stream may be the last request
				w.Server.Next(method, mcptest.Lose)
				w.OK(h.Call(method, `{"uri":"file:///a","level":"info"}`))
				w.Equal("the last request", w.Server.Last("*").Method, method)
			})
		})
	}
}

func TestLostUnknownMethodIsAWrite(t *testing.T) {
	mcptest.Cases(t, map[string]string{
		"a vendor's method": "vendor/charge", "a list outside the specification": "vendor/list", "cancelling a task": "tasks/cancel",
	}, func(w *world, method string) {
		h := w.Connect()
		w.Server.Next(method, mcptest.Lose)
		w.Fails(h.Call(method, "{}"), method, "outcome unknown")
		w.Sleep(time.Minute)
		w.Seen(method, 1)
	}, mcptest.Every...)
}

func TestKindOfToolCall(t *testing.T) {
	type call struct {
		policy   classify.Policy
		tool     string
		rest     string // of the params
		replayed bool
	}
	keyed := classify.Policy{IdempotencyKeys: []classify.IdempotencyKey{{Tool: "write", Argument: "key"}}}
	mcptest.Cases(t, map[string]call{
		"readOnlyHint":                     {tool: "read", replayed: true},
		"no annotations":                   {tool: "write"},
		"a name that sounds harmless":      {tool: "get_list_read"},
		"a hint that is a string":          {tool: "stringly"},
		"a hint that is false":             {tool: "denied"},
		"a tool that is listed both ways":  {tool: "twin"},
		"a tool that is not listed":        {tool: "absent"},
		"another case of a read's name":    {tool: "READ"},
		"idempotentHint":                   {tool: "upsert"},
		"idempotentHint, trusted":          {policy: classify.Policy{ReplayIdempotent: true}, tool: "upsert", replayed: true},
		"no idempotentHint to trust":       {policy: classify.Policy{ReplayIdempotent: true}, tool: "write"},
		"named read-only":                  {policy: classify.Policy{ReadOnlyTools: []string{"wri*"}}, tool: "write", replayed: true},
		"named never to replay":            {policy: classify.Policy{NeverReplay: []string{"re*"}}, tool: "read"},
		"named both ways":                  {policy: classify.Policy{ReadOnlyTools: []string{"*"}, NeverReplay: []string{"read"}}, tool: "read"},
		"keyed":                            {policy: keyed, tool: "write", rest: `,"arguments":{"key":"k1"}`, replayed: true},
		"keyed, without the argument":      {policy: keyed, tool: "write", rest: `,"arguments":{"other":"k1"}`},
		"keyed, with a null argument":      {policy: keyed, tool: "write", rest: `,"arguments":{"key":null}`},
		"the key of another tool":          {policy: keyed, tool: "destroy", rest: `,"arguments":{"key":"k1"}`},
		"a read that carries requestState": {tool: "read", rest: `,"requestState":"s"`},
	}, func(w *world, c call) {
		w.Config.Policy = c.policy
		w.Server.Tools = append(w.Server.Tools, mcptest.Tool("get_list_read"), mcptest.Tool("twin"), mcptest.Tool("twin", "readOnlyHint"),
			`{"name":"stringly","annotations":{"readOnlyHint":"true"}}`, `{"name":"denied","annotations":{"readOnlyHint":false}}`)
		h := w.Connect()
		w.Server.Next(c.tool, mcptest.Lose)
		answer := h.Call("tools/call", `{"name":"`+c.tool+`"`+c.rest+`}`)
		w.Sleep(time.Minute)
		if c.replayed {
			w.OK(answer)
			w.Ran(c.tool, 2)
		} else {
			w.Unknown(answer)
			w.Seen(c.tool, 1)
		}
	}, mcptest.EachTransport...)
}

func TestBridgeFetchesAllPagesOfAnnotationsItself(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Server.PageSize = 1
		w.Server.Tools = append(w.Server.Tools, mcptest.Tool("last", "readOnlyHint"))
		w.Server.Next("last", mcptest.Lose)
		w.Server.Next("write", mcptest.Lose)
		h := w.Start()
		h.Handshake()
		w.OK(h.Tool("last"))
		w.Unknown(h.Tool("write"))
		w.Ran("write", 1)
	})
}

func TestDeployThatChangesAToolStopsItsReplay(t *testing.T) {
	type deploy struct{ before, after []string }
	asRead, asWrite := []string{mcptest.Tool("tool", "readOnlyHint")}, []string{mcptest.Tool("tool")}
	mcptest.Cases(t, map[string]deploy{
		"a read becomes a write": {asRead, asWrite},
		"a write becomes a read": {asWrite, asRead},
		"a read is removed":      {asRead, nil},
	}, func(w *world, d deploy) {
		w.Server.Tools = d.before
		h := w.Connect()
		w.Server.Next("tool", mcptest.Running(func(*request) { w.Server.Deploy(func(s *settings) { s.Tools = d.after }) }))
		w.Unknown(h.Tool("tool"))
		w.Sleep(time.Minute)
		w.Seen("tool", 1)
	}, mcptest.Every...)
}

func TestSilentChangeOfAToolStopsItsReplay(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Set(func(s *settings) { s.Tools = []string{mcptest.Tool("read")} })
		w.Server.Next("read", mcptest.Lose)
		w.Unknown(h.Tool("read"))
		w.Ran("read", 1)
	})
}

func TestNoReplayWithoutAFreshList(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"the list fails":      mcptest.Running(func(r *request) { r.Fail(-32603, "broken") }),
		"the list hangs":      mcptest.Hang,
		"the list never ends": mcptest.Answering(`{"tools":[` + mcptest.Tool("read", "readOnlyHint") + `],"nextCursor":"again"}`),
	}, func(w *world, list step) {
		h := w.Connect()
		w.Server.Always("tools/list", list)
		w.Server.Next("read", mcptest.Lose)
		answer := h.Tool("read")
		w.Equal("failed", answer.Failed(), true)
		w.Between("the wait", answer.Took, 0, retryFor+time.Second)
		w.Ran("read", 1)
	}, mcptest.Plain, mcptest.AllModern)
}

func TestReadIsReplayedAtMostThreeTimes(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", mcptest.Lose, mcptest.Lose, mcptest.Lose)
		w.OK(h.Tool("read"))
		w.Ran("read", 4)

		stop := w.Server.Always("read", mcptest.Running(func(*request) { w.Server.Restart() }))
		w.Fails(h.Tool("read"), "read")
		w.Ran("read", 8)
		stop()
		w.OK(h.Tool("read"))
	})
}

func TestRefusalsAreNotReplays(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		busy := mcptest.Status(429, "")
		w.Server.Next("read", busy, mcptest.Lose, busy, mcptest.Lose, busy, mcptest.Lose, busy)
		w.OK(h.Tool("read"))
	})
}

func TestProgressKeepsRisingAcrossAReplay(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		upTo := func(last int, then step) step {
			return mcptest.Running(func(r *request) {
				for value := range last + 1 {
					r.Progress(value)
				}
				then(r)
			})
		}
		w.Server.Next("read", upTo(2, (*request).Cut), upTo(1, (*request).Cut), upTo(4, (*request).Finish), upTo(1, (*request).Finish))
		for range 2 { // the token is free again once its call has ended
			w.OK(h.Call("tools/call", `{"name":"read","_meta":{"progressToken":"p"}}`))
			w.Settle()
		}
		var values []string
		for _, m := range h.Heard("notifications/progress") {
			values = append(values, m.Get("params", "progress"))
		}
		w.Equal("progress", strings.Join(values, ""), "01234"+"01")
	})
}

func TestKeyedCallThatNeverGetsThroughIsUnknown(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Config.Policy.IdempotencyKeys = []classify.IdempotencyKey{{Tool: "write", Argument: "key"}}
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(*request) { w.Server.Stop() }))
		w.Lacks(w.Unknown(h.Tool("write", `"key":"k1"`)).Text(), "not sent again")
	})
}

func TestListOfAnEarlierReplayDoesNotPermitALaterOne(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Tools = []string{mcptest.Tool("tool", "readOnlyHint")}
		h := w.Connect()
		w.Server.Next("tool", mcptest.Lose)
		w.OK(h.Tool("tool"))
		w.Server.Next("tool", func(r *request) {
			w.Server.Set(func(s *settings) { s.Tools = []string{mcptest.Tool("tool")} })
			mcptest.Lose(r)
		})
		w.Unknown(h.Tool("tool"))
	})
}
