package reconnect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// staleAnswers are the ways in which real servers say that they do not know a session.
var staleAnswers = map[string]step{
	"404 and nothing":                mcptest.Status(404, ""),
	"404 and text":                   mcptest.Status(404, "session not found\n"),
	"404 with a null id":             rpcError(404, "null", -32001, "Session not found"),
	"404 with a made-up id":          rpcError(404, `"server-error"`, -32600, "Not Found: Session has been terminated"),
	"404 with the request's id":      rpcError(404, "$ID", -32001, "Session not found"),
	"the TypeScript example":         rpcError(400, "null", -32000, "Bad Request: No valid session ID provided"),
	"the same with the request's id": rpcError(400, "$ID", -32000, "Bad Request: No valid session ID provided"),
	"older Python":                   mcptest.Status(400, "Bad Request: No valid session ID provided"),
	"a restarted transport":          rpcError(400, "null", -32000, "Bad Request: Server not initialized"),
	"older mcp-go":                   mcptest.Status(400, "Invalid session ID\n"),
	"C# over HTTP+SSE":               mcptest.Status(400, "Session ID not found."),
	"Go over HTTP+SSE":               mcptest.Status(400, "session closed"),
	"C# redeployed as stateless":     rpcError(400, `""`, -32000, "Bad Request: The Mcp-Session-Id header is not supported in stateless mode"),
	"older rmcp":                     mcptest.Status(401, "Unauthorized: Session not found"),
	"mcp-proxy":                      rpcError(401, "$ID", -32000, "Unauthorized: No valid session ID provided", "WWW-Authenticate", "Bearer"),
	"Go after a change of user":      mcptest.Status(403, "session user mismatch"),
	"C# after a change of user":      rpcError(403, `""`, -32000, "Forbidden: The currently authenticated user does not match the user who initiated the session."),
	"a content type that lies":       mcptest.Status(400, mcptest.Error("null", -32000, "Invalid session ID"), "Content-Type", "text/event-stream"),
	"words that no SDK uses":         mcptest.Status(410, "Your SESSION has timed out"),
	"JSON that is no JSON-RPC":       mcptest.Status(422, `{"detail":"unknown session"}`),
	"410 and nothing":                mcptest.Status(410, ""),
	"409 and no word of a session":   mcptest.Status(409, "who are you?"),
	"words with ids and a time": func(r *request) {
		r.Status(400, fmt.Sprintf(`{"error":"request %s: unknown session","trace":"c0ffee-%[1]s-42","at":"2027-01-04T12:00:%02[1]s.123Z"}`, r.ID))
	},
}

