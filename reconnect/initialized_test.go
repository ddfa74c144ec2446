package reconnect_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// awaitsRoots asks for the roots, and holds the POST open until it has them.
func awaitsRoots(w *world) step {
	return func(r *request) {
		before := len(w.Server.Ran("response"))
		w.Server.Push(mcptest.Question("0", "roots/list", "{}"))
		for len(w.Server.Ran("response")) == before && !r.IsOver() {
			time.Sleep(10 * time.Millisecond)
		}
		w.Equal("the bridge hung up", r.IsOver(), false)
		mcptest.Serve(r)
	}
}

func TestServerMayAwaitRootsBeforeItAcceptsInitialized(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		w.Server.Always("notifications/initialized", awaitsRoots(w))
		h := w.Start()
		h.Replies("roots/list", `{"roots":[]}`)
		w.Between("the start", h.Handshake().Took, 0, 2*time.Second)
		w.OK(h.Tool("write"))
		w.Settle()
		w.Ran("response", 1)
		w.Equal("what the host heard first", h.Heard("*")[0].Method, "")
		w.Seen("GET", 1)

		w.Server.Restart()
		w.Sleep(5 * time.Second)
		w.OK(h.Tool("read"))
		w.Ran("response", 2)
		w.Seen("notifications/initialized", 2)
	})
}

func TestNothingOvertakesASlowInitialized(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.Server.Next("notifications/initialized", func(r *request) { time.Sleep(5 * time.Second); mcptest.Serve(r) })
		w.About("the start", w.Start().Handshake().Took, 5*time.Second)
	})
}

func TestSlowServerThatPingsIsStillInitializedFirst(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		w.Server.Always("initialize", func(r *request) { w.Server.Push(mcptest.Question("0", "ping", "{}")); mcptest.Serve(r) })
		w.Server.Next("response", func(r *request) { time.Sleep(5 * time.Second); mcptest.Serve(r) })
		w.Server.Next("notifications/initialized", func(r *request) { time.Sleep(5 * time.Second); mcptest.Drop(r) })
		h := w.Start()
		h.Replies("ping", "{}")
		w.About("the start", h.Handshake().Took, 5*time.Second)
		w.Ran("notifications/initialized", 1)
	})
}
