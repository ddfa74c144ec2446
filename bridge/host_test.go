package bridge_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

func TestServersRequestReachesTheHostAndIsAnswered(t *testing.T) {
	mcptest.Cases(t, map[string]string{"a number": "0", "a string": `"s\u0031"`, "a large number": "9007199254740993"}, func(w *world, id string) {
		h := w.Connect()
		h.Replies("sampling/createMessage", awkward)
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Send(mcptest.Question(id, "sampling/createMessage", awkward))
			r.Sleep(time.Second)
			r.Finish()
		}))
		w.OK(h.Tool("write"))
		w.Equal("the params", string(h.Only("sampling/createMessage").Params), awkward)
		w.Equal("the response", string(w.Server.Last("response").Line), mcptest.Result(id, awkward))
		w.Ran("response", 1)
	}, mcptest.WithSessions...)
}

func TestAnswerForADeadSessionNeverReachesTheNewOne(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Push(mcptest.Question("1", elicit, `{"message":"Delete the draft?"}`))
		old := h.Only(elicit)
		w.Server.Restart()
		w.Equal("the cancelled id", h.Only(cancelled).Get("params", "requestId"), string(old.ID))

		w.Server.Push(mcptest.Question("1", elicit, `{"message":"Delete everything?"}`))
		w.Settle()
		fresh := h.Heard(elicit)[1]
		h.Write(mcptest.Result(string(old.ID), `{"action":"accept"}`))
		h.Write(mcptest.Error(string(fresh.ID), -1, "declined"))
		w.Settle()
		w.Seen("response", 1)
		w.Equal("the response", string(w.Server.Last("response").Line), mcptest.Error("1", -1, "declined"))
	})
}

func TestAnswerThatFindsItsSessionGoneIsDropped(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Push(mcptest.Question("1", elicit, "{}"))
		question := h.Only(elicit)
		w.Server.Expire()
		h.Write(mcptest.Result(string(question.ID), `{"action":"accept"}`))
		w.Sleep(time.Minute)
		w.Ran("response", 0)
		w.OK(h.Tool("write"))
	})
}

func TestAnswerOutlastsAFaultOfThePath(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.RequireToken()
		h := w.Connect()
		h.Replies("roots/list", `{"roots":[]}`)
		w.Server.RotateToken()
		w.Server.Next("response", mcptest.Status(502, ""))
		w.Server.Push(mcptest.Question("1", "roots/list", "{}"))
		w.Sleep(time.Minute)
		w.Ran("response", 1)
	})
}

func TestServerWithdrawsItsRequestUnderItsOwnID(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Push(mcptest.Question(`"q"`, elicit, "{}"))
		question := h.Only(elicit)
		w.Server.Notify(cancelled, `{"requestId":`+string(question.ID)+`}`) // no id of the server's
		w.Server.Notify(cancelled, `{"requestId":"q"}`)
		w.Equal("the cancelled id", h.Only(cancelled).Get("params", "requestId"), string(question.ID))
		h.Write(mcptest.Result(string(question.ID), "{}"))
		w.Settle()
		w.Seen("response", 0)
	})
}

func TestServerMayPingBeforeItAnswersInitialize(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stateless = true
		w.Server.Next("initialize", func(r *request) {
			r.SetHeader("Mcp-Session-Id", "early")
			r.Send(mcptest.Question("1", "ping", "{}"))
			r.Sleep(time.Second)
			w.Equal("the session of the answer", w.Server.Last("response").Session, "early")
			r.Finish()
		})
		h := w.Start()
		h.Replies("ping", "{}")
		h.Handshake()
	})
}

func TestRequestThatAResumeRepeatsIsAskedOnce(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		question := "id: same\ndata: " + mcptest.Question("1", elicit, "{}") + "\n\n"
		w.Server.Next("GET", mcptest.Stream(question))
		w.Server.Next("RESUME", mcptest.Stream(question))
		h := w.Connect()
		w.Sleep(5 * time.Second)
		h.Write(mcptest.Result(string(h.Only(elicit).ID), "{}"))
		w.Settle()
		w.Ran("response", 1)
	})
}
