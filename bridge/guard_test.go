package bridge_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	order      = `"item":"book","count":1`
	canElicit  = `{"elicitation":{}}`
	yes        = `{"action":"accept","content":{}}`
	guardedFor = 10 * time.Minute
)

// doubts are the ways in which a write runs without the host learning how it went.
var doubts = map[string]func(*world, *mcptest.Host){"an unknown outcome": loseWrite, "a cancellation": cancelWrite}

func loseWrite(w *world, h *mcptest.Host) {
	w.Helper()
	w.Server.Next("write", mcptest.Lose)
	w.Unknown(h.Tool("write", order))
}

func cancelWrite(w *world, h *mcptest.Host) {
	w.Server.Next("write", working)
	call := h.Begin("write", order)
	w.Sleep(time.Minute)
	call.Cancel()
}

func TestRepeatIsHeldOnceIfTheHostCannotAsk(t *testing.T) {
	mcptest.Cases(t, doubts, func(w *world, doubt func(*world, *mcptest.Host)) {
		h := w.Connect()
		doubt(w, h)
		held := w.NotRun(h.Tool("write", `"count": 1`, `"\u0069tem":"book"`))
		w.Mentions(held.Text(), "write", "may already have run", "check")
		w.Equal("isError", held.Get("result", "isError"), "true")
		w.Ran("write", 1)
		w.OK(h.Tool("write", order))
		w.OK(h.Tool("write", order))
	}, mcptest.Every...)
}

func TestCheckAfterTheWarningLetsTheRepeatThrough(t *testing.T) {
	mcptest.Cases(t, doubts, func(w *world, doubt func(*world, *mcptest.Host)) {
		h := w.Connect()
		doubt(w, h)
		w.OK(h.Tool("read"))
		w.OK(h.Tool("write", order))
	}, mcptest.Plain, mcptest.AllModern)
}

func TestWhatIsNoCheck(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world, *mcptest.Host){
		"a call that began before the warning": func(w *world, h *mcptest.Host) {
			w.Server.Next("read", mcptest.Slow(time.Second))
			early := h.Begin("read")
			loseWrite(w, h)
			w.OK(early.Wait())
		},
		"a call that failed": func(w *world, h *mcptest.Host) {
			loseWrite(w, h)
			w.Server.Next("read", mcptest.Answering(`{"content":[],"isError":true}`), mcptest.Running(func(r *request) { r.Fail(-32603, "no") }))
			h.Tool("read")
			h.Tool("read")
		},
		"a request that is no tool call": func(w *world, h *mcptest.Host) {
			loseWrite(w, h)
			w.OK(h.Call("tools/list", "{}"))
		},
	}, func(w *world, before func(*world, *mcptest.Host)) {
		h := w.Connect()
		before(w, h)
		w.NotRun(h.Tool("write", order))
	}, mcptest.Plain, mcptest.AllModern)
}

func TestWhatIsNoRepeat(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world, *mcptest.Host){
		"other arguments": func(w *world, h *mcptest.Host) {
			w.Server.Next("write", mcptest.Lose)
			w.Unknown(h.Tool("write", `"item":"book","count":2`))
		},
		"another tool": func(w *world, h *mcptest.Host) {
			w.Server.Next("upsert", mcptest.Lose)
			w.Unknown(h.Tool("upsert", order))
		},
		"after ten minutes": func(w *world, h *mcptest.Host) { loseWrite(w, h); w.Sleep(guardedFor + time.Second) },
		"after a success":   func(w *world, h *mcptest.Host) { w.OK(h.Tool("write", order)) },
		"while it is in flight": func(w *world, h *mcptest.Host) {
			w.Server.Next("write", mcptest.Slow(time.Second))
			h.Begin("write", order)
			w.Settle()
		},
		"after it did not run": func(w *world, h *mcptest.Host) {
			w.Server.Gate(mcptest.Status(429, "", "Retry-After", "3600"))
			w.NotRun(h.Tool("write", order))
		},
		"after a cancellation before it was sent": func(w *world, h *mcptest.Host) {
			w.Server.Stop()
			w.Settle()
			call := h.Begin("write", order)
			w.Sleep(10 * time.Second)
			call.Cancel()
			w.Server.Start()
		},
		"after a cancellation once it was refused": func(w *world, h *mcptest.Host) {
			w.Server.Gate(mcptest.Status(429, "", "Retry-After", "10"))
			call := h.Begin("write", order)
			w.Settle()
			call.Cancel()
		},
	}, func(w *world, before func(*world, *mcptest.Host)) {
		w.Capabilities = canElicit
		h := w.Connect()
		before(w, h)
		w.Mentions(w.OK(h.Tool("write", order)).Text(), "ran write")
	}, mcptest.Plain, mcptest.AllModern)
}

