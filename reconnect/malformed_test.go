package reconnect_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

func TestModernPingMayComeFirst(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		h := w.Start()
		h.Call("ping", "{}")
		w.Seen("ping", 1)
		w.OK(h.Tool("read"))
	})
}

func TestNotificationWhoseMetaIsNoObject(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		h := w.Connect()
		w.Settle()
		w.Server.Last("subscriptions/listen").Send(mcptest.Notification(logMessage, `{"_meta":[1],"data":"kept"}`))
		w.Equal("data", h.Only(logMessage).GetText("params", "data"), "kept")
	})
}

func TestErrorThatAlsoAsksForInputIsAnError(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Status(http.StatusTooManyRequests,
			`{"jsonrpc":"2.0","id":$ID,"error":{"code":7,"message":"no"},"result":{"resultType":"input_required"}}`))
		w.Equal("code", h.Tool("write").Code(), 7)
		w.Seen("write", 1)
	})
}

func TestOpenQuestionsAreBounded(t *testing.T) {
	const limit = 1024
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Settle()
		for id := range limit + 10 {
			w.Server.Push(mcptest.Question(fmt.Sprint(id), "roots/list", "{}"))
		}
		w.Settle()
		w.Equal("questions", len(h.Heard("roots/list")), limit)
		w.Equal("warnings", strings.Count(w.Logged(), "too many"), 1)

		h.Write(mcptest.Result(h.Heard("roots/list")[0].Get("id"), `{"roots":[]}`))
		w.Settle()
		w.Server.Push(mcptest.Question(`"next"`, "roots/list", "{}"))
		w.Settle()
		w.Equal("questions after an answer", len(h.Heard("roots/list")), limit+1)
	})
}

func TestRoundThatAsksForNothingDoesNotRepeatWrite(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		h := w.Connect()
		w.Server.Always("write", mcptest.Answering(`{"resultType":"input_required"}`))
		w.Fails(h.Tool("write"), "asked for nothing")
		w.Ran("write", 1)
	})
}

func TestNotificationThatHangsDoesNotBlockTheRestForEver(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("acme/first", (*request).Hang)
		h.Notify("acme/first", "{}")
		h.Notify("acme/second", "{}")
		w.Sleep(3 * retryFor)
		w.Seen("acme/first", 1)
		w.Seen("acme/second", 1)
	})
}

func TestAnswerThatCannotBeParsedEndsItsCall(t *testing.T) {
	mcptest.Cases(t, map[string]string{
		"not JSON": `{"jsonrpc":"2.0","id":$ID,"result":{"n":NaN}}`, "not JSON-RPC": `{"id":$ID,"result":{}}`,
		"no result": `{"jsonrpc":"2.0","id":$ID}`, "every field": `{"jsonrpc":"2.0","id":$ID,"method":null,"params":null,"result":{},"error":null}`,
	}, func(w *world, answer string) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Send(strings.ReplaceAll(answer, "$ID", string(r.ID)))
			r.Sleep(time.Hour)
		}))
		w.About("the wait", w.Unknown(h.Tool("write")).Took, 0)
		w.OK(h.Tool("read"))
	}, mcptest.EachTransport...)
}

func TestSessionIsUsedIfOnlyInitializedFails(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"500": mcptest.Status(500, ""), "400": mcptest.Status(400, "what?"), "404": mcptest.Status(404, ""), "a reset": mcptest.Drop,
	}, func(w *world, failure step) {
		w.Server.Always("notifications/initialized", failure)
		w.OK(w.Connect().Tool("write"))
		w.Ran("initialize", 1)
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestDroppedNotificationIsNoUnknownWrite(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h := w.Connect()
		w.Server.Always("acme/news", mcptest.Drop)
		h.Notify("acme/news", "{}")
		w.Sleep(time.Minute)
		h.Close()
		w.Mentions(w.Logged(), "acme/news was not delivered")
		w.Equal("unknown outcomes", len(history(w).Unknown), 0)
	})
}
