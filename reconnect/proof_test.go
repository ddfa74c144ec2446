package reconnect_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

const ownChallenge = `Bearer resource_metadata="` + mcptest.Origin + `/.well-known/oauth-protected-resource"`

// refusals can come from in front of a handler, or from a tool that has run.
var refusals = map[string]step{
	"401":                             mcptest.Status(401, "", "WWW-Authenticate", "Bearer"),
	"401 without a challenge":         mcptest.Status(401, "Unauthorized"),
	"401 with the id and a challenge": rpcError(401, "$ID", -32001, "Unauthorized", "WWW-Authenticate", "Bearer"),
	"401 of another resource":         mcptest.Status(401, "", "WWW-Authenticate", `Bearer resource_metadata="http://billing.test/.well-known/oauth-protected-resource"`),
	"401 of another path":             mcptest.Status(401, "", "WWW-Authenticate", `Bearer resource_metadata="/.well-known/oauth-protected-resource/billing"`),
	"403":                             mcptest.Status(403, "Forbidden"),
	"429":                             mcptest.Status(429, "Slow down"),
	"429 without the id":              rpcError(429, "null", -32000, "Too many requests in this session"),
	"307":                             func(r *request) { r.Status(307, "", "Location", r.HTTP.URL.String()) },
	"410":                             mcptest.Status(410, "Gone"),
	"421":                             mcptest.Status(421, ""),
}

func TestWriteIsSentAgainIfAControlIsRefusedAlike(t *testing.T) {
	mcptest.Cases(t, refusals, func(w *world, refusal step) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Gate(refusal)
		w.OK(h.Tool("write"))
		w.Ran("write", 1)
	}, mcptest.EachTransport...)
}

// ranOnce is for a write that has run, and has got no result.
func ranOnce(w *world, h *mcptest.Host) {
	w.Helper()
	answer := h.Tool("write")
	w.Sleep(time.Minute)
	w.Seen("write", 1)
	if !answer.IsUnknown() && !answer.IsRejected() {
		w.Errorf("want an answer that says that it may have run, got %s", answer)
	}
}

func TestSignThatEscapesFromAToolIsNoProof(t *testing.T) {
	mcptest.Cases(t, refusals, func(w *world, refusal step) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(refusal))
		ranOnce(w, h)
		w.Mentions(w.NotRun(h.Tool("write")).Text(), "may already have run")

		w.Server.Next("read", mcptest.Running(refusal))
		w.OK(h.Tool("read"))
		w.Equal("sessions were replaced", len(w.Server.Ran("initialize")) > 1, false)
	}, mcptest.EachTransport...)
}

func TestStrictWritesAcceptNoRefusal(t *testing.T) {
	mcptest.Cases(t, refusals, func(w *world, refusal step) {
		w.Config.Policy.StrictWrites = true
		w.RequireToken()
		h := w.Connect()
		w.Server.Gate(refusal)
		ranOnce(w, h)
		w.Server.Gate(refusal)
		w.OK(h.Tool("read"))
	}, mcptest.EachTransport...)
}

func TestWhatNoControlProves(t *testing.T) {
	slow := func(status int) []step {
		return []step{func(r *request) { r.Sleep(3 * time.Second); r.Status(status, "") }, mcptest.Status(status, "")}
	}
	twice := func(s step) []step { return []step{s, s} }
	mcptest.Cases(t, map[string][]step{
		"a 502":         twice(mcptest.Status(502, "no healthy upstream")),
		"a 408":         twice(mcptest.Status(408, "")),
		"a reset":       twice(mcptest.Drop),
		"a 404 page":    {mcptest.Status(404, "<html>nginx</html>"), mcptest.Status(404, "<html>nginx</html>"), mcptest.Status(404, "<html>nginx</html>")},
		"a slow 401":    slow(401),
		"a slow 403":    slow(403),
		"a slow 429":    slow(429),
		"another body":  {mcptest.Status(429, "the mail provider is busy"), mcptest.Status(429, "slow down")},
		"another word":  {mcptest.Status(429, "mail is busy"), mcptest.Status(429, "gateway is busy")},
		"another code":  {rpcError(429, "null", 1, "busy"), rpcError(429, "null", 2, "busy")},
		"a cut-off 401": twice(mcptest.Status(401, `{"error":`, "Content-Length", "99")),
	}, func(w *world, steps []step) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Next("*", steps...)
		ranOnce(w, h)
	}, mcptest.Plain, mcptest.AllModern)
}

func TestOwnChallengeIsProofOnceForEachStatus(t *testing.T) {
	unauthorized := mcptest.Status(401, "", "WWW-Authenticate", ownChallenge)
	forbidden := mcptest.Status(403, "", "WWW-Authenticate", `Bearer error="insufficient_scope"`)
	mcptest.Each(t, mcptest.EachTransport, func(w *world) {
		w.Config.Credentials = everRenewing{}
		h := w.Connect()
		w.Server.Next("write", unauthorized, forbidden)
		since := mark(w)
		w.OK(h.Tool("write"))
		w.Equal("requests", names(since()), "write write write")

		w.Server.Next("write", unauthorized, mcptest.Running(unauthorized))
		w.Equal("may have run", h.Tool("write").IsRejected(), true)
		w.Seen("write", 5)
	})
}

func TestControlProvesThreeTimesInACall(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Always("*", mcptest.Status(429, "", "Retry-After", "1"))
		w.Equal("may have run", h.Tool("write").IsRejected(), true)
		w.Seen("write", 4)
	})
}