func TestEverySignOfSessionLossLeadsToOneHandshake(t *testing.T) {
	mcptest.Cases(t, staleAnswers, func(w *world, stale step) {
		source := w.RequireToken()
		w.Server.Stale = stale
		h := w.Connect()
		w.Server.Expire()
		for _, call := range append(beginWrites(h, 5), h.Begin("read")) {
			w.About("the wait", w.OK(call.Wait()).Took, 0)
		}
		w.Ran("write", 5)
		w.Ran("initialize", 2)
		w.Equal("renewals of credentials", len(source.Rejections()), 0)
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestEverySignOfSessionLossOnTheStreamLeadsToAHandshake(t *testing.T) {
	mcptest.Cases(t, staleAnswers, func(w *world, stale step) {
		w.Server.Stale = stale
		w.Connect()
		w.Server.Restart()
		w.Sleep(time.Second)
		w.Ran("initialize", 2)
		w.Ran("GET", 2)
	}, mcptest.Plain)
}

func TestTwoServersOfHTTPAndSSESayItWithA5xx(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"TypeScript":   mcptest.Status(500, "SSE connection not established"),
		"supergateway": mcptest.Status(503, "No active SSE connection for session 1"),
	}, func(w *world, stale step) {
		w.Server.Stale = stale
		h := w.Connect()
		w.Server.Expire()
		w.OK(h.Tool("write"))
		w.Ran("write", 1)
	}, mcptest.OverSSE)
}

func TestInBandSignOfSessionLoss(t *testing.T) {
	mcptest.Cases(t, map[string]string{
		"Go": "method is invalid during session initialization", "Python": "Invalid request parameters",
	}, func(w *world, message string) {
		w.Server.NoStream = true
		w.Server.Stale = func(r *request) {
			if r.Method == "ping" {
				r.Answer("{}")
				return
			}
			r.Fail(-32602, message)
		}
		h := w.Connect()
		w.Server.Expire()
		w.OK(h.Tool("read"))
		w.Ran("initialize", 2)

		w.Server.Expire()
		w.Equal("a write's answer", h.Tool("write").Text(), message)
		w.Seen("write", 1)
		w.OK(h.Tool("write"))
	}, mcptest.Plain)
}

func TestToolThatBlamesASessionCostsNoHandshake(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"in band":             func(r *request) { r.Fail(-32000, "checkout session expired") },
		"in a result":         func(r *request) { r.Answer(`{"isError":true,"content":[{"type":"text","text":"session not found"}]}`) },
		"under 400":           mcptest.Status(400, "checkout session expired"),
		"under 400 with null": rpcError(400, "null", -32000, "checkout session expired"),
	}, func(w *world, blame step) {
		h := w.Connect()
		w.Server.Always("tools/call", mcptest.Running(blame))
		for _, tool := range []string{"read", "write"} {
			w.Mentions(h.Tool(tool).Text(), "session")
			w.Seen(tool, 1)
		}
		w.Ran("initialize", 1)
	}, mcptest.WithSessions...)
}

func TestToolErrorIsNotConfirmedByALaterLossOfTheSession(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"with the id, then a 404":    rpcError(400, "$ID", -32000, "checkout session expired"),
		"in band, then a 404":        func(r *request) { r.Fail(-32000, "checkout session expired") },
		"without an id, then a 404":  mcptest.Status(400, "checkout session expired"),
		"a bare 400, and then a 404": mcptest.Status(400, "out of stock"),
	}, func(w *world, failure step) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { w.Server.Expire(); failure(r) }))
		h.Tool("write")
		w.Ran("write", 1)
	}, mcptest.Plain)
}

func TestReadSurvivesASignThatIsNoProofForAWrite(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.Server.Stale = func(r *request) { r.Status(400, mcptest.Error("$ID", -32000, "no session for "+r.Method)) }
		h := w.Connect()
		w.Server.Expire()
		w.OK(h.Tool("read"))
	})
}

func TestSessionThatClosesDuringAWriteLeavesItUnknown(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"TypeScript": mcptest.Stream(""), "Python": rpcError(500, `"server-error"`, -32603, "Error processing request: No response received"),
	}, func(w *world, closing step) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { w.Server.Expire(); closing(r) }))
		w.Unknown(h.Tool("write"))
		w.OK(h.Tool("read"))
		w.Seen("write", 1)
	}, mcptest.Plain)
}

func TestHandshakeRepeatsTheHostsAndRestoresItsSubscriptions(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.Capabilities = `{"roots":{"listChanged":true},"experimental":{"n":1.10}}`
		h := w.Connect()
		first := w.Server.Last("initialize")
		w.Server.Next("resources/subscribe", mcptest.Running(func(r *request) { r.Fail(-32002, "no such resource") }))
		for _, uri := range []string{"refused", "kept", "dropped", "kept"} {
			h.Call("resources/subscribe", `{"uri":"`+uri+`"}`)
		}
		w.OK(h.Call("resources/unsubscribe", `{"uri":"dropped"}`))
		w.OK(h.Call("logging/setLevel", `{"level":"info"}`))
		w.OK(h.Call("logging/setLevel", `{"level":"debug"}`))

		w.Server.Expire()
		w.OK(h.Tool("write"))
		again, write := w.Server.Last("initialize"), w.Server.Last("write")
		w.Equal("the params", string(again.Params), string(first.Params))
		w.Equal("the session header", again.Header("Mcp-Session-Id"), "")
		var restored []string
		for _, r := range w.Server.Ran("*") {
			if r == write {
				break
			}
			if subscription := r.GetText("params", "uri") + r.GetText("params", "level"); subscription != "" && r.Session == write.Session {
				restored = append(restored, subscription)
			}
		}
		w.Equal("subscriptions restored before the call", len(restored), 2)
		w.Mentions(strings.Join(restored, " "), "kept", "debug")

		w.Settle()
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
		w.Equal("notices of change", len(h.Heard(toolsChanged)), 0)
	})
}

