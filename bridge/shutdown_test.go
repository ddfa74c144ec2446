package bridge_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/bridge"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

func TestClosedStdinLetsCallsFinishAndEndsTheSession(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Slow(4*time.Second))
		call := h.Begin("write")
		w.About("the shutdown", h.Close(), 4*time.Second)
		w.OK(call.Wait())
		w.Equal("the error", h.Err, nil)
		if w.Pairing.Server == mcptest.Streamable {
			w.Ran("DELETE", 1)
			w.Equal("the last request", w.Server.Last("*").Name(), "DELETE")
		} else {
			w.Seen("DELETE", 0)
		}
	})
}

func TestScriptThatPipesEverythingAtOnceGetsItsAnswers(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		h := w.Start()
		hello := h.Greet()
		h.Notify("notifications/initialized", "{}")
		call := h.Begin("write")
		w.About("the shutdown", h.Close(), 0)
		w.OK(hello.Wait())
		w.OK(call.Wait())
	})
}

type ending struct {
	cause       func(*mcptest.Host)
	least, most time.Duration
}

var endings = map[string]ending{
	"stdin closes": {func(h *mcptest.Host) { h.Stdin.Close() }, 5 * time.Second, 6500 * time.Millisecond},
	"a signal":     {func(h *mcptest.Host) { h.Signal() }, 0, 1100 * time.Millisecond},
	"stdin closes, then a signal": {
		func(h *mcptest.Host) { h.Stdin.Close(); time.AfterFunc(2*time.Second, h.Signal) }, 2 * time.Second, 3100 * time.Millisecond,
	},
}

func TestUnfinishedCallsAreAnswered(t *testing.T) {
	mcptest.Cases(t, endings, func(w *world, e ending) {
		h := w.Connect()
		w.Server.Gate(mcptest.Status(429, "", "Retry-After", "30"))
		refused := h.Begin("upsert")
		w.Settle()
		w.Server.Always("tools/call", working)
		w.Server.Always("DELETE", (*request).Hang)
		read, write := h.Begin("read"), h.Begin("write")
		w.Settle()
		e.cause(h)
		w.Between("the shutdown", h.Wait(), e.least, e.most)
		w.Fails(read.Wait(), "shut down")
		w.Mentions(w.Unknown(write.Wait()).Text(), "shut down")
		w.NotRun(refused.Wait())
		w.Equal("the error", h.Err, nil)
	}, mcptest.Every...)
}

func TestShutdownWhileTheServerIsAway(t *testing.T) {
	mcptest.Cases(t, endings, func(w *world, e ending) {
		w.Server.Always("*", (*request).Hang)
		h := w.Start()
		hello, write := h.Greet(), h.Begin("write")
		h.Notify("vendor/news", "{}")
		e.cause(h)
		w.Between("the shutdown", h.Wait(), e.least, e.most)
		w.Fails(hello.Wait())
		w.NotRun(write.Wait())
	}, mcptest.Plain)
}

func TestClosedStdoutEndsTheBridge(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", working)
		h.Begin("write").Abandon()
		h.Stdout.Close()
		h.Begin("read").Abandon()
		w.Between("the shutdown", h.Wait(), 0, 1100*time.Millisecond)
	})
}

func TestHostThatDoesNotReadCannotHoldUpTheEnd(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		defer h.Pause()()
		w.OK(h.Tool("read"))
		h.Begin("read").Abandon()
		w.Settle()
		h.Signal()
		w.Between("the shutdown", h.Wait(), 0, 1100*time.Millisecond)
	})
}

func TestLastWordsOfTheHostReachTheServer(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", working)
		call := h.Begin("write")
		w.Settle()
		call.Cancel()
		h.Notify("vendor/goodbye", "{}")
		w.About("the shutdown", h.Close(), 0)
		w.Ran(cancelled, 1)
		w.Ran("vendor/goodbye", 1)
	})
}

func TestOpenQuestionFailsWhenTheHostLeaves(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Send(mcptest.Question("1", elicit, "{}"))
			r.Sleep(time.Second)
			r.Finish()
		}))
		call := h.Begin("write")
		h.Only(elicit)
		h.Close()
		w.OK(call.Wait())
		w.Equal("the server got an error", w.Server.Last("response").Failed(), true)
	})
}

