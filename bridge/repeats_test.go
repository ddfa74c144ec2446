package bridge_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// numbered makes each run of the tool take so long, and say which it was.
func numbered(w *world, tool string, takes time.Duration) {
	w.Server.Always(tool, mcptest.Running(func(r *request) {
		if run := len(w.Server.Ran(tool)); r.Sleep(takes) {
			r.Answer(fmt.Sprintf(`{"content":[{"type":"text","text":"run %d"}]}`, run))
		}
	}))
}

// timeOut calls a tool whose runs take 90 s, from a host that gives up after a minute.
func timeOut(w *world, h *mcptest.Host, tool string) *mcptest.Call {
	numbered(w, tool, 90*time.Second)
	call := h.Begin(tool, order)
	w.Sleep(time.Minute)
	call.TimeOut()
	return call
}

func TestRepeatGetsTheResultOfACallThatTimedOut(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"while it runs": 0, "after its end": 89 * time.Second}, func(w *world, pause time.Duration) {
		w.Capabilities = canElicit
		h := w.Connect()
		for _, tool := range []string{"write", "read"} {
			first := timeOut(w, h, tool)
			first.Cancel() // as opencode does
			w.Sleep(pause)
			w.Equal("the answer", h.Tool(tool, `"count":1`, `"item":"book"`).Text(), "run 1")
			w.Equal("the first was answered", first.IsAnswered(), false)
			w.Equal("the call after that", h.Tool(tool, order).Text(), "run 2")
		}
		w.Seen(cancelled, 0)
	}, mcptest.Every...)
}

func TestRepeatMayTimeOutToo(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		numbered(w, "write", time.Hour)
		for range 59 {
			call := h.Begin("write", order)
			w.Sleep(time.Minute)
			call.TimeOut()
		}
		w.Equal("the answer", h.Tool("write", order).Text(), "run 1")
	})
}

func TestTimeOutThatCrossesTheAnswer(t *testing.T) {
	mcptest.Cases(t, map[string][2]string{"at once": {"1900ms", "run 1"}, "too late": {"2100ms", "run 2"}}, func(w *world, c [2]string) {
		h := w.Connect()
		numbered(w, "write", time.Minute)
		call := h.Begin("write", order)
		w.OK(call.Wait())
		delay, _ := time.ParseDuration(c[0])
		w.Sleep(delay)
		call.TimeOut()
		w.Equal("the repeat", h.Tool("write", order).Text(), c[1])
	}, mcptest.Plain)
}

func TestTimeOutThatCrossesManyAnswersStillArmsTheGuard(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		call := h.Begin("write", order)
		w.OK(call.Wait())
		for range 300 {
			w.OK(h.Tool("read"))
		}
		call.TimeOut()
		w.NotRun(h.Tool("write", order))
		w.Ran("write", 1)
	})
}

func TestCancellationAfterTheAnswerMergesNothing(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		numbered(w, "write", 0)
		call := h.Begin("write", order)
		call.Wait()
		call.CancelFor("AbortError: The operation was aborted.")
		w.Equal("the next call", h.Tool("write", order).Text(), "run 2")
	})
}

func TestCancellationThatCrossesTheAnswerGuardsAWrite(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"crossed": time.Second, "long after": 3 * time.Second}, func(w *world, delay time.Duration) {
		h := w.Connect()
		for _, tool := range []string{"read", "write"} {
			numbered(w, tool, 0)
			call := h.Begin(tool, order)
			call.Wait()
			w.Sleep(delay)
			call.Cancel()
			if tool == "write" && delay < 2*time.Second {
				w.NotRun(h.Tool(tool, order))
			}
			w.Equal("the repeat of a "+tool, h.Tool(tool, order).Text(), "run 2")
		}
	}, mcptest.Plain, mcptest.AllModern)
}

func TestOutdatedResultIsQuotedAndNeverPassedOff(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world, *mcptest.Host){
		"a minute has passed":      func(w *world, _ *mcptest.Host) { w.Sleep(time.Minute) },
		"another write was sent":   func(w *world, h *mcptest.Host) { w.OK(h.Tool("upsert")) },
		"the session was replaced": func(w *world, h *mcptest.Host) { w.Server.Expire(); w.OK(h.Call("prompts/list", "{}")) },
	}, func(w *world, outdate func(*world, *mcptest.Host)) {
		w.Config.Policy.SessionState = "none"
		h := w.Connect()
		timeOut(w, h, "write")
		w.Sleep(31 * time.Second)
		outdate(w, h)
		w.Mentions(w.NotRun(h.Tool("write", order)).Text(), "run 1", "second time")
		w.Equal("the call after that", h.Tool("write", order).Text(), "run 2")

		timeOut(w, h, "read")
		w.Sleep(31 * time.Second)
		outdate(w, h)
		w.Equal("a read", h.Tool("read", order).Text(), "run 2")
	}, mcptest.Plain)
}

