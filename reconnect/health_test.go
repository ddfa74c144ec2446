package reconnect_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

func TestWritesWaitForOneProbeAfterALoss(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"a result": mcptest.Slow(3 * time.Second),
		"an error": func(r *request) { r.Sleep(3 * time.Second); r.Fail(-32603, "not now") },
	}, func(w *world, probe step) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(mcptest.Status(502, "")))
		w.Server.Next("*", probe)
		w.Unknown(h.Tool("write"))
		since := mark(w)
		for _, call := range beginWrites(h, 3) {
			w.About("the wait", w.OK(call.Wait()).Took, 3*time.Second)
		}
		w.Mentions("ping write write write, server/discover write write write", names(since()[:4]))
	}, mcptest.Every...)
}

func TestNoWriteIsRiskedBehindAFailingGateway(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		time.AfterFunc(30*time.Second, w.Server.Always("*", mcptest.Status(502, "")))
		read := h.Begin("read")
		w.Settle()
		for _, call := range append(beginWrites(h, 3), read) {
			w.OK(call.Wait())
		}
		w.Seen("write", 3)
	})
}

func TestFailureOfOneCallLeavesOthersInFlight(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"a reset": mcptest.Lose, "a 502": mcptest.Status(502, ""), "a lost session": mcptest.Status(404, ""), "a 401": mcptest.Status(401, ""),
	}, func(w *world, fault step) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Next("write", mcptest.Slow(time.Minute))
		w.Server.Next("read", fault)
		write := h.Begin("write")
		w.Settle()
		w.OK(h.Tool("read"))
		w.OK(write.Wait())
	}, overHTTP...)
}

func TestHTTP2FindsADeadConnection(t *testing.T) {
	mcptest.Run(t, mcptest.OverHTTP2, func(w *world) {
		h := w.Connect()
		w.Server.Next("tools/call", mcptest.Hang, mcptest.Hang)
		read, write := h.Begin("read"), h.Begin("write")
		w.Settle()
		w.Server.Network.Silence()
		w.Between("the read", w.OK(read.Wait()).Took, 0, 20*time.Second)
		w.Between("the write", w.Unknown(write.Wait()).Took, 0, 20*time.Second)
	})
}

func TestKeepAlive(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"off": 0, "on": 30 * time.Second}, func(w *world, interval time.Duration) {
		w.Config.PingInterval = interval
		h := w.Connect()
		since, heard := mark(w), len(h.Heard("*"))
		w.Sleep(10 * time.Minute)
		w.Equal("requests", len(since()), int(interval.Seconds())*2/3)
		w.Equal("messages to the host", len(h.Heard("*")), heard)
	}, mcptest.Every...)
}

func TestKeepAliveReplacesAnExpiredSession(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.Config.PingInterval = 30 * time.Second
		w.Connect()
		w.Server.Expire()
		w.Sleep(time.Minute)
		w.Ran("initialize", 2)
	})
}

func TestHostsPingIsAnsweredDuringAnOutage(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		h := w.Connect()
		outage(w, time.Minute)
		w.Between("the wait", w.OK(h.Call("ping", "{}")).Took, 0, time.Second)
	})
}

func TestServerWithoutPingIsProbedAllTheSame(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"-32601": rpcError(200, "$ID", -32601, "Method not found"), "-32601 under 404": rpcError(404, "$ID", -32601, "Method not found"),
		"400": mcptest.Status(400, "unknown method"), "500": mcptest.Status(500, ""), "202": mcptest.Status(202, ""), "silence": (*request).Hang,
	}, func(w *world, ping step) {
		w.Server.Always("ping", ping)
		h := w.Connect()
		w.Server.Next("read", mcptest.Lose)
		w.Between("the wait", w.OK(h.Tool("read")).Took, 0, 6*time.Second)
		w.Ran("initialize", 1)
	}, mcptest.Plain)
}

func TestSessionOutlivesAnOutageOfThePath(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"500": mcptest.Status(500, ""), "502": mcptest.Status(502, ""), "a page": mcptest.Status(200, "<html>Sign in to this network</html>"), "resets": mcptest.Drop,
	}, func(w *world, failure step) {
		h := w.Connect()
		w.OK(h.Tool("write"))
		time.AfterFunc(30*time.Second, w.Server.Always("*", failure))
		w.Equal("the answer", h.Tool("read").Text(), "ran read {}")
	}, mcptest.Plain)
}

func TestSessionIsKeptIfTheOutageEndsJustAsItIsDoubted(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.OK(h.Tool("write"))
		var over atomic.Bool
		w.Server.Always("*", func(r *request) {
			if r.Is("initialize") {
				over.Store(true)
			}
			if over.Load() {
				mcptest.Serve(r)
			} else {
				r.Status(502, "")
			}
		})
		w.Equal("the answer", h.Tool("read").Text(), "ran read {}")
		w.Settle()
		w.Equal("the session", w.Server.Last("read").Session, w.Server.Last("write").Session)
		w.Equal("the session that was ended", w.Server.Last("DELETE").Session, w.Server.Last("notifications/initialized").Session)
	})
}