func TestBridgeThatIsNeverAskedNeverConnects(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Start()
		w.Sleep(time.Minute)
		w.Equal("the shutdown", h.Close(), time.Duration(0))
		w.Equal("dials", len(w.Server.Network.Dials()), 0)
	})
}

func TestRunReturnsTheErrorOfItsInput(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		broken := errors.New("broken")
		h.Stdin.CloseWithError(broken)
		h.Wait()
		w.Equal("it is that error", errors.Is(h.Err, broken), true)
		w.Ran("DELETE", 1)
	})
}

func TestRunNeedsAURL(t *testing.T) {
	if err := bridge.Run(t.Context(), strings.NewReader(""), io.Discard, reconnect.Config{}); err == nil || !strings.Contains(err.Error(), "URL") {
		t.Errorf("got %v, want an error that names the URL", err)
	}
}

func TestNothingIsTakenOrWrittenAfterRunHasReturned(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		in, stdin := io.Pipe()
		defer stdin.Close()
		ended, end := context.WithCancel(w.Context())
		end()
		var out strings.Builder
		rig.Check(w, bridge.Run(ended, in, &out, w.Config))
		var taken atomic.Int64
		go func() {
			for _, err := io.WriteString(stdin, "junk\n"); err == nil && taken.Add(1) < 5; _, err = io.WriteString(stdin, "junk\n") {
				time.Sleep(time.Millisecond)
			}
		}()
		w.Settle()
		w.Equal("lines taken beyond the read that was blocked", taken.Load() > 1, false)
		w.Equal("written", out.String(), "")
	})
}

func TestServerHearsOfCallsThatTheHostLeavesBehind(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", working)
		h.Begin("write")
		h.Close()
		w.Equal("the id", w.Server.Last(cancelled).Get("params", "requestId"), string(w.Server.Last("write").ID))
	})
}

func TestWriteThatEndsAfterItsHostDiedIsGuarded(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"at once": 300 * time.Millisecond, "within the grace": 3 * time.Second, "after it": 30 * time.Second}, func(w *world, rest time.Duration) {
		w.Config.StateDir = w.TempDir()
		h := w.Connect()
		w.Server.Next("write", mcptest.Slow(time.Second+rest))
		h.Begin("write", order).Abandon()
		w.Sleep(time.Second)
		h.Stdout.Close() // the host crashes
		h.Close()
		w.Sleep(20 * time.Second)
		w.Connect().Tool("write", order)
		w.Ran("write", 1)
	}, mcptest.Plain, mcptest.AllModern)
}

func TestRepeatDuringTheOldCopysShutdownIsGuarded(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h := w.Connect()
		w.Server.Next("write", working)
		h.Begin("write", order).Abandon()
		w.Sleep(time.Minute)
		h.Stdin.Close()
		w.Sleep(2 * time.Second)
		w.Connect().Tool("write", order)
		w.Ran("write", 1)
	})
}

func TestWriteThatIsAnsweredAfterStdinHasClosedIsNotGuarded(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h := w.Connect()
		w.Server.Next("write", mcptest.Slow(2*time.Second))
		call := h.Begin("write", order)
		w.Sleep(time.Second)
		h.Close()
		w.OK(call.Wait())
		w.OK(w.Connect().Tool("write", order))
	})
}

func TestShutdownKeepsTheGuardOfAnEqualCall(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h := w.Connect()
		w.Server.Next("write", mcptest.Slow(3*time.Second))
		slow := h.Begin("write", order)
		w.Settle()
		loseWrite(w, h) // an equal call, whose outcome is unknown
		h.Close()
		w.OK(slow.Wait())
		w.Connect().Tool("write", order)
		w.Ran("write", 2)
	})
}

func TestShutdownKeepsAnotherCopysGuard(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		a, b := w.Connect(), w.Connect()
		w.Server.Next("write", mcptest.Slow(4*time.Second))
		slow := a.Begin("write", order)
		w.Settle()
		loseWrite(w, b)
		a.Close()
		w.OK(slow.Wait())
		w.Settle()
		b.Tool("write", order)
		w.Ran("write", 2)
	})
}