func TestRequestsCarryTheNegotiatedRevision(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Next("initialize", func(r *request) {
			r.SetHeader("Mcp-Session-Id", "s")
			r.Answer(`{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"old","version":"1"}}`)
		})
		w.Server.Stateless = true
		h := w.Start()
		w.Equal("the host's revision", h.Handshake().GetText("result", "protocolVersion"), "2025-06-18")
		w.OK(h.Tool("write"))
		h.Close()
		for _, name := range []string{"notifications/initialized", "write", "DELETE"} {
			w.Equal(name, w.Server.Last(name).Header("Mcp-Protocol-Version"), "2025-06-18")
		}
	})
}

func TestHostIsToldOfListsThatDiffer(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		const promptsChanged = "notifications/prompts/list_changed"
		h := w.Connect()
		w.OK(h.Call("prompts/list", "{}"))
		deploy := func(change func(*settings), tools, prompts bool) {
			w.Helper()
			toolsBefore, promptsBefore := len(h.Heard(toolsChanged)), len(h.Heard(promptsChanged))
			w.Server.Deploy(change)
			w.Sleep(15 * time.Second)
			w.Equal("told of tools", len(h.Heard(toolsChanged)) > toolsBefore, tools)
			w.Equal("told of prompts", len(h.Heard(promptsChanged)) > promptsBefore, prompts)
		}
		deploy(func(s *settings) { s.PageSize = 1 }, false, false)
		deploy(func(s *settings) { s.Prompts = []string{`{"name":"new"}`} }, false, true)
		w.OK(h.Call("prompts/list", "{}"))
		deploy(func(s *settings) { s.Tools = s.Tools[:3] }, true, false)
		w.Seen("resources/list", 0)
	})
}

func TestFreshSessionThatIsRejectedMeansBackOff(t *testing.T) {
	mcptest.Cases(t, map[string][]string{
		"calls": {"write"}, "all after initialize": {"notifications/initialized", "tools/list"},
	}, func(w *world, rejected []string) {
		h := w.Connect()
		w.Server.Expire()
		var stops []func()
		for _, name := range rejected {
			stops = append(stops, w.Server.Always(name, w.Server.Stale))
		}
		w.Between("the wait", w.NotRun(h.Tool("write")).Took, retryFor, retryFor+3*time.Second)
		if handshakes := len(w.Server.Ran("initialize")); handshakes < 15 || handshakes > 50 {
			w.Errorf("%d handshakes in %s", handshakes, retryFor)
		}
		for _, stop := range stops {
			stop()
		}
		w.OK(h.Tool("write"))
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestGatewayInMidDeployIsWaitedOut(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"404": mcptest.Status(404, "default backend - 404"), "503": mcptest.Status(503, "no healthy upstream"), "resets": mcptest.Drop,
	}, func(w *world, gateway step) {
		h := w.Connect()
		time.AfterFunc(30*time.Second, w.Server.Always("*", gateway))
		w.Server.Restart()
		read := h.Begin("read")
		w.Sleep(time.Second)
		w.Between("the wait", w.OK(h.Tool("write")).Took, 29*time.Second, 31*time.Second)
		w.OK(read.Wait())
		w.Ran("write", 1)
	}, mcptest.Every...)
}

func TestIDMintedInAnAnswerMeansALostSession(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { r.SetHeader("Mcp-Session-Id", "minted"); r.Finish() }))
		w.OK(h.Tool("write"))
		w.OK(h.Tool("read"))
		w.Seen("write", 1)
		w.Ran("initialize", 2)
	})
}

