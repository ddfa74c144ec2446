package reconnect_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

const (
	elicit     = "elicitation/create"
	askForName = `{"method":"elicitation/create","params":{"message":"Name?","requestedSchema":{"type":"object","properties":{}}}}`
)

func inputRequired(rest string) step {
	return mcptest.Answering(`{"resultType":"input_required",` + rest + `}`)
}

func TestBridgeAnswersWhatAModernServerLacks(t *testing.T) {
	mcptest.Cases(t, map[string]string{"oldest": "2024-11-05", "middle": "2025-06-18", "newest": mcptest.LegacyRevision}, func(w *world, revision string) {
		w.Revision = revision
		h := w.Start()
		hello := h.Handshake()
		w.Equal("the revision", hello.GetText("result", "protocolVersion"), revision)
		w.Equal("the server", hello.GetText("result", "serverInfo", "name"), "scripted")
		w.Equal("the instructions", hello.GetText("result", "instructions"), "Be brief.")
		w.Equal("the capabilities", hello.Get("result", "capabilities"), w.Server.Capabilities)
		for _, method := range []string{"ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"} {
			w.Equal(method, string(h.Call(method, `{"level":"info","uri":"file:///a"}`).Result), "{}")
			w.Seen(method, 0)
		}
		h.Notify("notifications/roots/list_changed", "{}")
		h.Close()
		for _, r := range w.Server.Seen("*") {
			w.Mentions("server/discover subscriptions/listen", r.Name())
		}
	}, mcptest.Translated)
}

func TestTranslatedRequestSaysWhoAsks(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Capabilities = `{"sampling":{}}`
		h := w.Connect()
		w.OK(h.Call("logging/setLevel", `{"level":"warning"}`))
		w.OK(h.Call("tools/call", `{"name":"write","arguments":{"n":1.10},"_meta":{"progressToken":7}}`))
		sent := w.Server.Last("write")
		for key, want := range map[string]string{
			"progressToken": "7", mcptest.Meta + "clientInfo": mcptest.HostInfo,
			mcptest.Meta + "clientCapabilities": w.Capabilities, mcptest.Meta + "logLevel": `"warning"`,
		} {
			w.Equal(key, sent.Get("params", "_meta", key), want)
		}
		w.Equal("the arguments", sent.Get("params", "arguments"), `{"n":1.10}`)

		h.Write(`{"jsonrpc":"2.0","method":"vendor/hint"}`)
		call := h.Expect("1")
		h.Write(`{"jsonrpc":"2.0","id":1,"method":"prompts/list"}`)
		w.OK(call.Wait())
	})
}

func TestLegacySubscriptionsBecomeOneListen(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		const updated = "notifications/resources/updated"
		h := w.Connect()
		filter := func(key string) string { return w.Server.Last(listen).Get("params", "notifications", key) }
		w.Equal("toolsListChanged", filter("toolsListChanged"), "true")
		w.OK(h.Call("resources/subscribe", `{"uri":"a"}`))
		w.OK(h.Call("resources/subscribe", `{"uri":"b"}`))
		w.Equal("subscribed by the time of the answer", filter("resourceSubscriptions"), `["a","b"]`)
		w.OK(h.Call("resources/unsubscribe", `{"uri":"a"}`))
		w.Settle()
		w.Equal("subscribed", filter("resourceSubscriptions"), `["b"]`)

		w.Server.Notify(updated, `{"uri":"b"}`)
		w.Lacks(h.Only(updated).String(), "subscriptionId")
		w.Equal("acknowledgements", len(h.Heard(acknowledged)), 0)
	})
}

func TestInputRequiredBecomesRequestsToTheHost(t *testing.T) {
	mcptest.Cases(t, map[string]string{"a tool": "tools/call", "a prompt": "prompts/get"}, func(w *world, method string) {
		w.Capabilities = `{"elicitation":{},"roots":{},"sampling":{}}`
		h := w.Connect()
		h.Replies(elicit, `{"action":"accept","content":{"n":1.10}}`)
		h.Replies("roots/list", `{"roots":[]}`)
		h.Replies("sampling/createMessage", `{"role":"assistant"}`)
		w.Server.Next(method,
			inputRequired(`"inputRequests":{"who":`+askForName+`,"where":{"method":"roots/list"}},"requestState":"\u0041 one"`),
			inputRequired(`"inputRequests":{"what":{"method":"sampling/createMessage","params":{"messages":[]}}}`),
			inputRequired(`"requestState":"three"`))
		w.OK(h.Call(method, `{"name":"write","arguments":{"a":1}}`))
		w.Equal("the question", h.Only(elicit).GetText("params", "message"), "Name?")

		rounds := w.Server.Seen(method)
		for i, want := range [][2]string{
			{"", ""},
			{`{"who":{"action":"accept","content":{"n":1.10}},"where":{"roots":[]}}`, `"\u0041 one"`},
			{`{"what":{"role":"assistant"}}`, ""},
			{"", `"three"`},
		} {
			w.Equal("inputResponses", rounds[i].Get("params", "inputResponses"), want[0])
			w.Equal("requestState", rounds[i].Get("params", "requestState"), want[1])
			w.Equal("arguments", rounds[i].Get("params", "arguments"), `{"a":1}`)
			w.Equal("a new id", i == 0 || string(rounds[i].ID) != string(rounds[i-1].ID), true)
		}
	}, mcptest.Translated)
}

