package reconnect_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

var modernToLegacy = []mcptest.Pairing{{Server: mcptest.Streamable, ModernHost: true}, {Server: mcptest.OldSSE, ModernHost: true}}

// legacyAnswersToDiscover are what servers of the earlier era make of a request that they do not know.
var legacyAnswersToDiscover = map[string]step{
	"400":                      rpcError(400, "null", -32000, "Bad Request: Server not initialized"),
	"400 with a session id":    rpcError(400, `"server-error"`, -32600, "Bad Request: Missing session ID", "Mcp-Session-Id", "stray"),
	"401":                      mcptest.Status(401, "Unauthorized: Session ID is required"),
	"404":                      mcptest.Status(404, "Session not found"),
	"422":                      mcptest.Status(422, "Unexpected message, expect initialize request"),
	"500":                      mcptest.Status(500, "Internal Server Error"),
	"an empty 200":             mcptest.Status(200, ""),
	"202":                      mcptest.Status(202, ""),
	"an empty stream":          mcptest.Stream(""),
	"-32601":                   rpcError(200, "$ID", -32601, "Method not found"),
	"a result without it":      mcptest.Status(200, mcptest.Result("$ID", `{"supportedVersions":["2025-11-25"],"capabilities":{}}`)),
	"an empty result":          mcptest.Status(200, mcptest.Result("$ID", "{}")),
	"-32022 without it":        mcptest.Status(400, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32022,"message":"no","data":{"supported":["2025-11-25"]}}}`),
	"a connection that breaks": mcptest.Drop,
	"silence":                  (*request).Hang,
}

func TestLegacyServerIsRecognized(t *testing.T) {
	mcptest.Cases(t, legacyAnswersToDiscover, func(w *world, answer step) {
		w.Server.Always("server/discover", answer)
		h := w.Start()
		w.Between("the start", h.Handshake().Took, 0, 3*time.Second)
		w.OK(h.Tool("write"))
		w.Equal("the first request", w.Server.Seen("*")[0].Method, "server/discover")
		w.Equal("the session of initialize", w.Server.Seen("initialize")[0].Session, "")
	}, mcptest.Plain, mcptest.OverSSE)
}

func TestModernHostIsToldToFallBack(t *testing.T) {
	mcptest.Cases(t, legacyAnswersToDiscover, func(w *world, answer step) {
		w.Server.Always("server/discover", answer)
		h := w.Start()
		probe := h.Greet().Wait()
		w.Equal("the code", probe.Code(), -32601)
		w.Between("the probe", probe.Took, 0, 3*time.Second)
		h.Modern = false
		h.Handshake()
		w.OK(h.Tool("write"))
	}, modernToLegacy...)
}

func TestModernRequestToALegacyServerNamesItsRevision(t *testing.T) {
	mcptest.Each(t, modernToLegacy, func(w *world) {
		h := w.Start()
		w.About("the wait", w.Fails(h.Tool("write"), mcptest.LegacyRevision).Took, 0)
		h.Modern = false
		h.Handshake()
		w.OK(h.Tool("write"))
		h.Modern = true
		w.Fails(h.Tool("write"), mcptest.LegacyRevision)
		w.Ran("write", 1)
	})
}

func TestServerOfBothErasIsSpokenToInTheHostsOwn(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{{Server: mcptest.BothEras}, {Server: mcptest.BothEras, ModernHost: true}}, func(w *world) {
		w.Config.StateDir = w.TempDir()
		for range 2 {
			for _, modernHost := range []bool{w.Pairing.ModernHost, !w.Pairing.ModernHost} {
				h := w.Start()
				h.Modern = modernHost
				h.Handshake()
				w.OK(h.Tool("write"))
				w.Equal("the call is modern", w.Server.Last("write").IsModern(), modernHost)
				h.Close()
			}
		}
	})
}

func TestInitializeMayFollowAProbe(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.AllModern, {Server: mcptest.BothEras, ModernHost: true}}, func(w *world) {
		h := w.Start()
		h.Handshake()
		h.Modern = false
		w.Equal("the revision", h.Handshake().GetText("result", "protocolVersion"), mcptest.LegacyRevision)
		w.OK(h.Tool("write"))
		w.Settle()
		w.Server.Notify(toolsChanged, "{}")
		h.Only(toolsChanged)
	})
}

func TestProbeOpensNoBrowserAndSettlesNothing(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world){
		"a 401":     func(w *world) { w.Server.RotateToken() },
		"no server": func(w *world) { outage(w, time.Second) },
	}, func(w *world, obstacle func(*world)) {
		w.Config.StateDir = w.TempDir()
		source := w.RequireToken()
		source.SignIn = 3 * time.Second
		obstacle(w)
		h := w.Start()
		probe := h.Greet().Wait()
		w.Equal("the code", probe.Code(), -32601)
		w.About("the probe", probe.Took, 0)
		w.Equal("a sign-in began", source.SigningIn(), false)

		h.Modern = false
		h.Handshake()
		w.OK(h.Tool("write"))
	}, mcptest.AllModern)
}

func TestFirstContactSignsInIfItMust(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		w.RequireToken().SignIn = 3 * time.Second
		w.Server.RotateToken()
		h := w.Start()
		answer := h.Handshake()
		w.About("the start", answer.Took, 3*time.Second)
		w.Equal("the server", answer.GetText("result", "serverInfo", "name"), "scripted")
	})
}

func TestLaterStartsPayNoExtraRoundTrip(t *testing.T) {
	want := map[mcptest.Pairing]string{
		mcptest.Plain: "initialize notifications/initialized", mcptest.OverHTTP2: "initialize notifications/initialized",
		mcptest.OverSSE: "GET initialize notifications/initialized", mcptest.Translated: "server/discover", mcptest.AllModern: "server/discover",
	}
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Config.StateDir = w.TempDir()
		w.Connect().Close()
		since := mark(w)
		w.Start().Handshake()
		w.Settle()
		requests := since()
		if last := requests[len(requests)-1]; last.Is("GET") || last.Is("subscriptions/listen") {
			requests = requests[:len(requests)-1]
		}
		w.Equal("the start", names(requests), want[w.Pairing])
	})
}

func TestVerdictFromA5xxIsNotRemembered(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		w.Server.Next("server/discover", mcptest.Status(503, ""))
		for range 3 {
			w.Connect().Close()
		}
		w.Seen("server/discover", 2)
	})
}

func TestModernServerThatFailsDiscoverOnceIsStillFound(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"503": mcptest.Status(503, ""), "a reset": mcptest.Drop, "a cold start": func(r *request) { r.Sleep(5 * time.Second) },
	}, func(w *world, failure step) {
		w.Server.Next("server/discover", failure)
		w.OK(w.Connect().Tool("write"))
	}, mcptest.Translated)
}

func TestSlowModernServerIsFound(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Server.Always("*", func(r *request) {
			if r.Sleep(4 * time.Second) {
				mcptest.Serve(r)
			}
		})
		w.Between("the start", w.Start().Handshake().Took, 0, 15*time.Second)
	})
}

func TestLegacyOnlyNeverTriesTheModernEra(t *testing.T) {
	mcptest.Run(t, mcptest.Pairing{Server: mcptest.BothEras, ModernHost: true}, func(w *world) {
		w.Config.LegacyOnly = true
		h := w.Start()
		w.Equal("the probe's code", h.Greet().Wait().Code(), -32601)
		h.Modern = false
		h.Handshake()
		w.OK(h.Tool("write"))
		for _, r := range w.Server.Seen("*") {
			w.Equal(r.Name()+" is modern", r.IsModern(), false)
		}
	})
}

func TestDeployMayChangeTheEraOrTheTransport(t *testing.T) {
	dialects := map[string]mcptest.Dialect{"to streamable": mcptest.Streamable, "to http+sse": mcptest.OldSSE, "to modern": mcptest.Modern}
	deploys := map[string]func(*world, mcptest.Dialect){
		"with a restart": func(w *world, to mcptest.Dialect) { w.Server.Deploy(func(s *settings) { s.Dialect = to }); w.Settle() },
		"behind a proxy": func(w *world, to mcptest.Dialect) {
			w.Server.Set(func(s *settings) { s.Dialect = to })
			w.Server.Expire()
		},
	}
	for how, deploy := range deploys {
		t.Run(how, func(t *testing.T) {
			mcptest.Cases(t, dialects, func(w *world, to mcptest.Dialect) {
				h := w.Connect()
				w.OK(h.Call("resources/subscribe", `{"uri":"file:///kept"}`))
				deploy(w, to)
				for _, call := range beginWrites(h, 3) {
					w.Between("the wait", w.OK(call.Wait()).Took, 0, time.Second)
				}
				w.Ran("write", 3)
				w.Settle()
				subscription := "resources/subscribe"
				if to == mcptest.Modern {
					subscription = "subscriptions/listen"
				}
				w.Mentions(string(w.Server.Last(subscription).Params), "file:///kept")
				w.Server.Notify(toolsChanged, "{}")
				h.Only(toolsChanged)
			}, mcptest.LegacyHosts...)
		})
	}
	t.Run("between two starts", func(t *testing.T) {
		mcptest.Cases(t, dialects, func(w *world, to mcptest.Dialect) {
			w.Config.StateDir = w.TempDir()
			w.Connect().Close()
			w.Server.Deploy(func(s *settings) { s.Dialect = to })
			w.About("the call", w.OK(w.Connect().Tool("write")).Took, 0)
		}, mcptest.LegacyHosts...)
	})
}

func TestModernHostOutlivesARollback(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		h := w.Connect()
		w.Server.Set(func(s *settings) { s.Dialect = mcptest.Streamable })
		w.NotRun(w.Fails(h.Tool("write"), mcptest.LegacyRevision))
		w.Server.Set(func(s *settings) { s.Dialect = mcptest.Modern })
		w.OK(h.Tool("write"))
		w.Ran("write", 1)
	})
}

func TestModernHostChoosesAmongRevisionsItself(t *testing.T) {
	mcptest.Cases(t, map[string]string{"a probe": "server/discover", "a call": "tools/list"}, func(w *world, method string) {
		h := w.Start()
		h.Modern = false
		answer := h.Call(method, `{"_meta":{"`+mcptest.Meta+`protocolVersion":"2099-01-01","`+mcptest.Meta+`clientCapabilities":{}}}`)
		w.Equal("the code", answer.Code(), -32022)
		w.Equal("supported", answer.Get("error", "data", "supported"), `["2026-07-28"]`)
		h.Modern = true
		w.OK(h.Tool("write"))
	}, mcptest.AllModern)
}

func TestRollbackIsFollowedHoweverTheLegacyServerPutsIt(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"400 with the request's id": rpcError(400, "$ID", -32000, "Bad Request: No valid session ID provided"),
		"400 with a made-up id":     rpcError(400, `"server-error"`, -32600, "Bad Request: Missing session ID"),
		"400 and text":              mcptest.Status(400, "Bad Request: Unsupported protocol version"),
		"401":                       mcptest.Status(401, "Unauthorized: Session ID is required"),
		"404":                       rpcError(404, "null", -32001, "Session not found"),
		"405":                       mcptest.Status(405, ""),
		"422":                       mcptest.Status(422, "Unexpected message, expect initialize request"),
		"500":                       mcptest.Status(500, ""),
		"in band":                   rpcError(200, "$ID", 0, "method is invalid during session initialization"),
	}, func(w *world, rejection step) {
		w.Server.Capabilities = `{"tools":{}}` // so that no stream finds out first
		h := w.Connect()
		w.Server.Set(func(s *settings) { s.Dialect = mcptest.Streamable })
		w.Server.Always("*", func(r *request) {
			if r.IsModern() {
				rejection(r)
			} else {
				mcptest.Serve(r)
			}
		})
		w.OK(h.Tool("read"))
		w.OK(h.Tool("write"))
	}, mcptest.Translated)
}

func TestToolThatBlamesARevisionRunsOnce(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(mcptest.Status(400, "the printer says: unsupported protocol version")))
		w.Mentions(h.Tool("write").Text(), "the printer")
		w.Ran("write", 1)
	})
}

func TestRollingDeployBetweenErasIsOutlasted(t *testing.T) {
	mcptest.Cases(t, map[string]int{"by turns": 1, "two by two": 2, "four by four": 4}, func(w *world, run int) {
		h := w.Connect()
		var served atomic.Int64
		replicas := [...]mcptest.Dialect{mcptest.Streamable, mcptest.Modern}
		done := w.Server.Always("*", func(r *request) {
			next := replicas[int(served.Add(1))/run%2]
			w.Server.Set(func(s *settings) { s.Dialect = next })
			mcptest.Serve(r)
		})
		for n := range 10 {
			before := len(w.Server.Ran("write"))
			want := 1
			if h.Tool("write", fmt.Sprint(`"n":`, n)).Failed() {
				want = 0
			}
			w.Equal("executions", len(w.Server.Ran("write"))-before, want)
		}
		done()
		w.Server.Deploy(func(s *settings) { s.Dialect = mcptest.Modern })
		w.OK(h.Tool("read"))
	}, mcptest.Plain, mcptest.Translated)
}

func TestHandshakeThatKeepsPointingToTheOtherEraIsWaitedOut(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		time.AfterFunc(30*time.Second, w.Server.Always("server/discover", mcptest.Status(503, "")))
		w.Server.Deploy(func(s *settings) { s.Dialect = mcptest.Modern })
		w.Settle()
		for _, call := range []*mcptest.Call{h.Begin("read"), h.Begin("write")} {
			w.OK(call.Wait())
		}
	})
}

func TestServerOfBothErasIsTranslatedToIfItsHandshakeIsRefused(t *testing.T) {
	mcptest.Run(t, mcptest.Pairing{Server: mcptest.BothEras}, func(w *world) {
		w.Server.Always("initialize", rpcError(400, "$ID", -32602, "only 2025-06-18"))
		w.OK(w.Connect().Tool("write"))
		w.Equal("the call is modern", w.Server.Last("write").IsModern(), true)
	})
}

func TestModernServerThatWantsCredentialsWithoutAChallenge(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.RequireToken()
		token := w.Server.RotateToken()
		w.Server.Set(func(s *settings) { s.Token = "" })
		w.Server.Always("*", func(r *request) {
			if r.IsModern() && r.Header("Authorization") != "Bearer "+token {
				w.Server.Set(func(s *settings) { s.Token = token })
				r.Status(403, "Forbidden")
				return
			}
			mcptest.Serve(r)
		})
		w.OK(w.Connect().Tool("write"))
	})
}