func TestCallsThatMayRunTwiceAreNotGuarded(t *testing.T) {
	mcptest.Cases(t, map[string]classify.Policy{
		"a read":       {ReadOnlyTools: []string{"write"}},
		"a keyed call": {IdempotencyKeys: []classify.IdempotencyKey{{Tool: "write", Argument: "item"}}},
	}, func(w *world, policy classify.Policy) {
		w.Config.Policy = policy
		h := w.Connect()
		cancelWrite(w, h)
		w.OK(h.Tool("write", order))
	}, mcptest.Plain)
}

func TestGuardLastsTenMinutes(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		loseWrite(w, h)
		w.Sleep(guardedFor - time.Second)
		w.NotRun(h.Tool("write", order))
	})
}

func TestRepeatThatIsLostTooIsGuardedAnew(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		loseWrite(w, h)
		w.NotRun(h.Tool("write", order))
		loseWrite(w, h)
		w.NotRun(h.Tool("write", order))
	})
}

var verdicts = map[string]string{"accept": yes, "decline": `{"action":"decline"}`, "cancel": `{"action":"cancel"}`}

func TestPersonDecidesOnARepeat(t *testing.T) {
	mcptest.Cases(t, verdicts, func(w *world, verdict string) {
		w.Capabilities = canElicit
		h := w.Connect()
		cancelWrite(w, h)
		w.OK(h.Tool("read")) // no check replaces a person who can be asked
		repeat := h.Begin("write", order)
		question := h.Only(elicit)
		w.Mentions(question.GetText("params", "message"), "write", "may already have run")
		w.Equal("the schema", question.GetText("params", "requestedSchema", "type"), "object")
		w.Sleep(2 * guardedFor)
		w.Ran("write", 1)

		h.Write(mcptest.Result(string(question.ID), verdict))
		if verdict == yes {
			w.OK(repeat.Wait())
			w.Ran("write", 2)
		} else {
			w.NotRun(repeat.Wait())
			w.Ran("write", 1)
		}
		w.Seen("response", 0)
	}, mcptest.LegacyHosts...)
}

func TestNoMeansThePersonIsAskedAgain(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Capabilities = canElicit
		h := w.Connect()
		h.Replies(elicit, verdicts["decline"])
		loseWrite(w, h)
		w.NotRun(h.Tool("write", order))
		w.NotRun(h.Tool("write", order))
		h.Replies(elicit, yes)
		w.OK(h.Tool("write", order))
		w.OK(h.Tool("write", order))
		w.Equal("questions", len(h.Heard(elicit)), 3)
	})
}

func TestHostThatFailsToAskGetsTheHold(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Capabilities = canElicit
		h := w.Connect()
		loseWrite(w, h)
		repeat := h.Begin("write", order)
		h.Write(mcptest.Error(string(h.Only(elicit).ID), -32601, "Method not found"))
		w.NotRun(repeat.Wait())
	})
}

func TestCancelledRepeatWithdrawsItsQuestion(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Capabilities = canElicit
		h := w.Connect()
		loseWrite(w, h)
		repeat := h.Begin("write", order)
		question := h.Only(elicit)
		repeat.Cancel()
		w.Equal("the cancelled id", h.Only(cancelled).Get("params", "requestId"), string(question.ID))
		h.Write(mcptest.Result(string(question.ID), yes))
		w.Settle()
		w.Ran("write", 1)
	})
}

// answerRound returns the params with which a modern host answers the one question of a result.
func answerRound(w *world, round mcptest.Answer, arguments, verdict string) string {
	w.Helper()
	var key string
	if _, err := fmt.Sscanf(round.Get("result", "inputRequests"), "{%q", &key); err != nil {
		w.Fatalf("want a question, got %s", round)
	}
	w.Equal("resultType", round.GetText("result", "resultType"), "input_required")
	w.Equal("the question", round.GetText("result", "inputRequests", key, "method"), elicit)
	return fmt.Sprintf(`{"name":"write","arguments":{%s},"inputResponses":{%q:%s},"requestState":%s}`, arguments, key, verdict, round.Get("result", "requestState"))
}

func TestModernHostIsAskedThroughInputRequired(t *testing.T) {
	mcptest.Cases(t, verdicts, func(w *world, verdict string) {
		w.Capabilities = canElicit
		h := w.Connect()
		loseWrite(w, h)
		answer := h.Call("tools/call", answerRound(w, h.Tool("write", order), order, verdict))
		w.Equal("resultType", answer.GetText("result", "resultType"), "complete")
		if verdict == yes {
			w.OK(answer)
			w.Ran("write", 2)
			w.Lacks(w.Server.Last("write").String(), "requestState", "inputResponses")
		} else {
			w.NotRun(answer)
			w.Ran("write", 1)
		}
		w.Equal("requests to the host", len(h.Heard(elicit)), 0)
	}, mcptest.AllModern)
}

