package reconnect_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

func TestStreamThatNeverWorkedIsGivenUpUntilTheNextSession(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"400":                         mcptest.Status(400, "Bad Request"),
		"400 that blames the session": mcptest.Status(400, "Invalid or missing session ID"),
		"403":                         mcptest.Status(403, ""),
		"404":                         mcptest.Status(404, "Cannot GET /mcp"),
		"405":                         mcptest.Status(405, ""),
		"406":                         mcptest.Status(406, ""),
		"a page":                      mcptest.Status(200, "<html>Welcome</html>"),
		"JSON":                        mcptest.Status(200, `{"status":"ok"}`),
	}, func(w *world, refusal step) {
		w.Server.Always("GET", refusal)
		h := w.Connect()
		w.Sleep(10 * time.Minute)
		w.Seen("GET", 1)
		w.Ran("initialize", 1)
		w.Lacks(w.Logged(), `"warn"`, `"error"`)

		w.Server.Expire()
		w.OK(h.Tool("write"))
		w.Sleep(10 * time.Minute)
		w.Seen("GET", 2)
	}, mcptest.Plain)
}

func TestStreamIsTriedAgainAfterAPassingFailure(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"409": mcptest.Status(409, "Only one stream is allowed per session"), "429": mcptest.Status(429, ""), "503": mcptest.Status(503, ""), "a reset": mcptest.Drop,
	}, func(w *world, failure step) {
		w.Server.Next("GET", failure, failure)
		h := w.Connect()
		w.Sleep(5 * time.Second)
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
		w.Ran("initialize", 1)
	}, mcptest.Plain)
}

func TestStreamThatWorkedIsReopenedForEver(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"400": mcptest.Status(400, ""), "403": mcptest.Status(403, ""), "404": mcptest.Status(404, ""), "405": mcptest.Status(405, ""),
		"502": mcptest.Status(502, ""), "a page": mcptest.Status(200, "<html></html>"), "resets": mcptest.Drop, "instant ends": mcptest.Stream(""),
	}, func(w *world, failure step) {
		h := w.Connect()
		stop := w.Server.Always("GET", failure)
		w.Server.Network.Reset()
		w.Sleep(10 * time.Minute)
		if tries := len(w.Server.Seen("GET")); tries < 20 || tries > 200 {
			w.Errorf("%d tries in 10 minutes", tries)
		}
		w.About("a call meanwhile", w.OK(h.Tool("write")).Took, 0)
		stop()
		w.Sleep(30 * time.Second)
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
		w.Ran("initialize", 1)
	}, mcptest.Plain)
}

func TestBackOffResetsAfterAStreamThatWorked(t *testing.T) {
	type life struct {
		stream      step
		least, most time.Duration
	}
	mcptest.Cases(t, map[string]life{
		"it delivered an event": {func(r *request) { r.Send(mcptest.Notification(logMessage, "{}")) }, 0, 500 * time.Millisecond},
		"it lasted 5 s":         {func(r *request) { r.Stream(""); r.Sleep(5 * time.Second) }, 5 * time.Second, 5500 * time.Millisecond},
		"it lasted 4 s only":    {func(r *request) { r.Stream(""); r.Sleep(4 * time.Second) }, 6 * time.Second, 15 * time.Second},
		"it only said hello":    {mcptest.Stream(": hello\n\n"), 2 * time.Second, 11 * time.Second},
		"it named its own time": {mcptest.Stream("retry: 60000\n\n"), time.Minute, time.Minute + time.Second},
	}, func(w *world, c life) {
		const failures = 10
		for range failures {
			w.Server.Next("GET", mcptest.Stream(""))
		}
		w.Server.Next("GET", c.stream)
		w.Connect()
		w.Sleep(5 * time.Minute)
		w.Between("from its start to the next", gap(w, "GET", failures+1), c.least, c.most)
	}, mcptest.Plain)
}

func TestStreamResumesWithinItsSessionOnly(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Next("GET", mcptest.Stream("id: seventh\ndata:\n\n"))
		w.Connect()
		old := w.Server.Last("RESUME")
		w.Equal("Last-Event-ID", old.Header("Last-Event-ID"), "seventh")
		w.Server.Restart()
		w.Sleep(5 * time.Second)
		w.Equal("the session of the last resume", w.Server.Last("RESUME").Session, old.Session)
		w.Equal("the new stream is open", w.Server.Last("GET").IsOver(), false)
	})
}

func TestStreamStartsAfreshIfItsEventIDIsRejected(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Next("GET", mcptest.Stream("id: forgotten\ndata:\n\n"))
		w.Server.Always("RESUME", mcptest.Status(400, "unknown event"))
		h := w.Connect()
		w.Sleep(5 * time.Second)
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
	})
}

func TestStreamComesBackAfterALongOutage(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		h := w.Connect()
		outage(w, time.Hour)
		w.Sleep(time.Hour + 15*time.Second)
		w.Equal("an idle bridge tries seldom", len(w.Server.Network.Dials()) < 1000, true)
		w.Server.Notify(toolsChanged, "{}")
		h.Only(toolsChanged)
	})
}

func TestStreamOpensOnlyAfterTheHandshake(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Next("notifications/initialized", func(r *request) { r.Sleep(time.Second); mcptest.Serve(r) })
		h := w.Start()
		greeting, early := h.Greet(), h.Begin("write")
		w.OK(greeting.Wait())
		w.About("a call that did not wait for the handshake", w.OK(early.Wait()).Took, time.Second)
		h.Notify("notifications/initialized", "{}")
		w.Settle()
		w.Seen("notifications/initialized", 1)
		w.About("the stream", w.Server.Last("GET").Arrived.Sub(w.Server.Last("initialize").Arrived), time.Second)
	})
}

