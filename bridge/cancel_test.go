package bridge_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

func TestCancellationNamesTheUpstreamID(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", mcptest.Lose, mcptest.Slow(time.Minute))
		call := h.Begin("read")
		w.Settle()
		call.Cancel()
		call.Cancel()
		w.Sleep(2 * time.Minute)
		w.Seen(cancelled, 1)
		w.Equal("the id", w.Server.Last(cancelled).Get("params", "requestId"), string(w.Server.Last("read").ID))
		w.Equal("the reason", w.Server.Last(cancelled).GetText("params", "reason"), "took too long")
		w.Equal("answered", call.IsAnswered(), false)
	})
}

func TestCancellationClosesAModernStream(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", working)
		call := h.Begin("write")
		w.Settle()
		call.Cancel()
		w.Settle()
		w.Equal("the stream is closed", w.Server.Last("write").IsOver(), true)
		w.Seen(cancelled, 0)
	})
}

func TestCancelledCallIsNeverSentOrAnsweredAfterwards(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world){
		"in flight":             func(w *world) { w.Server.Next("read", mcptest.Slow(10*time.Second)) },
		"waiting for a server":  func(w *world) { w.Server.Stop(); time.AfterFunc(10*time.Second, w.Server.Start) },
		"waiting out a 429":     func(w *world) { w.Server.Next("read", mcptest.Status(429, "", "Retry-After", "10")) },
		"waiting for a sign-in": func(w *world) { w.Server.RotateToken() },
		"waiting for a probe": func(w *world) {
			w.Server.Next("read", mcptest.Status(502, ""))
			w.Server.Next("*", mcptest.Slow(4*time.Second))
		},
		"waiting for a list": func(w *world) {
			w.Server.Next("read", mcptest.Lose)
			w.Server.Always("tools/list", mcptest.Slow(10*time.Second))
		},
		"waiting for a handshake": func(w *world) {
			w.Server.Next("read", mcptest.Status(404, ""))
			w.Server.Next("*", func(r *request) { time.Sleep(2 * time.Second); mcptest.Serve(r) })
		},
	}, func(w *world, delay func(*world)) {
		w.RequireToken().SignIn = 10 * time.Second
		h := w.Connect()
		delay(w)
		w.Settle()
		call := h.Begin("read")
		w.Settle()
		sent := len(w.Server.Seen("read"))
		call.Cancel()
		w.Sleep(time.Minute)
		w.Seen("read", sent)
		w.Equal("answered", call.IsAnswered(), false)
		w.OK(h.Tool("read"))
	}, mcptest.Plain, mcptest.OverSSE, mcptest.Translated)
}

func TestCancellationEndsAResume(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { r.Stream("retry: 5000\n"); r.Park() }))
		call := h.Begin("write")
		w.Settle()
		call.Cancel()
		w.Sleep(time.Minute)
		w.Seen("RESUME", 0)
		w.Equal("the id", w.Server.Last(cancelled).Get("params", "requestId"), string(w.Server.Last("write").ID))
	})
}

func TestCancellationOfNothingGoesNowhere(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		done := h.Begin("read")
		w.OK(done.Wait())
		done.Cancel()

		w.Server.Next("write", mcptest.Slow(time.Second))
		call := h.Begin("write")
		w.Settle()
		h.Notify(cancelled, `{"requestId":`+string(w.Server.Last("write").ID)+`}`) // no id of the host's
		w.OK(call.Wait())
		w.Seen(cancelled, 0)
	})
}

func TestCancellationNeverReachesAnotherSession(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", working)
		call := h.Begin("write")
		w.Settle()
		w.Server.Expire()
		call.Cancel()
		w.OK(h.Tool("read"))
		w.Sleep(time.Minute)
		w.Ran(cancelled, 0)
	})
}

func TestCancelledIDMayBeUsedAgain(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("tools/call", mcptest.Slow(time.Second), mcptest.Slow(2*time.Second))
		h.Write(mcptest.Question("1", "tools/call", `{"name":"read"}`))
		w.Settle()
		h.Notify(cancelled, `{"requestId":1}`)
		call := h.Expect("1")
		h.Write(mcptest.Question("1", "tools/call", `{"name":"write","arguments":{}}`))
		w.Equal("the answer", call.Wait().Text(), "ran write {}")
	})
}

func TestCallsToAStatelessServerMayAskUnderOneID(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Set(func(s *mcptest.Settings) { s.Stateless = true })
		h := w.Connect()
		w.Server.Always("write", mcptest.Running(func(r *request) {
			r.Send(mcptest.Question("0", "roots/list", "{}"))
			r.Sleep(time.Second)
			r.Finish()
		}))
		first, second := h.Begin("write", `"n":1`), h.Begin("write", `"n":2`)
		w.OK(first.Wait())
		w.OK(second.Wait())
		w.Equal("questions", len(h.Heard("roots/list")), 2)
	})
}

func TestStatelessServerWithdrawsOnlyThatCallsQuestion(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stateless = true
		h := w.Connect()
		asking := func(then string) step {
			return mcptest.Running(func(r *request) {
				r.Send(mcptest.Question("0", elicit, `{"message":"`+r.Tool+`"}`))
				r.Sleep(time.Second)
				r.Send(mcptest.Notification(then, `{"requestId":0}`))
				r.Sleep(time.Minute)
				r.Finish()
			})
		}
		w.Server.Next("write", asking("acme/nothing"))
		w.Server.Next("upsert", asking(cancelled))
		first := h.Begin("write")
		w.Settle()
		second := h.Begin("upsert")
		w.Sleep(10 * time.Second)
		w.Equal("the withdrawn question", h.Only(cancelled).Get("params", "requestId"), string(h.Heard(elicit)[1].ID))
		w.OK(first.Wait())
		w.OK(second.Wait())
	})
}

func TestCancelledInitializeHoldsNothingBack(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Next("initialize", func(r *request) { r.Sleep(time.Second); mcptest.Serve(r) })
		h := w.Start()
		hello := h.Greet()
		w.Settle()
		hello.Cancel()
		w.OK(h.Tool("read"))
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
	})
}