func TestYesCountsOnceAndForItsOwnCall(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		w.Capabilities = canElicit
		h := w.Connect()
		loseWrite(w, h)
		w.NotRun(h.Call("tools/call", answerRound(w, h.Tool("write", order), `"item":"car"`, yes)))

		approved := answerRound(w, h.Tool("write", order), order, yes)
		w.Server.Next("write", mcptest.Lose)
		w.Unknown(h.Call("tools/call", approved))
		w.NotRun(h.Call("tools/call", approved))
		w.Ran("write", 2)
	})
}

func TestGuardsRoundKeepsTheServersOwn(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		const params = `{"name":"write","arguments":{` + order + `},"inputResponses":{"q":{"action":"accept"}},"requestState":"the server's"}`
		w.Capabilities = canElicit
		h := w.Connect()
		w.Server.Next("write", mcptest.Lose)
		w.Unknown(h.Call("tools/call", params))
		w.OK(h.Call("tools/call", answerRound(w, h.Call("tools/call", params), order, yes)))
		w.Equal("requestState", w.Server.Last("write").GetText("params", "requestState"), "the server's")
		w.Equal("inputResponses", w.Server.Last("write").Get("params", "inputResponses"), `{"q":{"action":"accept"}}`)
	})
}

func TestHostWithoutAPersonGetsTheHold(t *testing.T) {
	mcptest.Cases(t, map[string]string{"cancel at once": verdicts["cancel"], "nonsense": "{}"}, func(w *world, reply string) {
		w.Capabilities = canElicit
		h := w.Connect()
		h.Replies(elicit, reply)
		loseWrite(w, h)
		held := h.Tool("write", order)
		if h.Modern {
			held = h.Call("tools/call", answerRound(w, held, order, reply))
		}
		w.Lacks(w.NotRun(held).Text(), "declined")
		w.OK(h.Tool("write", order))
	}, mcptest.Plain, mcptest.AllModern)
}

func TestPersonWhoDismissesTheQuestionIsAskedAgain(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Capabilities = canElicit
		h := w.Connect()
		loseWrite(w, h)
		for i := range 2 {
			repeat := h.Begin("write", order)
			w.Sleep(2 * time.Second)
			question := h.Heard(elicit)[i]
			w.Mentions(question.GetText("params", "message"), "mcp-tether", mcptest.Origin, `"item":"book"`)
			h.Write(mcptest.Result(string(question.ID), verdicts["cancel"]))
			w.NotRun(repeat.Wait())
		}
	})
}

func TestModesOfTheGuard(t *testing.T) {
	mcptest.Cases(t, map[string]reconnect.RepeatGuard{"hold": reconnect.GuardHold, "off": reconnect.GuardOff}, func(w *world, mode reconnect.RepeatGuard) {
		w.Capabilities, w.Config.RepeatGuard = canElicit, mode
		h := w.Connect()
		loseWrite(w, h)
		w.Equal("held", h.Tool("write", order).IsNotRun(), mode == reconnect.GuardHold)
		w.Equal("questions", len(h.Heard(elicit)), 0)
	}, mcptest.Plain)
}

func TestRepeatsThatArriveTogetherAreAllHeld(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		loseWrite(w, h)
		call := mcptest.Question("%d", "tools/call", `{"name":"write","arguments":{`+order+`}}`)
		first, second := h.Expect("1"), h.Expect("2")
		h.Write(fmt.Sprintf("["+call+","+call+"]", 1, 2))
		w.NotRun(first.Wait())
		w.NotRun(second.Wait())
		w.OK(h.Tool("write", order))
	})
}

func TestGuardHoldsAcrossCopiesAndRestarts(t *testing.T) {
	mcptest.Cases(t, map[string]func(*world, *mcptest.Host){
		"an unknown outcome": loseWrite, "a cancellation": cancelWrite,
		"a time-out": func(w *world, h *mcptest.Host) {
			w.Server.Next("write", working)
			call := h.Begin("write", order)
			w.Settle()
			call.TimeOut()
		},
		"a shutdown": func(w *world, h *mcptest.Host) {
			w.Server.Next("write", working)
			h.Begin("write", order)
			h.Close()
		},
	}, func(w *world, doubt func(*world, *mcptest.Host)) {
		w.Config.StateDir = w.TempDir()
		sibling := w.Connect()
		w.OK(sibling.Tool("upsert"))
		doubt(w, w.Connect())
		w.Settle()
		w.NotRun(sibling.Tool("write", order))
		w.Ran("write", 1)
		w.Settle()
		w.OK(w.Connect().Tool("write", order))
		w.OK(sibling.Tool("write", order))

		w.Config.Account = "another"
		loseWrite(w, sibling)
		w.OK(w.Connect().Tool("write", order))
	}, mcptest.Plain)
}

