package reconnect_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

var resumable = []mcptest.Pairing{mcptest.Plain, mcptest.OverHTTP2}

func parkAndCut(r *request) { mcptest.Running(func(r *request) { r.Park(); r.Cut() })(r) }

func TestBrokenStreamIsResumed(t *testing.T) {
	mcptest.Cases(t, map[string][]step{
		"at once":          nil,
		"after a 503":      {mcptest.Status(503, "")},
		"after a 429":      {mcptest.Status(429, "", "Retry-After", "3")},
		"after a 409":      {mcptest.Status(409, "in use"), mcptest.Status(409, "in use")},
		"after two resets": {mcptest.Drop, mcptest.Drop},
		"after a silence":  {mcptest.Stream(""), mcptest.Stream(": nothing yet\n\n")},
	}, func(w *world, obstacles []step) {
		h := w.Connect()
		w.Server.Next("write", parkAndCut)
		w.Server.Next("RESUME", obstacles...)
		w.Equal("the answer", h.Tool("write").Text(), "ran write {}")
		w.Seen("write", 1)
		w.Equal("the session", w.Server.Last("RESUME").Session, w.Server.Last("write").Session)
	}, resumable...)
}

func TestResumeWaitsOutAnOutageOfThePath(t *testing.T) {
	mcptest.Cases(t, map[string]string{"everything": "*", "only the resume": "RESUME"}, func(w *world, failing string) {
		h := w.Connect()
		w.Server.Next("write", parkAndCut)
		time.AfterFunc(30*time.Second, w.Server.Always(failing, mcptest.Status(502, "")))
		w.Between("the wait", w.OK(h.Tool("write")).Took, 30*time.Second, 34*time.Second)
		w.Seen("write", 1)
	}, resumable...)
}

func TestFailedResumeIsLostAndNeverRefused(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"404":                     mcptest.Status(404, "Session not found"),
		"400":                     rpcError(400, "null", -32000, "No valid session ID provided"),
		"401 that no token fixes": mcptest.Status(401, ""),
		"405":                     mcptest.Status(405, ""),
		"409 for ever":            mcptest.Status(409, ""),
		"no headers, ever":        (*request).Hang,
		"a silent stream":         func(r *request) { r.Stream(""); r.Hang() },
		"heartbeats for ever": func(r *request) {
			for r.Sleep(time.Second) {
				r.Stream(": alive\n\n")
			}
		},
		"500 for ever":           mcptest.Status(500, ""),
		"429 for ever":           mcptest.Status(429, ""),
		"resets for ever":        mcptest.Drop,
		"empty streams for ever": mcptest.Stream(""),
		"a wrong content type":   mcptest.Status(200, "<html>hello</html>"),
		"a redirect":             mcptest.Status(302, "", "Location", "/login"),
	}, func(w *world, failure step) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Always("RESUME", failure)
		w.Server.Next("tools/call", parkAndCut, parkAndCut)
		w.Between("the write's wait", w.Unknown(h.Tool("write")).Took, 0, retryFor+3*time.Second)
		w.Seen("write", 1)
		w.Between("the read's wait", w.OK(h.Tool("read")).Took, 0, 4*time.Second)
		w.Ran("read", 2)
	}, mcptest.Plain)
}

func TestStreamOfALostSessionIsNotResumedInTheNext(t *testing.T) {
	mcptest.Each(t, resumable, func(w *world) {
		h := w.Connect()
		old := w.Server.Last("GET").Session
		w.Server.Next("write", mcptest.Running(func(r *request) { r.Park(); outageSoon(w) }))
		w.Unknown(h.Tool("write"))
		w.OK(h.Tool("read"))
		for _, r := range w.Server.Seen("RESUME") {
			w.Equal("the session", r.Session, old)
		}
		w.Seen("write", 1)
	})
}

func outageSoon(w *world) {
	w.Server.Stop()
	time.AfterFunc(5*time.Second, w.Server.Start)
}

