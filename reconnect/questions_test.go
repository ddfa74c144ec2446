package reconnect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

const yesOrNo = `{"message":"sure?","requestedSchema":{"type":"object","properties":{}}}`

// asksAfter makes the next call of the tool ask after a delay, and finish once its answer has been admitted.
func asksAfter(w *world, tool string, after time.Duration) {
	w.Server.Next(tool, mcptest.Running(func(r *request) {
		r.Sleep(after)
		r.Send(mcptest.Question("0", "elicitation/create", yesOrNo))
		for r.Sleep(time.Second) {
			if len(w.Server.Ran("response")) > 0 {
				r.Finish()
				return
			}
		}
	}))
}

func TestAnswerOutlastsOneSecondOfRefusals(t *testing.T) {
	mcptest.Cases(t, map[string]int{"429": 429, "503": 503}, func(w *world, status int) {
		h := w.Connect()
		h.Replies("elicitation/create", `{"action":"accept","content":{}}`)
		asksAfter(w, "write", 0)
		name := map[int]string{429: "*", 503: "response"}[status]
		call := h.Begin("write")
		time.AfterFunc(time.Second, w.Server.Always(name, mcptest.Status(status, "busy")))
		w.OK(call.Wait())
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestAnswerWaitsForASignIn(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverSSE}, func(w *world) {
		w.RequireToken().SignIn = 5 * time.Second
		h := w.Connect()
		asksAfter(w, "write", 0)
		call := h.Begin("write")
		question := h.Only("elicitation/create")
		w.Server.RotateToken()
		h.Write(mcptest.Result(string(question.ID), `{"action":"accept","content":{}}`))
		w.Sleep(time.Minute)
		w.OK(h.Tool("read")) // the person signs in
		w.OK(call.Wait())
	})
}

func TestAnswerOutlastsAnOutageOfAMinute(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		asksAfter(w, "write", 0)
		call := h.Begin("write")
		question := h.Only("elicitation/create")
		time.AfterFunc(time.Minute, w.Server.Always("*", mcptest.Status(502, "")))
		h.Write(mcptest.Result(string(question.ID), `{"action":"accept","content":{}}`))
		w.OK(call.Wait())
	})
}

func TestCallThatAsksInALostSessionEnds(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		h.Replies("elicitation/create", `{"action":"accept","content":{}}`)
		asksAfter(w, "write", 10*time.Second)
		call := h.Begin("write")
		w.Settle()
		w.Server.Expire()
		w.OK(h.Tool("read"))
		w.Unknown(call.Wait())
	})
}

func TestAnswerForALostCallReachesNoOtherOnAStatelessServer(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stateless = true
		h := w.Connect()
		asksAfter(w, "write", 0)
		first := h.Begin("write")
		old := h.Only("elicitation/create")
		w.Server.Restart()
		w.Unknown(first.Wait())
		asksAfter(w, "destroy", 0)
		second := h.Begin("destroy")
		w.Sleep(5 * time.Second)
		w.Equal("withdrawn questions", len(h.Heard("notifications/cancelled")), 1)
		h.Write(mcptest.Result(string(old.ID), `{"action":"accept","content":{}}`))
		w.Sleep(5 * time.Second)
		w.Equal("destroy went ahead on the consent given to write", second.IsAnswered(), false)
	})
}

func TestAnswerForACallThatHasEndedReachesNoOther(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stateless = true
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Send(mcptest.Question("0", "elicitation/create", yesOrNo))
			r.Sleep(60 * time.Second)
			r.Fail(-32001, "nobody answered")
		}))
		w.Server.Next("destroy", mcptest.Running(func(r *request) {
			r.Send(mcptest.Question("0", "elicitation/create", yesOrNo))
			for r.Sleep(time.Second) {
				if len(w.Server.Ran("response")) > 0 {
					r.Finish()
					return
				}
			}
		}))
		first := h.Begin("write")
		q := h.Only("elicitation/create")
		w.Sleep(20 * time.Second)
		stop := w.Server.Always("response", mcptest.Status(503, "busy"))
		h.Write(mcptest.Result(string(q.ID), `{"action":"accept","content":{}}`))
		first.Wait()
		w.Sleep(time.Minute)
		second := h.Begin("destroy")
		w.Settle()
		stop()
		w.Sleep(20 * time.Second)
		w.Equal("destroy went ahead on the consent given to write", second.IsAnswered(), false)
	})
}