func TestRoundsOfInputAreBounded(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		h := w.Connect()
		w.Server.Always("write", inputRequired(`"requestState":"again"`))
		w.Between("the wait", w.Fails(h.Tool("write"), "rounds").Took, 0, retryFor)
	})
}

func TestQuestionThatTheHostCannotTakeIsAClearError(t *testing.T) {
	mcptest.Cases(t, map[string][2]string{
		"no elicitation":    {`{"roots":{}}`, askForName},
		"only by URL":       {`{"elicitation":{"url":{}}}`, askForName},
		"no URL mode":       {`{"elicitation":{}}`, `{"method":"elicitation/create","params":{"mode":"url","url":"https://example.test"}}`},
		"an unknown method": {`{"elicitation":{}}`, `{"method":"elicitation/invented"}`},
	}, func(w *world, c [2]string) {
		w.Capabilities = c[0]
		h := w.Connect()
		w.Server.Next("write", inputRequired(`"inputRequests":{"q":`+c[1]+`}`))
		w.Fails(h.Tool("write"), "elicitation/", "not support")
		w.Equal("questions", len(h.Heard(elicit)), 0)
		w.Seen("write", 1)
	}, mcptest.Translated)
}

func TestRoundEndsWithItsCallOrItsAnswer(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Capabilities = `{"elicitation":{}}`
		h := w.Connect()
		w.Server.Always("write", inputRequired(`"inputRequests":{"q":`+askForName+`},"requestState":"s"`))
		call := h.Begin("write", `"n":1`)
		question := h.Only(elicit)
		call.Cancel()
		w.Equal("the withdrawn question", h.Only("notifications/cancelled").Get("params", "requestId"), string(question.ID))

		call = h.Begin("write", `"n":2`)
		w.Settle()
		h.Write(mcptest.Error(string(h.Heard(elicit)[1].ID), -32603, "no window"))
		w.Fails(call.Wait(), elicit)
		w.Seen("write", 2)
	})
}

func TestRoundThatCarriesStateIsAWrite(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", inputRequired(`"requestState":"once only"`), mcptest.Lose)
		w.Unknown(h.Tool("read"))
		w.Seen("read", 2)
	})
}

func TestPersonMayTakeLongOverARound(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Capabilities = `{"elicitation":{}}`
		h := w.Connect()
		w.Server.Gate(mcptest.Status(429, ""))
		w.Server.Next("write", inputRequired(`"inputRequests":{"q":`+askForName+`}`))
		call := h.Begin("write")
		w.Sleep(10 * time.Minute)
		outage(w, 30*time.Second)
		h.Write(mcptest.Result(string(h.Only(elicit).ID), `{"action":"decline"}`))
		w.OK(call.Wait())
	})
}

func TestSubscriptionThatTheServerLeavesOutIsAnError(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Server.Always(listen, func(r *request) {
			r.Send(r.Tagged(acknowledged, `{"notifications":{"resourceSubscriptions":["kept"]}}`))
			r.Hang()
		})
		h := w.Connect()
		w.OK(h.Call("resources/subscribe", `{"uri":"kept"}`))
		w.Mentions(h.Call("resources/subscribe", `{"uri":"refused"}`).Text(), "no updates", "refused")
		w.Settle()
		w.Equal("subscribed", w.Server.Last(listen).Get("params", "notifications", "resourceSubscriptions"), `["kept"]`)
	})
}

func TestMissingResourceHasTheCodeOfTheHostsRevision(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		h := w.Connect()
		w.Server.Next("resources/read", rpcError(400, "$ID", -32602, "Resource not found"))
		w.Equal("the code", h.Call("resources/read", `{"uri":"a"}`).Code(), map[bool]int{false: -32002, true: -32602}[h.Modern])
	})
}

func TestPersonMayTakeLongOnAPage(t *testing.T) {
	const openPage = `"inputRequests":{"page":{"method":"elicitation/create","params":{"mode":"url","url":"https://pay.test/1","message":"Pay"}}},`
	mcptest.Cases(t, map[string]string{"the server waits": "", "the server asks again": openPage}, func(w *world, again string) {
		w.Capabilities = `{"elicitation":{"url":{}}}`
		h := w.Connect()
		h.Replies(elicit, `{"action":"accept"}`)
		w.Server.Next("write", inputRequired(openPage+`"requestState":"s"`))
		time.AfterFunc(5*time.Minute, w.Server.Always("write", inputRequired(again+`"requestState":"s"`)))
		w.Between("the call", w.OK(h.Tool("write")).Took, 5*time.Minute, 5*time.Minute+2*time.Second)
		h.Only(elicit)
	}, mcptest.Translated)
}