func TestServerMayPollForHours(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"every 20 s": 20 * time.Second, "more slowly than --retry-for": 5 * time.Minute}, func(w *world, every time.Duration) {
		h := w.Connect()
		var polls atomic.Int64
		poll := func(r *request) {
			r.Stream(fmt.Sprintf("id: poll-%d\nretry: %d\ndata:\n\n", polls.Add(1), every.Milliseconds()))
		}
		done := time.Now().Add(time.Hour)
		w.Server.Next("read", mcptest.Running(poll))
		w.Server.Always("RESUME", func(r *request) {
			w.Equal("Last-Event-ID", r.Header("Last-Event-ID"), fmt.Sprint("poll-", polls.Load()))
			if time.Now().Before(done) {
				poll(r)
			} else {
				r.Send(w.Server.Last("read").Response())
			}
		})
		w.About("the call", w.OK(h.Tool("read")).Took, time.Hour)
		w.Seen("read", 1)
		w.Seen("RESUME", int(time.Hour/every))
		w.Lacks(w.Logged(), `"warn"`, `"error"`)
	}, mcptest.Plain)
}

func TestPollsKeepTheFirstEventIDAndRetry(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { r.Stream("retry: 2000\n"); r.Park() }))
		time.AfterFunc(10*time.Minute, w.Server.Always("RESUME", mcptest.Stream("data:\n\n")))
		w.Between("the call", w.OK(h.Tool("write")).Took, 10*time.Minute, 10*time.Minute+3*time.Second)
		w.Between("the time between polls", gap(w, "RESUME", 100), 2*time.Second, 3*time.Second)
	})
}

func TestProxyThatCutsQuietStreamsIsOutlasted(t *testing.T) {
	mcptest.Each(t, resumable, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", parkAndCut)
		time.AfterFunc(time.Hour, w.Server.Always("RESUME", func(r *request) { r.Stream("data:\n\n"); r.Sleep(30 * time.Second); r.Cut() }))
		w.OK(h.Tool("write"))
	})
}

func TestRepeatedEventIDIsNoDuplicate(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		event := "id: same\ndata: " + mcptest.Notification(logMessage, "{}") + "\n\n"
		w.Server.Next("write", mcptest.Running(mcptest.Stream(event+event)))
		w.Server.Next("RESUME", func(r *request) { r.Stream(event + "id: same\n"); r.Send(w.Server.Last("write").Response()) })
		w.OK(h.Tool("write"))
		w.Equal("messages", len(h.Heard(logMessage)), 3)
	})
}

func TestResumeStartsFromTheLastWholeEvent(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { r.Park(); r.Stream("id: torn\ndata: {\"jsonrpc\""); r.Cut() }))
		w.OK(h.Tool("write"))
	})
}

func TestModernStreamIsNeverResumed(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		h := w.Connect()
		primed := mcptest.Running(mcptest.Stream("id: 1\ndata:\n\n"))
		w.Server.Next("tools/call", primed, primed)
		w.Unknown(h.Tool("write"))
		w.OK(h.Tool("read"))
		w.Seen("RESUME", 0)
		w.Seen("GET", 0)
		reads := w.Server.Seen("read")
		w.Equal("the replay has a new id", string(reads[0].ID) != string(reads[1].ID), true)
	})
}

func TestResumeThatBringsOnlyHeartbeatsEnds(t *testing.T) {
	mcptest.Cases(t, map[string]string{"read": "read", "write": "write"}, func(w *world, tool string) {
		h := w.Connect()
		w.Server.Next(tool, mcptest.Running(func(r *request) { r.Stream("id: 1\ndata:\n\n"); r.Cut() }))
		w.Server.Always("RESUME", func(r *request) {
			for ok := true; ok; ok = r.Sleep(30 * time.Second) {
				r.Stream("event: ping\ndata: keep-alive\n\n")
			}
		})
		w.Between("the call", h.Tool(tool).Took, 0, time.Minute)
	}, mcptest.Plain)
}