func TestRunningWriteThatWasOvertakenIsHeldOnce(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		timeOut(w, h, "write")
		w.OK(h.Tool("upsert"))
		w.Mentions(w.NotRun(h.Tool("write", order)).Text(), "still running")
		w.Equal("the call after that", h.Tool("write", order).Text(), "run 2")
	})
}

func TestWriteThatWasOnlyWaitingNeverStarts(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world){
		"for the server": func(w *world) { w.Server.Stop(); time.AfterFunc(10*time.Second, w.Server.Start) },
		"out a limit":    func(w *world) { w.Server.Gate(mcptest.Status(429, "", "Retry-After", "10")) },
		"for its refusal": func(w *world) {
			w.Server.Next("write", func(r *request) { r.Sleep(6 * time.Second); r.Status(404, mcptest.Error("null", 1, "no such session")) })
		},
	}, func(w *world, obstacle func(*world)) {
		h := w.Connect()
		obstacle(w)
		w.Settle()
		call := h.Begin("write", order)
		w.Sleep(5 * time.Second)
		call.TimeOut()
		w.Sleep(time.Minute)
		w.Ran("write", 0)
		w.OK(h.Tool("write", order))
	}, mcptest.Plain)
}

func TestCallThatNobodyComesBackForIsCancelledAndGuarded(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", working)
		call := h.Begin("write", order)
		w.Settle()
		call.TimeOut()
		w.Sleep(guardedFor - time.Second)
		w.Seen(cancelled, 0)
		w.Sleep(5 * time.Minute)
		w.Equal("the id", w.Server.Last(cancelled).Get("params", "requestId"), string(w.Server.Last("write").ID))
		w.NotRun(h.Tool("write", order))
	})
}

func TestCancellingARepeatCancelsTheCallThatItJoined(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		timeOut(w, h, "write")
		repeat := h.Begin("write", order)
		w.Settle()
		repeat.Cancel()
		w.Settle()
		w.Equal("the id", w.Server.Last(cancelled).Get("params", "requestId"), string(w.Server.Last("write").ID))
		w.NotRun(h.Tool("write", order))
		w.Ran("write", 1)
	})
}

func TestRepeatLearnsThatTheCallItJoinedWasLost(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		timeOut(w, h, "write")
		time.AfterFunc(time.Second, w.Server.Network.Reset)
		w.Unknown(h.Tool("write", order))
		w.NotRun(h.Tool("write", order))
		w.Ran("write", 1)
	})
}

func TestProgressFollowsTheHostThatWaits(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) {
			for value := range 3 {
				r.Progress(value)
				r.Sleep(10 * time.Second)
			}
			r.Finish()
		}))
		call := h.Send("tools/call", `{"name":"write","_meta":{"progressToken":"first"}}`)
		w.Settle()
		call.TimeOut()
		w.Sleep(15 * time.Second)
		w.OK(h.Call("tools/call", `{"name":"write","_meta":{"progressToken":"second"}}`))
		var heard []string
		for _, m := range h.Heard("notifications/progress") {
			heard = append(heard, m.GetText("params", "progressToken")+m.Get("params", "progress"))
		}
		w.Equal("progress", strings.Join(heard, " "), "first0 second2")
	})
}

func TestResultPastTheLimitIsGuarded(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs 65 MiB several times over")
	}
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Sleep(time.Second)
			r.Answer(`{"content":[],"pad":"` + strings.Repeat("x", 65<<20) + `"}`)
		}))
		call := h.Begin("write", order)
		w.Settle()
		call.TimeOut()
		w.Sleep(time.Second)
		w.Mentions(w.NotRun(h.Tool("write", order)).Text(), "may already have run")
	})
}

func TestWriteWhoseResumeIsSilentIsUnknownAndItsLateResultKept(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running((*request).Park))
		time.AfterFunc(2*time.Minute, w.Server.Always("RESUME", func(r *request) { r.Stream(""); r.Hang() }))
		w.About("the wait", w.Unknown(h.Tool("write", order)).Took, 45*time.Second)
		w.Sleep(110 * time.Second)
		w.Mentions(w.OK(h.Tool("write", order)).Text(), "ran write")
		w.Ran("write", 1)
	})
}

