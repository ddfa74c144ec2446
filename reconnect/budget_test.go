package reconnect_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

func TestCallHasNoDeadlineOfItsOwn(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Slow(time.Hour))
		w.About("the call", w.OK(h.Tool("write")).Took, time.Hour)
	})
}

func TestRetryForStartsAtTheFailure(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", mcptest.Hang)
		call := h.Begin("read")
		w.Sleep(10 * time.Minute)
		outage(w, 43*time.Second)
		w.OK(call.Wait())
	})
}

func TestReadThatOutwaitsRetryForFails(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"5 s": 5 * time.Second, "5 minutes": 5 * time.Minute}, func(w *world, limit time.Duration) {
		w.Config.RetryFor = limit
		h := w.Connect()
		w.Server.Next("read", mcptest.Running(func(*request) { w.Server.Stop() }))
		answer := w.Fails(h.Tool("read"), "read", "connection refused")
		w.Between("the wait", answer.Took, limit, limit+2*time.Second)
		w.Equal("said not to have run", answer.IsNotRun(), false)
	}, mcptest.Every...)
}

func TestFirstRetryIsImmediateAndLaterOnesBackOff(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Always("read", mcptest.Status(429, ""))
		w.About("the wait", w.Fails(h.Tool("read"), "429").Took, retryFor)
		w.Equal("the first pause", gap(w, "read", 1), time.Duration(0))
		pauses := map[time.Duration]bool{}
		for i := 10; i < len(w.Server.Seen("read"))-1; i++ {
			w.Between("a later pause", gap(w, "read", i), 500*time.Millisecond, 2*time.Second)
			pauses[gap(w, "read", i)] = true
		}
		w.Equal("the pauses have jitter", len(pauses) > 5, true)
	})
}

func TestWaitingCallsShareTheirTries(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		outage(w, 30*time.Second)
		calls := beginWrites(h, 10)
		w.Sleep(time.Second)
		before := len(w.Server.Network.Dials())
		w.Sleep(28 * time.Second)
		dials := w.Server.Network.Dials()[before:]
		w.Equal("few tries", len(dials) < 40, true)
		for i := 1; i < len(dials); i++ {
			w.Between("the time between tries", dials[i].Sub(dials[i-1]), 0, 2*time.Second)
		}
		for _, call := range calls {
			w.OK(call.Wait())
		}
	})
}

func TestRetryAfterIsRespected(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"429 in seconds": mcptest.Status(429, "", "Retry-After", "20"),
		"503 in seconds": mcptest.Status(503, "", "Retry-After", "20"),
		"429 as a date": func(r *request) {
			r.Status(429, "", "Retry-After", time.Now().Add(20*time.Second+time.Second/2).UTC().Format(http.TimeFormat))
		},
	}, func(w *world, busy step) {
		h := w.Connect()
		w.Server.Next("read", busy)
		w.OK(h.Tool("read"))
		w.Between("the pause", gap(w, "read", 1), 19*time.Second, 22*time.Second)
	}, mcptest.Every...)
}

func TestRetryAfterOnAHandshakeIsRespected(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Expire()
		w.Server.Next("initialize", mcptest.Status(429, "", "Retry-After", "20"))
		w.Between("the wait", w.OK(h.Tool("write")).Took, 20*time.Second, 22*time.Second)
	})
}

func TestRetryAfterBeyondRetryForFailsAtOnce(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Gate(mcptest.Status(429, "", "Retry-After", "3600"))
		w.About("the wait", w.NotRun(w.Fails(h.Tool("write"), "429")).Took, 0)
		w.OK(h.Tool("write"))
	})
}

func TestServerThatAcceptsAndSaysNothingDoesNotHoldCallsForEver(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", mcptest.Lose)
		stop := w.Server.Always("*", (*request).Hang)
		w.Between("the read's wait", w.Fails(h.Tool("read")).Took, retryFor, 59*time.Second)
		w.Between("the write's wait", w.NotRun(h.Tool("write")).Took, retryFor, 59*time.Second)
		stop()
		w.Between("the wait once the server is back", w.OK(h.Tool("write")).Took, 0, retryFor)
	})
}

func TestHeadersTimeout(t *testing.T) {
	mcptest.Each(t, overHTTP, func(w *world) {
		w.UseNetwork(transport.Network{HeadersTimeout: 30 * time.Second})
		h := w.Connect()
		w.Server.Next("tools/call", mcptest.Hang, mcptest.Hang)
		w.About("the write", w.Unknown(h.Tool("write")).Took, 30*time.Second)
		w.About("the read", w.OK(h.Tool("read")).Took, 30*time.Second)
	})
}

func TestBodyTimeoutCountsSilence(t *testing.T) {
	mcptest.Each(t, overHTTP, func(w *world) {
		w.Config.BodyTimeout = 30 * time.Second
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) {
			for range 4 {
				r.Stream(": alive\n\n")
				r.Sleep(20 * time.Second)
			}
			r.Hang()
		}))
		answer := w.Unknown(h.Tool("write"))
		w.Mentions(answer.Text(), "--body-timeout")
		w.About("the wait", answer.Took, 90*time.Second)
	})
}

func TestConnectTimeoutCoversAProxysHandshake(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.UseNetwork(transport.Network{ConnectTimeout: 2 * time.Second, Proxy: http.ProxyURL(&url.URL{Scheme: "socks5", Host: "proxy.test:1080"})})
		// The server waits for the end of an HTTP request, and so says nothing to the proxy's greeting.
		w.About("the start", w.Fails(w.Start().Greet().Wait(), "proxy", "--connect-timeout").Took, 15*time.Second)
	})
}