func TestLimitOnEveryRequestIsWaitedOutWithoutRiskingTheWrite(t *testing.T) {
	mcptest.Each(t, mcptest.EachTransport, func(w *world) {
		h := w.Connect()
		time.AfterFunc(30*time.Second, w.Server.Always("*", mcptest.Status(429, "slow down")))
		w.Between("the wait", w.OK(h.Tool("write")).Took, 30*time.Second, 33*time.Second)
		w.Seen("write", 2)
	})
}

func TestGatewayWithoutABackendProvesNothing(t *testing.T) {
	mcptest.Each(t, mcptest.EachTransport, func(w *world) {
		h := w.Connect()
		gateway := mcptest.Status(404, "default backend - 404")
		w.Server.Next("write", mcptest.Running(func(r *request) { // the write is what kills it
			w.Server.Expire()
			time.AfterFunc(2*time.Second, w.Server.Always("*", gateway))
			gateway(r)
		}))
		ranOnce(w, h)
		w.OK(h.Tool("read"))
	})
}

// The backend comes back within one handshake, and words an unknown session as its gateway does.
func TestHandshakeThatFailedOnTheWayProvesNothing(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		gateway := mcptest.Status(404, "Not Found")
		w.Server.Stale, w.Config.LegacyOnly, w.Config.Transports = gateway, true, "http-only"
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { w.Server.Expire(); r.Sleep(time.Second); gateway(r) }))
		w.Server.Next("initialize", gateway)
		time.AfterFunc(time.Millisecond, func() { h.Begin("read") })
		ranOnce(w, h)
	})
}

// A tool of a server without sessions can pass on what a server behind it has said.
func TestUnknownSessionIsNoProofWhereNoneWasNamed(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.Translated, mcptest.AllModern}, func(w *world) {
		w.Server.Stateless = true
		h := w.Connect()
		w.Server.Always("write", mcptest.Running(rpcError(404, "null", -32001, "Session not found")))
		ranOnce(w, h)
	})
}

func TestGatewayThatRecoversAtOnceProvesNothing(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		gateway := mcptest.Status(404, "default backend - 404")
		w.Server.Next("*", mcptest.Running(func(r *request) { w.Server.Expire(); gateway(r) }), gateway)
		ranOnce(w, h)
	})
}

// A refresh revokes the token, after which the control would be refused whatever became of the write.
func TestControlComesBeforeAnyRefresh(t *testing.T) {
	refusal := mcptest.Status(401, `{"error":"invalid_token"}`, "WWW-Authenticate", `Bearer error="invalid_token"`)
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		source := w.RequireToken()
		source.SignIn = 10 * time.Second
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { r.Sleep(time.Second); refusal(r) }))
		w.Server.Next("read", mcptest.Status(401, "", "WWW-Authenticate", ownChallenge))
		write := h.Begin("write")
		w.Sleep(100 * time.Millisecond)
		read := h.Begin("read")
		w.Sleep(100 * time.Millisecond)
		w.Server.RotateToken()
		w.Equal("may have run", write.Wait().IsRejected(), true)
		w.OK(read.Wait())
		w.Ran("write", 1)
	})
}

func TestWriteWhoseRefusalIsReadAfterTheRefreshIsStillProved(t *testing.T) {
	mcptest.Each(t, mcptest.EachTransport, func(w *world) {
		w.RequireToken()
		h := w.Connect()
		w.Server.RotateToken()
		w.Server.Next("write", func(r *request) { time.Sleep(time.Second); mcptest.Serve(r) })
		write := h.Begin("write")
		w.Sleep(100 * time.Millisecond)
		w.OK(h.Tool("read"))
		w.OK(write.Wait())
		w.Ran("write", 1)
	})
}

func TestErrorOfTheRevisionThatEscapesFromAToolIsItsAnswer(t *testing.T) {
	mcptest.Cases(t, map[string]int{"version": -32022, "header": -32020}, func(w *world, code int) {
		h := w.Connect()
		w.Server.Always("write", mcptest.Running(rpcError(400, "$ID", code, "from downstream")))
		w.Equal("the code", h.Tool("write").Code(), code)
		w.Ran("write", 1)
	}, mcptest.Plain, mcptest.Translated, mcptest.AllModern)
}

func TestWriteFollowsATemporaryRedirectThatItsControlMeetsToo(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		var redirects atomic.Int64
		w.Server.Always("*", func(r *request) {
			if r.HTTP.URL.Path != "/standby" {
				redirects.Add(1)
				r.Status(307, "", "Location", "/standby")
				return
			}
			mcptest.Serve(r)
		})
		w.OK(h.Tool("write"))
		w.Ran("write", 1)
		w.Equal("redirects", redirects.Load(), int64(2))
	})
}

func TestUnknownOutcomeOfAHostsTaskIsAnError(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Lose)
		w.Fails(h.Call("tools/call", `{"name":"write","task":{"ttl":1000}}`), "outcome unknown")
	})
}

func TestA407NeedsProofLikeAnyRefusal(t *testing.T) {
	mcptest.Each(t, mcptest.EachTransport, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(mcptest.Status(407, "")))
		w.Equal("said not to have run", w.Fails(h.Tool("write"), "407").IsNotRun(), false)
		w.Ran("write", 1)

		w.Server.Always("*", mcptest.Status(407, ""))
		w.NotRun(w.Fails(h.Tool("write", `"n":2`), "407", "proxy"))
	})
}
