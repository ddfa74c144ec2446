package reconnect_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// overHTTP are the pairings whose answers come in the response to the POST.
var overHTTP = []mcptest.Pairing{mcptest.Plain, mcptest.OverHTTP2, mcptest.Translated, mcptest.AllModern}

func TestNotSentWaitsForTheServer(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		outage(w, 40*time.Second)
		write, read := h.Begin("write"), h.Begin("read")
		w.Between("the write's wait", w.OK(write.Wait()).Took, 40*time.Second, 42*time.Second)
		w.OK(read.Wait())
		w.Seen("write", 1)
	})
}

func TestNotSentForTooLongDidNotRun(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		outage(w, 2*time.Minute)
		answer := w.NotRun(h.Tool("write"))
		w.Fails(answer, "write", mcptest.Origin, "connection refused")
		w.Between("the wait", answer.Took, retryFor, retryFor+2*time.Second)
		w.Sleep(2 * time.Minute)
		w.Seen("write", 0)
		w.Between("the next call's wait", w.OK(h.Tool("write")).Took, 0, 2*time.Second)
	})
}

func TestStrictWritesStillWaitAndFixTheCause(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Config.Policy.StrictWrites = true
		w.RequireToken()
		h := w.Connect()
		outage(w, 10*time.Second)
		w.OK(h.Tool("write", `"n":1`))
		w.Sleep(time.Minute)
		w.Server.RotateToken()
		w.Equal("failed", h.Tool("write", `"n":2`).Failed(), true)
		w.OK(h.Tool("write", `"n":3`))
		w.Seen("write", 3)
	})
}

func TestAnswerIsDeliveredWhateverItsText(t *testing.T) {
	type answer struct {
		status  int
		message string
	}
	mcptest.Cases(t, map[string]answer{
		"an ordinary error":     {200, "no such order"},
		"a tool's own session":  {200, "checkout session expired"},
		"the words of an SDK":   {200, "Session not found"},
		"bad arguments":         {200, "Invalid request parameters"},
		"a session under 400":   {400, "No valid session ID provided"},
		"a session under 404":   {404, "Session not found"},
		"a downstream 401":      {401, "the billing API rejected our key"},
		"a downstream session":  {401, "upstream session expired"},
		"a downstream 403":      {403, "not your repository"},
		"a downstream 429":      {429, "the mail API is rate limited"},
		"a conflict":            {409, "already exists"},
		"an error under 500":    {500, "disk full"},
		"a session under a 503": {503, "session store unavailable"},
	}, func(w *world, a answer) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(rpcError(a.status, "$ID", -32602, a.message)))
		got := h.Tool("write")
		w.Equal("the message", got.Text(), a.message)
		w.Equal("the code", got.Code(), -32602)
		w.Sleep(time.Minute)
		w.Seen("write", 1)
		w.Lacks(w.OK(h.Tool("write")).Text(), "reset")
	}, mcptest.EachTransport...)
}

func TestOther4xxIsAnAnswer(t *testing.T) {
	mcptest.Cases(t, map[string]int{"400": 400, "405": 405, "409": 409, "413": 413, "415": 415, "422": 422}, func(w *world, status int) {
		h := w.Connect()
		w.Server.Always("tools/call", mcptest.Status(status, "the policy forbids it"))
		for _, tool := range []string{"read", "write"} {
			answer := w.Fails(h.Tool(tool), http.StatusText(status), "the policy forbids it")
			w.Equal("unknown", answer.IsUnknown(), false)
			w.Seen(tool, 1)
		}
	}, mcptest.EachTransport...)
}