func TestGuardOffPassesATimeOutOn(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.RepeatGuard = reconnect.GuardOff
		h := w.Connect()
		timeOut(w, h, "write")
		w.Equal("the repeat", h.Tool("write", order).Text(), "run 2")
		w.Seen(cancelled, 1)
	})
}

func TestLongCallIsCollectedInTurns(t *testing.T) {
	mcptest.Cases(t, map[string]reconnect.RepeatGuard{"by default": "", "without the guard": reconnect.GuardOff}, func(w *world, guard reconnect.RepeatGuard) {
		w.Config.AnswerWithin, w.Config.RepeatGuard = 50*time.Second, guard
		h := w.Connect()
		numbered(w, "write", 20*time.Minute+time.Second)
		for range 24 {
			answer := h.Tool("write", order)
			w.About("the wait", answer.Took, 50*time.Second)
			w.Equal("isError", answer.Get("result", "isError"), "true")
			w.Mentions(answer.Text(), "still running", "same call again")
		}
		w.Equal("the answer", h.Tool("write", order).Text(), "run 1")
	}, mcptest.EachTransport...)
}

func TestLongCallsSideBySideLoseNoResult(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.AnswerWithin = 50 * time.Second
		h := w.Connect()
		numbered(w, "write", 80*time.Second)
		first := h.Begin("write", `"n":1`)
		w.Settle()
		h.Tool("write", `"n":2`)
		first.Wait()
		w.Mentions(h.Tool("write", `"n":1`).Text(), "run 1")
		w.Mentions(h.Tool("write", `"n":2`).Text(), "run 2")
		w.Ran("write", 2)
	})
}

func TestCallThatIsStillUnsentAtItsLimitDidNotRun(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.AnswerWithin = 10 * time.Second
		h := w.Connect()
		w.Server.Stop()
		w.Settle()
		w.About("the wait", w.NotRun(h.Tool("write")).Took, 10*time.Second)
		w.Server.Start()
		w.Sleep(time.Minute)
		w.Seen("write", 0)
	})
}

func TestResultAndGuardLastFromTheEndOfTheCall(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"fresh": 30 * time.Second, "quoted": 9 * time.Minute}, func(w *world, pause time.Duration) {
		h := w.Connect()
		numbered(w, "write", guardedFor-time.Second)
		call := h.Begin("write", order)
		w.Settle()
		call.TimeOut()
		w.Sleep(guardedFor + pause)
		w.Mentions(h.Tool("write", order).Text(), "run 1")
		w.Ran("write", 1)
	}, mcptest.Plain)
}

func TestCallThatIsCollectedForLongerThanTheGuardLastsStaysGuarded(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world, *mcptest.Host) *mcptest.Host{
		"when it is lost":  func(w *world, h *mcptest.Host) *mcptest.Host { w.Server.Network.Reset(); w.Settle(); return h },
		"in another copy":  func(w *world, _ *mcptest.Host) *mcptest.Host { return w.Connect() },
		"after a shutdown": func(w *world, h *mcptest.Host) *mcptest.Host { h.Close(); return w.Connect() },
	}, func(w *world, next func(*world, *mcptest.Host) *mcptest.Host) {
		w.Config.AnswerWithin, w.Config.StateDir = time.Minute, w.TempDir()
		h := w.Connect()
		w.Server.Next("write", working)
		for range 15 {
			h.Tool("write", order)
		}
		w.NotRun(next(w, h).Tool("write", order))
		w.Ran("write", 1)
	}, mcptest.EachTransport...)
}

func TestPromiseOfOneRunHoldsWithoutTheGuard(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.AnswerWithin, w.Config.RepeatGuard = time.Minute, reconnect.GuardOff
		h := w.Connect()
		w.Server.Next("write", working)
		w.Mentions(h.Tool("write", order).Text(), "will not run twice")
		w.Server.Network.Reset()
		w.Settle()
		w.Unknown(h.Tool("write", order))
		w.Ran("write", 1)
	})
}

func TestRepeatThatWaitsAtShutdownIsUnknown(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		timeOut(w, h, "write")
		repeat := h.Begin("write", order)
		h.Close()
		w.Unknown(repeat.Wait())
	})
}

func TestQuickCallsPushOutNoAnswerThatATimeOutMayCross(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		numbered(w, "write", time.Minute)
		call := h.Begin("write", order)
		call.Wait()
		for range 200 {
			h.Tool("read")
		}
		call.TimeOut()
		w.Equal("the repeat", h.Tool("write", order).Text(), "run 1")
	})
}

