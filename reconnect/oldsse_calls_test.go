package reconnect_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// failedPOSTs are what a proxy can do to a POST that it has passed on.
var failedPOSTs = map[string]step{
	"504":                  mcptest.Status(504, ""),
	"a reset":              mcptest.Drop,
	"503 with Retry-After": mcptest.Status(503, "", "Retry-After", "60"),
	"a 404 page":           mcptest.Status(404, "<html>Not Found</html>"),
	"a bare 404":           mcptest.Status(404, ""),
}

// failsAndAnswers makes the POST of the next write fail, and its result come on the stream after a delay.
func failsAndAnswers(w *world, failure step, after time.Duration) {
	w.Server.Next("write", mcptest.Running(func(r *request) {
		time.AfterFunc(after, func() { w.Server.Push(r.Response()) })
		failure(r)
	}))
}

func TestWriteGetsTheResultThatFollowsItsFailedPOST(t *testing.T) {
	mcptest.Cases(t, failedPOSTs, func(w *world, failure step) {
		h := w.Connect()
		failsAndAnswers(w, failure, 20*time.Second)
		w.About("the call", w.OK(h.Tool("write")).Took, 20*time.Second)
		w.Seen("write", 1)
	}, mcptest.OverSSE)
}

func TestResultOnTheStreamNeedsNoPOSTToWork(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		failsAndAnswers(w, mcptest.Status(504, ""), 20*time.Second)
		w.Server.Always("*", mcptest.Status(504, ""))
		w.About("the call", w.OK(h.Tool("write")).Took, 20*time.Second)
	})
}

func TestResultLongAfterAFailedPOSTIsKeptForTheRepeat(t *testing.T) {
	mcptest.Cases(t, failedPOSTs, func(w *world, failure step) {
		h := w.Connect()
		failsAndAnswers(w, failure, 5*time.Minute)
		w.About("the call", w.Unknown(h.Tool("write")).Took, retryFor)
		w.Sleep(5*time.Minute - retryFor + time.Second)
		w.Equal("the repeat", h.Tool("write").Text(), "ran write {}")
		w.Seen("write", 1)
	}, mcptest.OverSSE)
}

func TestWaitAfterAFailedPOSTEndsWithTheStream(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(mcptest.Status(504, "")))
		time.AfterFunc(5*time.Second, w.Server.Restart)
		answer := w.Unknown(h.Tool("write"))
		w.About("the call", answer.Took, 5*time.Second)
		w.Mentions(answer.Text(), "504")
		w.Seen("write", 1)
	})
}

func TestReadIsReplayedAtOnceAfterAFailedPOST(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", mcptest.Running(mcptest.Status(504, "")))
		w.About("the call", w.OK(h.Tool("read")).Took, 0)
	})
}

// replaceSession has the bridge give up a session that the server still has.
func replaceSession(w *world, h *mcptest.Host) {
	w.Helper()
	w.Server.Next("read", rpcError(404, "null", -32001, "Session not found"))
	w.OK(h.Tool("read"))
	w.Ran("initialize", 2)
}

func TestStreamOfAReplacedSessionIsClosedOnceNoResultIsAwaited(t *testing.T) {
	mcptest.Cases(t, map[string]bool{"with late results": true, "without": false}, func(w *world, late bool) {
		if !late {
			w.Config.RepeatGuard = "off"
		}
		h := w.Connect()
		stream := w.Server.Last("GET")
		w.Server.Next("write", mcptest.Slow(time.Hour))
		call := h.Begin("write")
		w.Settle()
		replaceSession(w, h)
		w.Between("the call", w.Unknown(call.Wait()).Took, retryFor, retryFor+time.Second)
		w.Sleep(5 * time.Minute)
		w.Equal("it is open", !stream.IsOver(), late)
		w.Sleep(6 * time.Minute)
		w.Equal("it is open in the end", !stream.IsOver(), false)
	}, mcptest.OverSSE)
}

func TestWriteThatReportsProgressOutlastsItsFailedPOST(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		failsAndAnswers(w, mcptest.Status(504, ""), 3*time.Minute)
		call := h.Send("tools/call", `{"name":"write","_meta":{"progressToken":"p"}}`)
		for range 6 {
			w.Sleep(30 * time.Second)
			w.Server.Notify("notifications/progress", `{"progressToken":"p","progress":1}`)
		}
		w.OK(call.Wait())
	})
}

func TestUnanswerableQuestionLimitsOnlyTheCallsThatMayAwaitIt(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		h.Replies("elicitation/create", `{"action":"accept","content":{}}`)
		w.Server.Always("response", mcptest.Status(403, "no"))
		w.Server.Next("upsert", mcptest.Running(func(r *request) {
			for i := 1; i <= 18 && r.Sleep(10*time.Second); i++ {
				r.Progress(i)
			}
			r.Finish()
		}))
		w.Server.Next("destroy", mcptest.Slow(3*time.Minute))
		asksAfter(w, "write", 0)
		reporting := h.Send("tools/call", `{"name":"upsert","_meta":{"progressToken":"p"}}`)
		w.Settle()
		asking := h.Begin("write")
		w.Settle()
		later := h.Begin("destroy")
		w.About("the call that asked", w.Unknown(asking.Wait()).Took, retryFor)
		w.OK(reporting.Wait())
		w.OK(later.Wait())
	})
}