func TestOtherIdentityIsHeldButSpendsNoHoldOfTheFirst(t *testing.T) {
	mcptest.Cases(t, doubts, func(w *world, doubt func(*world, *mcptest.Host)) {
		w.Config.StateDir = w.TempDir()
		as := func(identity string) *mcptest.Host {
			w.Settle()
			w.Config.Identity = identity
			return w.Connect()
		}
		first := as("first")
		doubt(w, first)
		w.NotRun(as("second").Tool("write", order))
		w.OK(as("second, with a new key").Tool("write", order))
		w.Settle()
		w.NotRun(first.Tool("write", order))
		w.OK(as("first").Tool("write", order))
		w.Ran("write", 3)
	}, mcptest.Plain)
}

func TestEarlierHoldDoesNotAnswerOtherIdentitysNewGuard(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir, w.Config.Identity = w.TempDir(), "old key"
		first := w.Connect()
		loseWrite(w, first)
		w.NotRun(first.Tool("write", order))
		w.Config.Identity = "new key"
		loseWrite(w, w.Connect())
		w.Settle()
		w.NotRun(first.Tool("write", order))
		w.Ran("write", 2)
		w.OK(first.Tool("write", order))
	})
}

func TestKnownWriteIsNoCheck(t *testing.T) {
	type check struct {
		tools []string
		call  string
		want  bool
	}
	unmarked := []string{`{"name":"write"}`, `{"name":"list"}`, `{"name":"delete"}`}
	mcptest.Cases(t, map[string]check{
		"an unmarked tool among marked ones": {[]string{mcptest.Tool("read", "readOnlyHint"), mcptest.Tool("write"), mcptest.Tool("other")}, "other", false},
		"the same tool":                      {unmarked, "write", false},
		"a tool that is named so":            {unmarked, "delete", false},
		"any other, where none is marked":    {unmarked, "list", true},
	}, func(w *world, c check) {
		w.Server.Tools = c.tools
		h := w.Connect()
		loseWrite(w, h)
		w.OK(h.Tool(c.call, `"other":1`))
		w.Equal("let through", !h.Tool("write", order).Failed(), c.want)
	}, mcptest.Plain)
}

func TestHostThatQuitsDuringTheQuestionSpendsNoHold(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Capabilities, w.Config.StateDir = canElicit, w.TempDir()
		h := w.Connect()
		loseWrite(w, h)
		h.Begin("write", order)
		h.Only(elicit)
		h.Close()
		h = w.Connect()
		h.Replies(elicit, verdicts["decline"])
		w.NotRun(h.Tool("write", order))
	})
}

func TestCheckDoesNotCountForALaterLossInAnotherCopy(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h, sibling := w.Connect(), w.Connect()
		loseWrite(w, h)
		w.OK(h.Tool("read"))
		w.Sleep(time.Second)
		w.NotRun(sibling.Tool("write", order))
		loseWrite(w, sibling)
		w.NotRun(h.Tool("write", order))
	})
}

func TestCollectedWriteStaysGuardedUntilTheHostHasItsResult(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h, sibling := w.Connect(), w.Connect()
		timeOut(w, h, "write")
		w.Sleep(time.Minute)
		resume := h.Pause()
		h.Tool("read")
		repeat := h.Begin("write", order)
		w.Settle()
		w.NotRun(sibling.Tool("write", order))
		resume()
		w.OK(repeat.Wait())
	})
}

func TestToolMarkedAsWriteIsNoCheck(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Tools = []string{`{"name":"write","annotations":{"readOnlyHint":false,"openWorldHint":true}}`, `{"name":"send_sms","annotations":{"readOnlyHint":false,"openWorldHint":true}}`}
		h := w.Connect()
		loseWrite(w, h)
		w.OK(h.Tool("send_sms"))
		h.Tool("write", order)
		w.Ran("write", 1)
	})
}

func TestUnlistedToolIsNoCheck(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Start()
		h.Handshake()
		cancelWrite(w, h)
		w.OK(h.Tool("upsert"))
		h.Tool("write", order)
		w.Ran("write", 1)
	})
}

func TestHoldElsewhereDoesNotSkipThePerson(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.StateDir = w.TempDir()
		a := w.Connect()
		w.Capabilities = canElicit
		b := w.Connect()
		b.Replies(elicit, verdicts["decline"])
		loseWrite(w, a)
		w.NotRun(a.Tool("write", order))
		w.Settle()
		b.Tool("write", order)
		w.Ran("write", 1)
	})
}