func TestKeyedWriteThatWasOnlyWaitingNeverStarts(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.Policy.IdempotencyKeys = []classify.IdempotencyKey{{Tool: "write", Argument: "item"}}
		h := w.Connect()
		w.Server.Next("write", mcptest.Status(429, "", "Retry-After", "10"))
		call := h.Begin("write", order)
		w.Sleep(5 * time.Second)
		call.TimeOut()
		w.Sleep(time.Minute)
		w.Ran("write", 0)
		w.OK(h.Tool("write", order))
	})
}

func TestOldQuestionIsNotQuotedAsAResult(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", func(r *request) { r.Sleep(time.Minute); r.Answer(`{"resultType":"input_required","requestState":"s"}`) })
		call := h.Begin("write", order)
		w.Settle()
		call.TimeOut()
		w.Sleep(3 * time.Minute)
		w.OK(h.Tool("write", order))
	})
}

// One write is called again and again, through time-outs, cancellations, losses and restarts. Times are whole
// seconds, so that events often race. It may run again only once the model has had its result, or a hold.
func TestNoWriteRunsAgainBehindTheModelsBack(t *testing.T) {
	seeds := map[string]uint64{}
	for seed := range uint64(6) {
		seeds[fmt.Sprint("seed ", seed)] = seed
	}
	mcptest.Cases(t, seeds, func(w *world, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		seconds := func(below int) time.Duration { return time.Duration(random.IntN(below)) * time.Second }
		w.Config.StateDir, w.Config.AnswerWithin, w.Config.Policy.SessionState = w.TempDir(), 2*seconds(3), "none"
		var takes atomic.Int64
		w.Server.Always("write", func(r *request) { mcptest.Slow(time.Duration(takes.Load()))(r) })
		h, allowed := w.Connect(), 1
		for range 40 {
			takes.Store(int64(seconds(7)))
			call, caller, began := h.Begin("write", order), h, time.Now()
			w.Sleep(0)
			switch time.Sleep(seconds(4)); random.IntN(8) {
			case 0:
				w.Server.Restart()
			case 1:
				h.Tool("upsert")
			case 2:
				h.Close()
				h = w.Connect()
			}
			if random.IntN(3) == 0 && caller == h && (!call.IsAnswered() || time.Since(began) < 2*time.Second) {
				call.TimeOut()
			} else if answer := call.Wait(); len(w.Server.Ran("write")) <= allowed &&
				(!answer.Failed() || strings.Contains(answer.Text(), "was not run this time")) {
				allowed = len(w.Server.Ran("write")) + 1
			}
			if w.Sleep(seconds(3)); len(w.Server.Ran("write")) > allowed {
				w.Fatalf("run %d was not asked for", allowed+1)
			}
		}
	}, mcptest.EachTransport...)
}

// givingUp are the ways in which a host drops an answer that is on its way.
var givingUp = map[string]func(*mcptest.Call){"a time-out": (*mcptest.Call).TimeOut, "a cancellation": (*mcptest.Call).Cancel}

func TestHoldThatItsHostDroppedIsNotSpent(t *testing.T) {
	mcptest.Cases(t, givingUp, func(w *world, giveUp func(*mcptest.Call)) {
		h := w.Connect()
		loseWrite(w, h)
		repeat := h.Begin("write", order)
		w.NotRun(repeat.Wait())
		giveUp(repeat)
		w.NotRun(h.Tool("write", order))
	}, mcptest.Plain)
}

func TestCallThatEndsAtItsLimitDuringShutdownIsAnswered(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Config.AnswerWithin, w.Config.StateDir = time.Second, w.TempDir()
		h := w.Connect()
		w.Server.Next("write", mcptest.Slow(time.Second))
		call := h.Begin("write", order)
		h.Close()
		call.Wait()
	})
}

func TestRoundWithOtherResponsesGetsNoEarlierResult(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		w.Capabilities = canElicit
		h := w.Connect()
		round := func(to string) string {
			return `{"name":"write","arguments":{},"requestState":"` + to + `","inputResponses":{"q":{"action":"accept","content":{"to":"` + to + `"}}}}`
		}
		w.Server.Next("write", mcptest.Running(func(r *request) {
			r.Sleep(70 * time.Second)
			r.Answer(`{"resultType":"complete","content":[{"type":"text","text":"sent to alice"}]}`)
		}))
		first := h.Send("tools/call", round("alice"))
		w.Sleep(time.Minute)
		first.TimeOut()
		w.Lacks(h.Call("tools/call", round("bob")).Text(), "sent to alice")
	})
}
