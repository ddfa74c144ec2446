package bridge_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// afterReset calls a tool, and loses the session.
func afterReset(w *world, tool string) *mcptest.Host {
	h := w.Connect()
	w.OK(h.Tool(tool))
	w.Server.Expire()
	return h
}

func TestModelIsToldOnceThatStateIsGone(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Expire()
		w.Equal("before any tool had run", w.OK(h.Tool("write")).Text(), "ran write {}")

		for range 2 { // however many sessions later
			w.Server.Expire()
			w.OK(h.Call("prompts/list", "{}"))
		}
		own, notice, _ := strings.Cut(w.OK(h.Tool("read")).Text(), "\n")
		w.Equal("the tool's own line", own, "ran read {}")
		w.Mentions(notice, "session", "gone", `"write"`)
		w.Sleep(2 * time.Second)
		w.Equal("the result after that", w.OK(h.Tool("destroy")).Text(), "ran destroy {}")
	})
}

func TestDestructiveCallIsHeldAfterStateIsGone(t *testing.T) {
	mcptest.Cases(t, map[string]func(*mcptest.Server){
		"the call finds the loss": (*mcptest.Server).Expire, "the stream finds the loss": (*mcptest.Server).Restart,
	}, func(w *world, lose func(*mcptest.Server)) {
		h := w.Start() // and never lists the tools
		h.Handshake()
		w.OK(h.Tool("read"))
		w.Settle()
		lose(w.Server)
		w.Settle()
		for _, call := range []*mcptest.Call{h.Begin("destroy", `"n":1`), h.Begin("destroy", `"n":2`)} {
			answer := w.NotRun(call.Wait())
			w.Mentions(answer.Text(), "session", "gone", `"read"`, "again will run it")
			w.Equal("isError", answer.Get("result", "isError"), "true")
		}
		w.NotRun(h.Tool("destroy", `"n":3`)) // the rest of a batch
		w.Ran("destroy", 0)
		w.OK(h.Tool("destroy", `"n":2`))
		w.Sleep(2 * time.Second)
		w.Equal("a later call", h.Tool("destroy").Text(), "ran destroy {}")
	}, mcptest.WithSessions...)
}

func TestNoticeBesideStructuredContentIsNotSeen(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Always("read", mcptest.Answering(`{"content":[],"structuredContent":{}}`))
		h := afterReset(w, "write")
		w.Mentions(h.Tool("read").Text(), "gone")
		w.Lacks(h.Tool("read").Text(), "gone")
		w.Sleep(time.Minute)
		w.NotRun(h.Tool("destroy"))
	})
}

func TestNoticeIsNotSpentOnACallThatNobodyAwaits(t *testing.T) {
	mcptest.Cases(t, map[string]func(*mcptest.Call){"cancelled": (*mcptest.Call).Cancel, "timed out": (*mcptest.Call).TimeOut}, func(w *world, leave func(*mcptest.Call)) {
		h := afterReset(w, "write")
		w.Server.Next("read", mcptest.Serve, mcptest.Slow(time.Second))
		call := h.Begin("read")
		w.Settle()
		leave(call)
		w.Sleep(time.Minute)
		w.NotRun(h.Tool("destroy"))
	}, mcptest.Plain)
}

func TestUnmarkedToolsAfterAReset(t *testing.T) {
	type turn struct {
		state       classify.SessionState
		first, then string
		held        bool
	}
	mcptest.Cases(t, map[string]turn{
		"plain work":         {"", "list_notes", "create_note", false},
		"a deletion":         {"", "list_notes", "delete_all", true},
		"after a context":    {"", "use_project", "create_note", true},
		"state is kept":      {classify.StateKept, "alpha", "beta", true},
		"there is no state":  {classify.StateNone, "use_project", "destroy", false},
		"a read":             {classify.StateKept, "use_project", "read", false},
		"marked as additive": {classify.StateKept, "use_project", "append", false},
	}, func(w *world, c turn) {
		w.Config.Policy.SessionState = c.state
		w.Server.Tools = append(w.Server.Tools, `{"name":"append","annotations":{"destructiveHint":false}}`)
		answer := afterReset(w, c.first).Tool(c.then)
		w.Equal("held", answer.IsNotRun(), c.held)
		w.Equal("told", strings.Contains(answer.Text(), c.first), c.state != classify.StateNone)
	}, mcptest.Plain)
}

func TestKeyedWriteIsNotReplayedIntoASessionThatLacksItsState(t *testing.T) {
	mcptest.Cases(t, map[string]int{"use_project": 1, "list_notes": 2}, func(w *world, runs int) {
		w.Config.Policy.IdempotencyKeys = []classify.IdempotencyKey{{Tool: "write", Argument: "item"}}
		h := w.Connect()
		w.OK(h.Tool(map[int]string{1: "use_project", 2: "list_notes"}[runs]))
		w.Server.Next("write", mcptest.Running(func(*request) { w.Server.Restart() }))
		answer := h.Tool("write", order)
		w.Equal("unknown", answer.IsUnknown(), runs == 1)
		w.Mentions(answer.Text(), "session was reset")
		w.Ran("write", runs)
	}, mcptest.WithSessions...)
}

func TestNoticeInAFailureIsInItsFirstBlock(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Server.Always("read", mcptest.Answering(`{"content":[{"type":"text","text":"no such note"}],"isError":true}`))
		w.Mentions(afterReset(w, "write").Tool("read").GetText("result", "content", "0", "text"), "no such note", "session was reset")
	})
}

func TestGuardsHoldServesForTheResetToo(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Next("destroy", mcptest.Running(func(*request) { w.Server.Restart() }))
		w.Unknown(h.Tool("destroy"))
		w.Settle()
		w.Mentions(w.NotRun(h.Tool("destroy")).Text(), "may already have run", "session was reset")
		w.OK(h.Tool("destroy"))
	})
}

func TestCallThatRunsOnCountsForItsSession(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		timeOut(w, h, "use_project")
		w.Server.Expire()
		w.Mentions(w.NotRun(h.Tool("write")).Text(), "use_project")
	})
}

func TestNoticeThatItsHostDroppedIsNotSpent(t *testing.T) {
	mcptest.Cases(t, givingUp, func(w *world, giveUp func(*mcptest.Call)) {
		h := w.Connect()
		h.Tool("write")
		w.Server.Restart()
		call := h.Begin("read")
		call.Wait()
		giveUp(call)
		w.Sleep(5 * time.Second)
		w.NotRun(h.Tool("destroy"))
	}, mcptest.Plain)
}

func TestNoticeThatATimeOutCrossedIsNotSpent(t *testing.T) {
	mcptest.Cases(t, map[string]time.Duration{"crossed": time.Second, "long after": 3 * time.Second}, func(w *world, delay time.Duration) {
		h := w.Connect()
		h.Tool("write")
		w.Server.Restart()
		w.Server.Next("read", mcptest.Slow(time.Minute))
		call := h.Begin("read")
		call.Wait()
		w.Sleep(delay)
		call.TimeOut()
		w.Sleep(5 * time.Second)
		w.Equal("held", h.Tool("destroy").IsNotRun(), delay == time.Second)
	}, mcptest.Plain)
}