func TestCallThatReportsProgressInALostSessionGoesOn(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		h.Replies("ping", `{}`)
		w.Server.Next("write", mcptest.Running(func(r *request) {
			for i := 1; i <= 18 && r.Sleep(10*time.Second); i++ {
				r.Send(mcptest.Question(fmt.Sprint(i), []string{"ping", "roots/list"}[i%2], "{}"))
				r.Progress(i)
			}
			r.Finish()
		}))
		call := h.Send("tools/call", `{"name":"write","_meta":{"progressToken":"p"}}`)
		w.Settle()
		w.Server.Expire()
		w.OK(h.Tool("read"))
		w.OK(call.Wait())
	})
}

func TestAnswersToPingsThatFailAreFew(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		h.Replies("ping", `{}`)
		w.Server.Always("response", mcptest.Status(500, "oops"))
		for i := range 120 {
			w.Server.Push(mcptest.Question(fmt.Sprint(i), "ping", "{}"))
			w.Sleep(5 * time.Second)
		}
		if n := len(w.Server.Seen("*")); n > 1500 {
			w.Errorf("%d requests in ten idle minutes, %d answers", n, len(w.Server.Seen("response")))
		}
	})
}

func TestServerIsToldOfAnAnswerThatWasRefused(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverSSE}, func(w *world) {
		h := w.Connect()
		h.Replies("elicitation/create", `{"action":"accept","content":{}}`)
		w.Server.Next("response", mcptest.Status(413, "too large"))
		asksAfter(w, "write", 0)
		w.OK(h.Tool("write"))
		w.Mentions(w.Server.Last("response").Get("error", "message"), "413")
	})
}

func TestCallWhoseQuestionCannotBeAnsweredEnds(t *testing.T) {
	mcptest.Cases(t, map[string]int{"403": 403, "503": 503}, func(w *world, status int) {
		h := w.Connect()
		h.Replies("elicitation/create", `{"action":"accept","content":{}}`)
		w.Server.Always("response", mcptest.Status(status, "no"))
		asksAfter(w, "write", 0)
		w.Between("the call", w.Unknown(h.Tool("write")).Took, 45*time.Second, 11*time.Minute)
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestCallThatAwaitsItsPingEnds(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world){
		"503 for 3s": func(w *world) {
			time.AfterFunc(3*time.Second, w.Server.Always("response", mcptest.Status(503, "busy")))
		},
		"one 429":      func(w *world) { w.Server.Next("response", mcptest.Status(429, "busy", "Retry-After", "2")) },
		"session lost": func(w *world) { time.AfterFunc(500*time.Millisecond, w.Server.Expire) },
	}, func(w *world, fault func(*world)) {
		h := w.Connect()
		h.Replies("ping", `{}`)
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Sleep(time.Second)
			r.Send(mcptest.Question("0", "ping", "{}"))
			for r.Sleep(time.Second) {
				if len(w.Server.Ran("response")) > 0 {
					r.Finish()
					return
				}
			}
		}))
		fault(w)
		w.Between("the call", h.Tool("write").Took, 0, time.Minute)
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestAnswerThatArrivedCutsNoCallOff(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		h.Replies("elicitation/create", `{"action":"accept","content":{}}`)
		gone := mcptest.Status(400, "no such request is pending")
		w.Server.Next("response", mcptest.Lose, gone, gone, gone, gone) // taken, but the 202 is lost
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Send(mcptest.Question("0", "elicitation/create", yesOrNo))
			if r.Sleep(2 * time.Minute) {
				r.Finish()
			}
		}))
		w.OK(h.Tool("write"))
	})
}