// A busy server looks far away, and sends a tool's questions on the GET stream or not at all.
func TestFirstToolCallWaitsForTheStreamButNotForLong(t *testing.T) {
	for opensAfter, want := range map[time.Duration]time.Duration{200 * time.Millisecond: 200 * time.Millisecond, time.Hour: 500 * time.Millisecond} {
		mcptest.Run(t, mcptest.Plain, func(w *world) {
			after := func(delay time.Duration) step { return func(r *request) { r.Sleep(delay); mcptest.Serve(r) } }
			w.Server.Next("initialize", after(50*time.Millisecond))
			w.Server.Next("notifications/initialized", after(50*time.Millisecond))
			w.Server.Next("GET", after(opensAfter))
			h := w.Start()
			h.Handshake()
			w.Between("the call", w.OK(h.Tool("write")).Took, want-10*time.Millisecond, want+10*time.Millisecond)
		})
	}
}

func TestStreamThatCannotBeResumedIsOpenedAfresh(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"Python's empty 200": mcptest.Stream(""), "Java's missing headers": (*request).Hang,
		"TypeScript's silence": func(r *request) { r.Stream(""); r.Hang() },
	}, func(w *world, resume step) {
		w.Server.Next("GET", mcptest.Stream("id: expired\ndata:\n\n"))
		w.Server.Always("RESUME", resume)
		h := w.Connect()
		w.Sleep(5 * time.Second)
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
	}, mcptest.Plain)
}

func TestServerThatAllowsOnePlainStreamIsResumed(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Next("GET", mcptest.Stream("id: first\ndata:\n\n"))
		w.Server.Always("GET", mcptest.Status(400, "only one GET"))
		h := w.Connect()
		w.Sleep(time.Minute)
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
	})
}

func TestServerCannotPauseTheStreamForLong(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"retry": mcptest.Stream("retry: 86400000\n\n"), "Retry-After": mcptest.Status(503, "", "Retry-After", "86400"),
	}, func(w *world, pause step) {
		w.Server.Next("GET", pause, pause)
		h := w.Connect()
		w.Sleep(6 * time.Minute)
		w.About("the pause", gap(w, "GET", 1), 5*time.Minute)
		w.Server.Expire()
		w.OK(h.Tool("read"))
		w.Settle()
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
	}, mcptest.Plain)
}

func TestNoListenOpensNoStream(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.Translated, mcptest.AllModern}, func(w *world) {
		w.Config.NoListen = true
		h := w.Connect()
		w.About("a call", w.OK(h.Tool("write")).Took, 0)
		if h.Modern {
			w.Mentions(h.Call(listen, `{"notifications":{"toolsListChanged":true}}`).Text(), "--no-listen")
		}
		w.Sleep(time.Minute)
		w.Seen("GET", 0)
		w.Seen(listen, 0)
	})
}

func TestAnswerMayComeOnTheStream(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		answerAfter := func(delay time.Duration) step {
			return mcptest.Running(func(r *request) {
				response := r.Response()
				time.AfterFunc(delay, func() { w.Server.Push(response) })
				r.Status(202, "")
			})
		}
		w.Server.Next("tools/list", answerAfter(0))
		w.Server.Next("write", answerAfter(time.Hour), mcptest.Running(mcptest.Status(202, "")))
		h := w.Connect()
		w.About("a slow call", w.OK(h.Tool("write")).Took, time.Hour)

		call := h.Begin("write")
		w.Sleep(time.Minute)
		w.Server.Network.Reset()
		w.Between("a call whose stream has broken", w.Unknown(call.Wait()).Took, time.Minute, time.Minute+5*time.Second)
	})
}

func TestListenThatEndsWithAnErrorIsReopened(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Server.Next(listen, func(r *request) {
			r.Send(r.Tagged(acknowledged, `{"notifications":{"toolsListChanged":true}}`))
			r.Sleep(time.Hour)
			r.Fail(-32603, "Server is shutting down")
		})
		h := w.Connect()
		w.Sleep(time.Hour + time.Second)
		w.Server.Restart()
		w.OK(h.Tool("read"))
		w.Sleep(time.Hour)
		w.Server.Notify(toolsChanged, "{}")
		w.Settle()
		w.Equal("changes heard", len(h.Heard(toolsChanged)), 1)
	})
}

func TestStreamOpensAfterSignIn(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.Translated}, func(w *world) {
		openHandshake(w, "tools/list").SignIn = 5 * time.Second
		h := w.Connect()
		w.OK(h.Tool("read"))
		w.Sleep(time.Hour)
		w.Server.Notify(toolsChanged, "{}")
		w.Settle()
		w.Equal("changes heard", len(h.Heard(toolsChanged)), 1)
	})
}

func TestSubscriptionOutlastsOneSecondOf429(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverSSE}, func(w *world) {
		h := w.Connect()
		w.OK(h.Call("resources/subscribe", `{"uri":"a:b"}`))
		time.AfterFunc(time.Second, w.Server.Always("resources/subscribe", mcptest.Status(429, "busy")))
		w.Server.Restart()
		w.Sleep(time.Hour)
		w.Ran("resources/subscribe", 2)
	})
}

func TestListenThatAlwaysFailsIsSeldomReopened(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Server.Always(listen, func(r *request) {
			r.Send(r.Tagged(acknowledged, `{"notifications":{"toolsListChanged":true}}`))
			r.Fail(-32603, "no event bus is configured")
		})
		w.Connect()
		w.Sleep(time.Hour)
		if n := len(w.Server.Seen("*")); n > 100 {
			w.Errorf("%d requests in an idle hour, %d listens, %d lists", n, len(w.Server.Seen(listen)), len(w.Server.Seen("tools/list")))
		}
	})
}
