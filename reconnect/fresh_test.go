package reconnect_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// failures are ways in which stale state can fail, none of which says what is stale.
var failures = map[string]step{
	"400": mcptest.Status(400, "bad"), "403": mcptest.Status(403, ""), "409": mcptest.Status(409, ""), "421": mcptest.Status(421, ""),
	"429": mcptest.Status(429, ""), "431": mcptest.Status(431, ""), "502": mcptest.Status(502, ""), "302": mcptest.Status(302, "", "Location", "/login"),
	"a page": mcptest.Status(200, "<html>Sign in</html>"), "a 404 page": mcptest.Status(404, "<html></html>"), "a reset": mcptest.Drop,
	"an error in band": rpcError(200, "$ID", -32000, "who are you?"), "a pause": mcptest.Status(503, "", "Retry-After", "5"),
	"a loop":         func(r *request) { r.Status(307, "", "Location", r.HTTP.URL.String()) },
	"no such method": rpcError(200, "$ID", -32601, "Method not found"),
}

// failWhere makes the requests that carry stale state fail, and checks that reads work again in time.
func failWhere(w *world, h *mcptest.Host, failure step, isStale func(*request) bool) {
	w.Helper()
	w.Server.Always("*", func(r *request) {
		if isStale(r) {
			failure(r)
		} else {
			mcptest.Serve(r)
		}
	})
	for began := time.Now(); h.Tool("read").Failed(); w.Sleep(5 * time.Second) {
		if time.Since(began) > retryFor+5*time.Second {
			w.Fatal("reads keep failing, where a fresh bridge would work")
		}
	}
	w.OK(h.Tool("write"))
}

func TestStaleCookieIsDroppedAndTheSessionKept(t *testing.T) {
	mcptest.Cases(t, failures, func(w *world, failure step) {
		w.Server.Next("*", func(r *request) { r.SetHeader("Set-Cookie", "replica=dead; Path=/"); mcptest.Serve(r) })
		h := w.Connect()
		failWhere(w, h, failure, func(r *request) bool { return r.Header("Cookie") != "" })
		w.Equal("the session was replaced", len(w.Server.Ran("initialize")) > 1, false)
	}, mcptest.EachTransport...)
}

func TestWithdrawnRedirectIsForgotten(t *testing.T) {
	mcptest.Cases(t, failures, func(w *world, failure step) {
		moved := func(r *request) bool { return r.HTTP.URL.Path == "/moved" }
		withdraw := w.Server.Always("*", func(r *request) {
			if moved(r) {
				mcptest.Serve(r)
			} else {
				r.Status(308, "", "Location", "/moved")
			}
		})
		h := w.Connect()
		withdraw()
		failWhere(w, h, failure, moved)
	}, mcptest.Plain, mcptest.AllModern)
}

func TestSessionThatOnlyFailsIsReplaced(t *testing.T) {
	mcptest.Cases(t, failures, func(w *world, failure step) {
		h := w.Connect()
		old := w.Server.Last("tools/list").Session
		failWhere(w, h, failure, func(r *request) bool { return r.Session == old })
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestSessionThatAnswersOnlyPingsIsReplaced(t *testing.T) {
	mcptest.Cases(t, failures, func(w *world, failure step) {
		h := w.Connect()
		old := w.Server.Last("tools/list").Session
		failWhere(w, h, failure, func(r *request) bool { return r.Session == old && !r.Is("ping") })
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestListThatOnlyAsksForPausesBlocksNoCallForLong(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		pause := mcptest.Status(503, "", "Retry-After", "5")
		w.Server.Always("tools/list", pause)
		w.Server.Next("write", pause, pause)
		w.Unknown(h.Tool("write", `"n":1`))
		w.Unknown(h.Tool("write", `"n":2`))
		w.OK(h.Tool("write"))
	})
}

func TestPausesAreKeptWhileFreshStateIsTried(t *testing.T) {
	mcptest.Each(t, mcptest.EachTransport, func(w *world) {
		w.Server.NoStream = true
		w.Server.Next("*", func(r *request) { r.SetHeader("Set-Cookie", "replica=a; Path=/"); mcptest.Serve(r) })
		h := w.Connect()
		since := mark(w)
		time.AfterFunc(29*time.Second, w.Server.Always("*", mcptest.Status(503, "", "Retry-After", "3")))
		w.Between("the wait", w.OK(h.Tool("read")).Took, 30*time.Second, 34*time.Second)
		for i, r := range since()[1:10] {
			w.Between(r.Name(), r.Arrived.Sub(since()[i].Arrived), 3*time.Second, 4*time.Second)
		}
	})
}

func TestConnectionThatOnlyFailsIsLeft(t *testing.T) {
	mcptest.Cases(t, failures, func(w *world, failure step) {
		h := w.Connect()
		old := w.Server.Last("tools/list").Conn
		failWhere(w, h, failure, func(r *request) bool { return r.Conn == old })
		w.Equal("the session", w.Server.Last("write").Session, w.Server.Seen("tools/list")[0].Session)
	}, mcptest.OverHTTP2)
}

func TestCallInFlightFinishesInTheSessionThatIsReplaced(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Next("upsert", mcptest.Slow(20*time.Second))
		slow := h.Begin("upsert")
		w.Settle()
		old := w.Server.Last("upsert").Session
		failWhere(w, h, mcptest.Status(502, ""), func(r *request) bool { return r.Session == old })
		w.OK(slow.Wait())
	})
}

func TestCookiesAreBoundedAndTheOldestGoFirst(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		var serial atomic.Int64
		w.Server.Always("*", func(r *request) {
			r.SetHeader("Set-Cookie", fmt.Sprintf("nonce%d=%s; Path=/", serial.Add(1), strings.Repeat("x", 90)))
			mcptest.Serve(r)
		})
		h := w.Connect()
		for range 200 {
			w.OK(h.Tool("read"))
		}
		cookies := w.Server.Last("read").Header("Cookie")
		w.Equal("the header is under 6 KiB", len(cookies) < 6<<10, true)
		w.Mentions(cookies, fmt.Sprint("nonce", serial.Load()-1, "="))
		w.Lacks(cookies, "nonce1=")
	})
}