func TestIDOnAnErrorIsNeverAdopted(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		tainted := func(status int, id string) step {
			return rpcError(status, id, -32600, "no", "Mcp-Session-Id", "tainted")
		}
		w.Server.Next("server/discover", tainted(400, `"server-error"`))
		w.Server.Next("initialize", tainted(503, "null"))
		w.Server.Next("read", tainted(200, "$ID"), tainted(404, "null"))
		h := w.Connect()
		h.Tool("read")
		w.OK(h.Tool("read"))
		h.Close()
		for _, r := range w.Server.Seen("*") {
			w.Lacks(r.Session, "tainted")
		}
	})
}

func TestServerThatActsLateOnInitialized(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Start()
		h.Handshake()
		time.AfterFunc(300*time.Millisecond, w.Server.Always("tools/list", func(r *request) {
			r.Fail(0, `method "tools/list" is invalid during session initialization`)
		}))
		w.OK(h.Call("tools/list", "{}"))
		w.Ran("initialize", 1)
	})
}

func TestStatelessServerSurvivesRestartsWithoutNotice(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stateless, w.Server.JSON = true, true
		h := w.Connect()
		w.OK(h.Tool("write"))
		outage(w, 5*time.Second)
		w.Equal("the answer", w.OK(h.Tool("destroy")).Text(), "ran destroy {}")
		h.Close()
		w.Seen("DELETE", 0)
	})
}

func TestDeployBetweenStatelessAndStateful(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stateless = true
		h := w.Connect()
		w.Server.Deploy(func(s *settings) { s.Stateless = false })
		w.Settle()
		w.OK(h.Tool("write"))
		w.Ran("write", 1)
	})
}

func TestCookiesGoBack(t *testing.T) {
	mcptest.Cases(t, map[string]string{"by default": "replica=7", "unless turned off": ""}, func(w *world, want string) {
		w.Config.NoCookies = want == ""
		w.Server.Next("*", func(r *request) { r.SetHeader("Set-Cookie", "replica=7; Path=/"); mcptest.Serve(r) })
		w.OK(w.Connect().Tool("write"))
		for _, r := range w.Server.Seen("*")[1:] {
			w.Equal(r.Name(), r.Header("Cookie"), want)
		}
	}, mcptest.Every...)
}

func TestBadArgumentsAtTheStartOfASessionAreAnAnswer(t *testing.T) {
	mcptest.Cases(t, map[string]string{"a read": "read", "a write": "write"}, func(w *world, tool string) {
		w.Server.Always(tool, mcptest.Running(func(r *request) { r.Fail(-32602, "Invalid request parameters") }))
		h := w.Start()
		h.Handshake()
		answer := h.Tool(tool)
		w.Equal("the code", answer.Code(), -32602)
		w.Between("the wait", answer.Took, 0, time.Second)
		w.Ran("initialize", 1)
		w.Equal("a write ran twice", len(w.Server.Ran("write")) > 1, false)
	}, mcptest.WithSessions...)
}

func TestServerThatMintsAnIDForEveryAnswerIsNotShakenHandsWithForEver(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stateless = true
		w.Server.Always("*", func(r *request) { r.SetHeader("Mcp-Session-Id", "for-"+string(r.ID)); mcptest.Serve(r) })
		h := w.Connect()
		for range 20 {
			w.OK(h.Tool("read"))
		}
		w.Sleep(10 * time.Minute)
		w.Equal("few handshakes", len(w.Server.Seen("initialize")) < 10, true)
	})
}

func TestSubscriptionMadeDuringAnOutageReachesTheServer(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		outage(w, 20*time.Second)
		w.OK(h.Call("resources/subscribe", `{"uri":"file:///a"}`))
		w.Sleep(time.Minute)
		w.Equal("the session", w.Server.Last("resources/subscribe").Session, w.Server.Last("notifications/initialized").Session)
	})
}

func TestSubscriptionGrantedByADyingSessionReachesTheNext(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("resources/subscribe", mcptest.Slow(5*time.Second))
		call := h.Send("resources/subscribe", `{"uri":"file:///a"}`)
		w.Settle()
		w.Server.Expire()
		w.OK(h.Tool("read"))
		w.OK(call.Wait())
		w.Settle()
		w.Equal("the session", w.Server.Last("resources/subscribe").Session, w.Server.Last("read").Session)
	})
}

