package reconnect_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/hostless"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const allTools = "read write destroy upsert"

// remember runs one bridge to its end, for the sake of what it leaves on disk.
func remember(w *world) {
	w.Helper()
	w.Config.StateDir = w.TempDir()
	w.Connect().Close()
}

func TestStartFromMemoryWhileTheServerIsDown(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		remember(w)
		outage(w, 10*time.Minute)
		h := w.Start()
		hello := h.Handshake()
		w.Between("initialize", hello.Took, 0, 100*time.Millisecond)
		w.Equal("the server", hello.GetText("result", "serverInfo", "name"), "scripted")
		list := h.Call("tools/list", "{}")
		w.About("the list", list.Took, 0)
		w.Equal("the tools", list.Names(), allTools)
		w.OK(h.Call("logging/setLevel", `{"level":"debug"}`))
		w.NotRun(h.Tool("write"))

		w.Sleep(10 * time.Minute)
		w.Equal("notices of change", len(h.Heard(toolsChanged)), 0)
		w.OK(h.Tool("write"))
		if w.Pairing != mcptest.Translated {
			w.Ran("logging/setLevel", 1)
		}
	})
}

func TestHostLearnsThatItsRememberedListIsStale(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		remember(w)
		w.Server.Set(func(s *settings) { s.Tools = s.Tools[:2] })
		outage(w, 5*time.Minute)
		h := w.Connect()
		w.Sleep(5*time.Minute + 15*time.Second)
		w.Equal("told of a change", len(h.Heard(toolsChanged)) > 0, true)
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), "read write")
	})
}

func TestModernHostStartsFromMemoryByFallingBack(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		remember(w)
		outage(w, 20*time.Second)
		h := w.Start()
		w.Equal("the probe's code", h.Greet().Wait().Code(), -32601)
		h.Modern = false
		h.Handshake()
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), allTools)
		w.OK(h.Tool("write"))
	})
}

func TestLiveAnswerComesBeforeMemory(t *testing.T) {
	type slowness struct {
		delay, took time.Duration
		tools       string
	}
	mcptest.Cases(t, map[string]slowness{
		"a slow list":     {7 * time.Second, 7 * time.Second, "read"},
		"a list too slow": {20 * time.Second, 8 * time.Second, allTools},
	}, func(w *world, s slowness) {
		remember(w)
		w.Server.Set(func(s *settings) { s.Tools, s.Capabilities = s.Tools[:1], `{"tools":{}}` })
		w.Server.Next("*", func(r *request) { r.Sleep(1900 * time.Millisecond); mcptest.Serve(r) })
		w.Server.Always("tools/list", func(r *request) { time.Sleep(s.delay); mcptest.Serve(r) })
		h := w.Start()
		w.Equal("the capabilities", h.Handshake().Get("result", "capabilities"), `{"tools":{}}`)
		list := h.Call("tools/list", "{}")
		w.About("the list", list.Took, s.took)
		w.Equal("the tools", list.Names(), s.tools)
		w.Sleep(time.Minute)
		w.Equal("told of a change", len(h.Heard(toolsChanged)) > 0, s.tools == allTools)
	}, mcptest.LegacyHosts...)
}

func TestColdServerIsAnsweredFromMemory(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		remember(w)
		warm := time.Now().Add(30 * time.Second)
		w.Server.Always("*", func(r *request) { time.Sleep(time.Until(warm)); mcptest.Serve(r) })
		h := w.Start()
		w.About("initialize", h.Handshake().Took, 2*time.Second)
		w.About("the list", w.OK(h.Call("tools/list", "{}")).Took, 8*time.Second)
		w.OK(h.Tool("write"))
	})
}

func TestMemoryHoldsAllPages(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.PageSize, w.Config.StateDir = 3, w.TempDir()
		h := w.Connect()
		w.OK(h.Call("tools/list", `{"cursor":"3"}`))
		h.Close()
		w.Server.Stop()
		list := w.Connect().Call("tools/list", "{}")
		w.Equal("the tools", list.Names(), allTools)
		w.Equal("the cursor", list.Get("result", "nextCursor"), "")
	})
}

func TestMemoryHoldsTheListThatAnyCopySawLast(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h, tools := w.Connect(), w.Server.Tools
		w.Server.Set(func(s *mcptest.Settings) { s.Tools = tools[:1] })
		w.Connect().Close()
		w.Server.Set(func(s *mcptest.Settings) { s.Tools = tools })
		w.OK(h.Call("tools/list", "{}"))
		h.Close()
		w.Server.Stop()
		w.Equal("the tools", w.Connect().Call("tools/list", "{}").Names(), allTools)
	})
}

