package reconnect_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

const cancelled = "notifications/cancelled"

// writeInReplacedSession returns a write that still runs in the session before the current one.
func writeInReplacedSession(w *world, h *mcptest.Host) *mcptest.Call {
	w.Helper()
	w.Server.Next("write", mcptest.Slow(time.Hour))
	call := h.Begin("write")
	w.Settle()
	replaceSession(w, h)
	return call
}

func TestCancellationGoesToTheSessionOfItsCall(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world, *mcptest.Host, *mcptest.Call){
		"by the host": func(_ *world, _ *mcptest.Host, call *mcptest.Call) { call.Cancel() },
		"past a 503": func(w *world, _ *mcptest.Host, call *mcptest.Call) {
			w.Server.Next(cancelled, mcptest.Status(503, ""), mcptest.Status(503, ""))
			call.Cancel()
		},
		"at shutdown": func(w *world, h *mcptest.Host, _ *mcptest.Call) {
			w.Server.Next(cancelled, mcptest.Status(503, ""), mcptest.Status(503, ""))
			h.Close()
		},
	}, func(w *world, cancel func(*world, *mcptest.Host, *mcptest.Call)) {
		h := w.Connect()
		cancel(w, h, writeInReplacedSession(w, h))
		w.Sleep(time.Minute)
		w.Ran(cancelled, 1)
		cancellation, write := w.Server.Last(cancelled), w.Server.Last("write")
		w.Equal("the session", cancellation.Session, write.Session)
		w.Equal("the id", cancellation.Get("params", "requestId"), string(write.ID))
		w.Equal("the old stream is closed", w.Server.Seen("GET")[0].IsOver(), true)
	}, mcptest.WithSessions...)
}

func TestCancellationIsNotRepeatedToASessionThatIsGone(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		call := writeInReplacedSession(w, h)
		w.Server.Always(cancelled, w.Server.Stale)
		call.Cancel()
		w.Sleep(time.Minute)
		w.Seen(cancelled, 1)
		w.Ran("initialize", 2)
	})
}

func TestShutdownAwaitsNoCancellationForAStreamThatHasClosed(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", mcptest.Slow(time.Hour))
		call := h.Begin("read")
		w.Settle()
		w.Server.Stop()
		w.Settle()
		call.Cancel()
		w.Settle()
		w.About("the shutdown", h.Close(), 0)
	})
}