func TestSubscriptionThatCannotBeRestoredHoldsNoCall(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"it fails": mcptest.Running(func(r *request) { r.Fail(-32002, "Resource not found") }),
		"it hangs": mcptest.Slow(time.Hour),
		"it kills": mcptest.Running(mcptest.Status(500, "")),
	}, func(w *world, restore step) {
		h := w.Connect()
		w.OK(h.Call("resources/subscribe", `{"uri":"file:///a"}`))
		w.Server.Always("resources/subscribe", restore)
		w.Server.Expire()
		w.Between("the wait", w.OK(h.Tool("write")).Took, 0, 3*time.Second)
	}, mcptest.WithSessions...)
}

func TestServerThatFailsOnAStaleIDGetsAHandshakeInTheEnd(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"500": mcptest.Status(500, "TypeError: transport is undefined"), "an empty 200": mcptest.Status(200, ""),
		"502": mcptest.Status(502, "Bad Gateway"), "503": mcptest.Status(503, "the replica of this session is gone"),
		"a reset": mcptest.Drop,
	}, func(w *world, stale step) {
		w.Server.Stale = stale
		h := w.Connect()
		w.Server.Restart()
		w.Server.Next("read", mcptest.Drop)
		w.OK(h.Tool("read"))
		w.OK(h.Tool("write"))
	}, mcptest.Plain)
}

func TestSessionThatIsMetWithSilenceIsReplacedInTheEnd(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Stale, w.Server.NoStream = (*request).Hang, true
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(*request) { w.Server.Restart() }))
		w.Unknown(h.Tool("write"))
		w.Between("the wait", w.OK(h.Tool("read")).Took, 0, 20*time.Second)
	})
}

func TestComparisonThatFailsIsMadeAgain(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverSSE}, func(w *world) {
		h := w.Connect()
		time.AfterFunc(2*time.Second, w.Server.Always("tools/list", mcptest.Running(func(r *request) { r.Fail(-32603, "warming up") })))
		w.Server.Deploy(func(s *settings) { s.Tools = s.Tools[:1] })
		w.Sleep(time.Hour)
		w.Equal("the host was told", len(h.Heard(toolsChanged)) > 0, true)
	})
}

func TestListThatKillsItsSessionIsSeldomFetched(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverSSE}, func(w *world) {
		h := w.Connect()
		w.OK(h.Call("prompts/list", "{}"))
		stop := w.Server.Always("prompts/list", mcptest.Running(func(r *request) {
			if w.Pairing.Server != mcptest.OldSSE {
				w.Server.Expire()
			}
			r.Cut()
		}))
		defer stop()
		w.Server.Restart()
		w.Sleep(time.Minute)
		before := len(w.Server.Seen("initialize"))
		w.Sleep(time.Minute)
		if n := len(w.Server.Seen("initialize")) - before; n > 40 {
			w.Errorf("%d sessions in the second minute, with an idle host", n)
		}
	})
}

func TestListThatAlwaysFailsDelaysNoOther(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverSSE}, func(w *world) {
		h := w.Connect()
		w.OK(h.Call("prompts/list", "{}"))
		w.Server.Always("prompts/list", mcptest.Running(func(r *request) { r.Fail(-32601, "Method not found") }))
		w.Server.Restart()
		w.Sleep(time.Hour)
		for n, i := len(w.Server.Seen("prompts/list")), 0; i < 400 && n == len(w.Server.Seen("prompts/list")); i++ {
			w.Sleep(time.Second)
		}
		w.Server.Deploy(func(s *settings) { s.Tools = s.Tools[:1] })
		began := time.Now()
		for len(h.Heard(toolsChanged)) == 0 && time.Since(began) < time.Hour {
			w.Sleep(time.Second)
		}
		w.Between("until the host was told", time.Since(began), 0, 45*time.Second)
	})
}