func TestMemoryServesOnlyItsOwnKindOfStart(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world){
		"another identity":   func(w *world) { w.Config.Identity = "somebody else" },
		"another revision":   func(w *world) { w.Revision = "2025-03-26" },
		"other capabilities": func(w *world) { w.Capabilities = `{"sampling":{}}` },
		"another server":     func(w *world) { w.Config.URL = w.Config.URL.JoinPath("other") },
		"after a logout":     func(w *world) { rig.Check(w, w.Config.Forget()) },
		"torn files": func(w *world) {
			rig.Check(w, filepath.WalkDir(w.Config.StateDir, func(path string, entry os.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				return os.Truncate(path, 9)
			}))
		},
	}, func(w *world, change func(*world)) {
		remember(w)
		change(w)
		w.Server.Stop()
		w.About("initialize", w.Fails(w.Start().Greet().Wait(), "connection refused").Took, 15*time.Second)
	}, mcptest.Plain)
}

func TestLoginFillsTheMemoryOfAnyHost(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		w.Config.StateDir, w.Server.PageSize = w.TempDir(), 1
		w.RequireToken().SignIn = 5 * time.Minute
		w.Server.RotateToken()
		summary, err := hostless.Prefetch(w.Context(), w.Config)
		rig.Check(w, err)
		w.Equal("the server", summary.Name, "scripted")
		w.Equal("the tools", summary.Tools, 4)

		w.Server.Stop()
		w.Revision, w.Capabilities = "2025-03-26", `{"roots":{}}`
		h := w.Start()
		w.Equal("the revision", h.Handshake().GetText("result", "protocolVersion"), "2025-03-26")
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), allTools)
	})
}

func TestMemoryNeverDecidesAReplay(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		remember(w)
		w.Server.Set(func(s *settings) { s.Tools = []string{mcptest.Tool("read")} })
		outage(w, 10*time.Second)
		w.Server.Next("read", mcptest.Lose)
		w.Unknown(w.Connect().Tool("read"))
		w.Seen("read", 1)
	})
}

func TestStartWhileAPersonSignsIn(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		w.RequireToken().SignIn = 3 * time.Minute
		w.Server.RotateToken()
		h := w.Start()
		hello := h.Handshake()
		w.About("initialize", hello.Took, 8*time.Second)
		w.Equal("listChanged", hello.Get("result", "capabilities", "tools", "listChanged"), "true")
		list := h.Call("tools/list", "{}")
		w.About("the list", list.Took, 15*time.Second)
		w.Equal("the tools", list.Get("result", "tools"), "[]")

		w.Sleep(3 * time.Minute)
		w.Equal("told of a change", len(h.Heard(toolsChanged)) > 0, true)
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), allTools)
	})
}

func TestListIsHeldForASignInThatEndsInTime(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		w.RequireToken().SignIn = 20 * time.Second
		w.Server.RotateToken()
		h := w.Start()
		h.Handshake()
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), allTools)
	})
}

func TestMemoryServesAtOnceWhileAPersonSignsIn(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		source := w.RequireToken()
		source.SignIn = 30 * time.Second
		remember(w)
		w.Server.RotateToken()
		h := w.Start()
		w.About("initialize", h.Handshake().Took, 2*time.Second)
		w.About("the list", w.OK(h.Call("tools/list", "{}")).Took, 0)
		w.OK(h.Tool("write"))
	})
}

func TestServerThatComesUpInTimeNeedsNoMemory(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		outage(w, 12*time.Second)
		w.Between("initialize", w.Start().Handshake().Took, 12*time.Second, 14*time.Second)
	})
}

func TestStartFailsAfter15SecondsWithTheCause(t *testing.T) {
	type absence struct {
		begin func(*world) (end func())
		words string
	}
	dialing := func(err error) func(*world) func() {
		return func(w *world) func() { w.Server.Network.FailDials(err); return w.Server.Start }
	}
	answering := func(s step) func(*world) func() {
		return func(w *world) func() { return w.Server.Always("*", s) }
	}
	mcptest.Cases(t, map[string]absence{
		"no such name": {dialing(&net.DNSError{Err: "no such host", Name: "mcp.test", IsNotFound: true}), "no such host"},
		"no route":     {dialing(os.ErrDeadlineExceeded), "timeout"},
		"503":          {answering(mcptest.Status(503, "starting")), "503"},
	}, func(w *world, a absence) {
		end := a.begin(w)
		h := w.Start()
		w.About("initialize", w.Fails(h.Greet().Wait(), mcptest.Origin, a.words).Took, 15*time.Second)
		end()
		w.Sleep(time.Minute)
		h.Handshake()
	}, mcptest.Plain)
}