// losses leave it open whether a handler ran.
var losses = map[string]step{
	"a reset before the headers": (*request).Cut,
	"a reset within the stream":  func(r *request) { r.Stream(": working\n\n"); r.Cut() },
	"a reset within the answer":  func(r *request) { r.Stream(`data: {"jsonrpc":"2.0","id":` + string(r.ID) + `,"resu`); r.Cut() },
	"a closed connection":        func(r *request) { r.Conn.Close() },
	"an empty stream":            mcptest.Stream(""),
	"an answer to another id":    mcptest.Stream("data: " + mcptest.Result("987654", "{}") + "\n\n"),
	"an empty 200":               mcptest.Status(200, ""),
	"202":                        mcptest.Status(202, ""),
	"204":                        mcptest.Status(204, ""),
	"half of a JSON body":        mcptest.Status(200, `{"jsonrpc":"2.0","id":$ID,"result":{"cont`),
	"JSON that is no JSON-RPC":   mcptest.Status(200, `{"ok":true}`),
	"a page":                     mcptest.Status(200, "<html>Please wait</html>"),
	"301":                        mcptest.Status(301, "", "Location", "/moved"),
	"302":                        mcptest.Status(302, "", "Location", "/moved"),
	"303":                        mcptest.Status(303, "", "Location", "/moved"),
	"307 to another origin":      mcptest.Status(307, "", "Location", "http://other.test/moved"),
	"308 to another port":        mcptest.Status(308, "", "Location", mcptest.Origin+":8080/moved"),
	"408":                        mcptest.Status(408, "Request Timeout"),
	"500":                        mcptest.Status(500, "Internal Server Error"),
	"500 that blames a session":  rpcError(500, `"server-error"`, -32603, "Session not found"),
	"502":                        mcptest.Status(502, "<html>Bad Gateway</html>"),
	"503 with Retry-After":       mcptest.Status(503, "", "Retry-After", "1"),
	"504":                        mcptest.Status(504, ""),
}

func TestLostWriteIsUnknownAndLostReadIsReplayed(t *testing.T) {
	mcptest.Cases(t, losses, func(w *world, loss step) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(loss))
		w.Server.Next("read", mcptest.Running(loss))
		w.Unknown(h.Tool("write"))
		w.OK(h.Tool("read"))
		w.Sleep(time.Minute)
		w.Seen("write", 1)
		w.Ran("read", 2)
		for _, r := range w.Server.Seen("*") {
			w.Lacks(r.HTTP.URL.Path, "moved")
		}
	}, mcptest.Plain, mcptest.Pairing{Server: mcptest.Modern, ModernHost: true, HTTP2: true})
}

func TestWriteThatWasRefusedAndThenLostIsUnknown(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Gate(mcptest.Status(429, ""))
		w.Server.Next("write", mcptest.Lose)
		w.Unknown(h.Tool("write"))
		w.Seen("write", 2)
	})
}

func TestIdempotencyKeyHeaderDoesNotMakeHTTPResend(t *testing.T) {
	mcptest.Each(t, overHTTP, func(w *world) {
		w.Config.Credentials = headerSource{name: "Idempotency-Key", value: "fixed"}
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { r.Conn.Close() }))
		w.Unknown(h.Tool("write"))
		w.Seen("write", 1)
	})
}

func TestOutcomeUnknownTellsTheModelAndPrograms(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) {
			page := "<html><h1>Upstream died</h1>\x1b[31m" + r.HTTP.URL.String() + " " + r.Header("Authorization")
			r.Status(502, page+string(make([]byte, 5000))+"the far end</html>")
		}))
		answer := w.Unknown(h.Tool("write", `"card":"4111-payload"`))
		w.Mentions(answer.Text(), "write", "502", "Upstream died", "check")
		w.Lacks(answer.Text(), "\x1b", "the far end", "4111-payload")
		w.Mentions(answer.Get("result", "_meta"), "unknown", `"write"`, "502")
		if h.Modern {
			w.Equal("resultType", answer.GetText("result", "resultType"), "complete")
		}
		w.Lacks(w.Logged(), "4111-payload", "Upstream died")
	})
}

func TestRedirectThatKeepsTheMethodIsFollowed(t *testing.T) {
	mcptest.Cases(t, map[string]int{"307": 307, "308": 308}, func(w *world, status int) {
		w.Server.Always("*", func(r *request) {
			if path := r.HTTP.URL.Path; path[len(path)-1] != '/' {
				r.Status(status, "", "Location", path+"/")
				return
			}
			mcptest.Serve(r)
		})
		h := w.Connect()
		w.OK(h.Tool("write"))
		w.Ran("write", 1)
	}, overHTTP...)
}

func TestRedirectLoopEnds(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Always("tools/call", mcptest.Status(307, "", "Location", "?loop"))
		w.Fails(h.Tool("read"), "307")
	})
}