// A server that takes connections may be starting cold, and a host never retries a start that failed.
func TestSilentServerIsAwaitedAsLongAsHostsBear(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Always("*", (*request).Hang)
		w.Between("initialize", w.Fails(w.Start().Greet().Wait(), mcptest.Origin, "answer").Took, 15*time.Second, 55*time.Second)
	})
}

func TestHandshakeThatFailsForAMomentIsTriedAgain(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		time.AfterFunc(5*time.Second, w.Server.Always("initialize", mcptest.Running(mcptest.Status(503, ""))))
		w.Between("initialize", w.Start().Handshake().Took, 5*time.Second, 7*time.Second)
	})
}

func TestMistakeThatWaitingCannotFixFailsAtOnce(t *testing.T) {
	type mistake struct {
		answer step
		dial   error
		words  []string
	}
	mcptest.Cases(t, map[string]mistake{
		"a wrong path":   {answer: mcptest.Status(404, "Cannot POST"), words: []string{"404", "path", "/mcp"}},
		"a web page":     {answer: mcptest.Status(200, "<!doctype html><title>Sign in</title>"), words: []string{"HTML", "URL"}},
		"a proxy's 407":  {answer: mcptest.Status(407, ""), words: []string{"407", "proxy"}},
		"a moved server": {answer: mcptest.Status(301, "", "Location", "https://new.test/mcp"), words: []string{"301", "https://new.test/mcp"}},
		"a certificate":  {dial: &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}, words: []string{"certificate", "--ca-file"}},
	}, func(w *world, m mistake) {
		w.Server.Always("*", m.answer)
		w.Server.Network.FailDials(m.dial)
		w.About("initialize", w.Fails(w.Start().Greet().Wait(), m.words...).Took, 0)
	}, mcptest.Plain)
}

func TestServersObjectionToTheHostIsDelivered(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.Server.Always("initialize", mcptest.Running(func(r *request) { r.Fail(-32602, "Unsupported protocol version") }))
		answer := w.Start().Greet().Wait()
		w.Equal("the code", answer.Code(), -32602)
		w.About("initialize", answer.Took, 0)
	})
}

func TestStateFolderThatCannotBeWrittenStopsNothing(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Config.StateDir = filepath.Join(w.TempDir(), "a file")
		rig.Check(w, os.WriteFile(w.Config.StateDir, nil, 0o600))
		w.OK(w.Connect().Tool("write"))
	})
}

func TestMemoryServesHoweverShortRetryForIs(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		remember(w)
		w.Config.RetryFor = time.Millisecond
		outage(w, time.Minute)
		h := w.Connect()
		w.Equal("the tools", h.Call("tools/list", "{}").Names(), allTools)
		w.Sleep(time.Minute)
		w.OK(h.Tool("write"))
	})
}

func TestModernHostGetsARememberedListThatItWillNotKeep(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		remember(w)
		w.Server.Stop()
		list := w.Start().Call("tools/list", "{}")
		w.Equal("the tools", list.Names(), allTools)
		w.Equal("resultType", list.GetText("result", "resultType"), "complete")
		w.Equal("ttlMs", list.Get("result", "ttlMs"), "0")
	})
}

func TestMemoryDoesNotHideAMistake(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		remember(w)
		w.Server.Network.FailDials(&tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}})
		w.About("initialize", w.Fails(w.Start().Greet().Wait(), "certificate").Took, 0)
	})
}

func TestLoginSaysWhyItFailed(t *testing.T) {
	mcptest.Cases(t, map[string]string{"the handshake": "*", "the list": "tools/list"}, func(w *world, failing string) {
		w.Server.Always(failing, mcptest.Status(403, "not on this plan"))
		_, err := hostless.Prefetch(w.Context(), w.Config)
		w.Mentions(fmt.Sprint(err), "403", "not on this plan")
	}, mcptest.Plain)
}
