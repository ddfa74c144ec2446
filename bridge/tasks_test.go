package bridge_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const taskResult = `{"content":[{"type":"text","text":"the task's result"}]}`

var withTasks = []mcptest.Pairing{mcptest.Plain, mcptest.Translated, mcptest.AllModern}

// A taskServer runs "write" only as a task, in the design of its revision.
type taskServer struct {
	*world
	mu      sync.Mutex // guards the rest
	ends    time.Time
	session string // that may see the task
	asking  bool
	final   string // members of the last state
}

func serveTasks(w *world, takes time.Duration) *taskServer {
	s := &taskServer{world: w, final: `"status":"completed","result":` + taskResult}
	w.Server.Tools[1] = `{"name":"write","execution":{"taskSupport":"required"}}`
	w.Server.Capabilities = `{"tools":{},"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}}`
	if w.Pairing.Server == mcptest.Modern {
		w.Server.Capabilities = `{"tools":{},"extensions":{"` + mcptest.Meta + `tasks":{}}}`
	}
	w.Server.Always("write", mcptest.Running(func(r *request) {
		s.set(func() { s.ends, s.session = time.Now().Add(takes), r.Session })
		switch {
		case r.Get("params", "task") != "":
			r.Answer(`{"task":` + s.state() + `}`)
		case declaresTasks(r):
			r.Answer(`{"resultType":"task",` + s.state()[1:])
		default:
			r.Fail(-32601, "a task is required")
		}
	}))
	return s
}

// start comes after the test's own scripts.
func (s *taskServer) start() *mcptest.Host {
	s.Server.Always("tasks/get", s.ofTask(func(r *request) { r.Answer(s.state()) }))
	s.Server.Always("tasks/update", s.ofTask(func(r *request) { r.Finish() }))
	s.Server.Always("tasks/result", s.ofTask(func(r *request) {
		var left time.Duration
		if s.set(func() { left = time.Until(s.ends) }); r.Sleep(left) {
			r.Answer(`{"_meta":{"` + mcptest.Meta + `related-task":{"taskId":"t1"}},` + taskResult[1:])
		}
	}))
	return s.Connect()
}

func declaresTasks(r *request) bool {
	return r.Get("params", "_meta", mcptest.Meta+"clientCapabilities", "extensions", mcptest.Meta+"tasks") != ""
}

func (s *taskServer) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *taskServer) ofTask(handler step) step {
	return mcptest.Running(func(r *request) {
		var known bool
		s.set(func() { known = !s.ends.IsZero() && s.session == r.Session })
		if !known || r.IsModern() && (r.Header("Mcp-Name") != "t1" || !declaresTasks(r)) {
			r.Fail(-32602, "Task not found")
			return
		}
		handler(r)
	})
}

func (s *taskServer) state() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	members := s.final
	if left := time.Until(s.ends); s.asking {
		members = `"status":"input_required","inputRequests":{"q":{"method":"roots/list","params":{}}}`
	} else if left > 0 {
		members = fmt.Sprintf(`"status":"working","statusMessage":"%d minutes left"`, int(left.Minutes()))
	}
	return `{"taskId":"t1","pollInterval":5000,"pollIntervalMs":5000,` + members + `}`
}

func TestHostWithoutTasksGetsAPlainResult(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		source := w.RequireToken()
		h := serveTasks(w, 3*time.Minute).start()
		if !h.Modern && w.Pairing == mcptest.Plain {
			w.Equal("listed as", h.Call("tools/list", "{}").GetText("result", "tools", "1", "execution", "taskSupport"), "optional")
		}
		call := h.Send("tools/call", `{"name":"write","_meta":{"progressToken":"p"}}`)
		for range 8 { // more than a read is replayed
			w.Sleep(20 * time.Second)
			w.Server.RotateToken()
			w.Server.Network.Reset()
		}
		answer := w.OK(call.Wait())
		w.Equal("the result", answer.Text(), "the task's result")
		w.Lacks(answer.String(), "taskId")
		w.Between("the call", answer.Took, 3*time.Minute, 3*time.Minute+6*time.Second)
		w.Ran("write", 1)
		w.Equal("tokens were renewed", len(source.Rejections()) >= 8, true)
		var statuses []string
		for _, m := range h.Heard("notifications/progress") {
			statuses = append(statuses, m.GetText("params", "message"))
		}
		w.Equal("progress", strings.Join(statuses, ", "), "3 minutes left, 2 minutes left, 1 minutes left, 0 minutes left")
	})
}

func TestHostsOwnTaskPassesThrough(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.AllModern}, func(w *world) {
		w.Capabilities = `{"extensions":{"` + mcptest.Meta + `tasks":{}}}`
		h, params := serveTasks(w, time.Hour).start(), `{"name":"write","task":{"ttl":5}}`
		if h.Modern {
			params = `{"name":"write"}`
		}
		w.Mentions(w.OK(h.Call("tools/call", params)).String(), `"taskId":"t1"`)
		w.Sleep(time.Minute)
		w.Seen("tasks/get", 0)
	})
}

func TestTaskThatTheServerHasForgottenIsUnknown(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		s := serveTasks(w, time.Hour)
		h := s.start()
		call := h.Begin("write")
		w.Sleep(time.Minute)
		s.set(func() { s.ends = time.Time{} })
		w.Server.Network.Reset()
		w.Mentions(w.Unknown(call.Wait()).Text(), "task")
		w.Mentions(w.NotRun(h.Tool("write")).Text(), "may already have run")
		w.Ran("write", 1)
	})
}

func TestTaskThatFailsGivesItsError(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		s := serveTasks(w, 0)
		s.final = `"status":"failed","error":{"code":7,"message":"out of paper"}`
		w.Server.Always("tasks/result", mcptest.Running(func(r *request) { r.Fail(7, "out of paper") }))
		answer := s.start().Tool("write")
		w.Equal("the error", fmt.Sprint(answer.Code(), answer.Text()), "7out of paper")
	})
}

func TestCancellationBecomesThatOfTheTask(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		h := serveTasks(w, time.Hour).start()
		call := h.Begin("write")
		w.Sleep(time.Minute)
		call.Cancel()
		w.Settle()
		w.Equal("the task", w.Server.Last("tasks/cancel").GetText("params", "taskId"), "t1")
		w.NotRun(h.Tool("write"))
	})
}

func TestNextCopyCollectsATask(t *testing.T) {
	type restart struct {
		takes, pause time.Duration
		held         bool
	}
	mcptest.Cases(t, map[string]restart{
		"that still runs": {time.Hour, 5 * time.Minute, false}, "that has just ended": {30*time.Minute + 10*time.Second, 20 * time.Second, false},
		"that ended a while ago": {31 * time.Minute, 5 * time.Minute, true},
	}, func(w *world, c restart) {
		w.Config.StateDir = w.TempDir()
		h := serveTasks(w, c.takes).start()
		call := h.Begin("write", order)
		w.Sleep(30 * time.Minute)
		h.Close()
		w.Unknown(call.Wait())
		w.Sleep(c.pause)
		answer := w.Connect().Tool("write", order)
		w.Mentions(answer.Text(), "the task's result")
		w.Equal("held", answer.IsNotRun(), c.held)
		w.Ran("write", 1)
		w.Seen("tasks/cancel", 0)
	}, withTasks...)
}

func TestQuestionOfATaskReachesTheHostOnce(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		w.Capabilities = `{"roots":{}}`
		s := serveTasks(w, time.Minute)
		s.asking = true
		time.AfterFunc(30*time.Second, func() { s.set(func() { s.asking = false }) })
		h := s.start()
		h.Replies("roots/list", `{"roots":[]}`)
		answer := h.Tool("write")
		if h.Modern {
			w.Equal("the question", answer.GetText("result", "inputRequests", "q", "method"), "roots/list")
			answer = h.Call("tools/call", `{"name":"write","arguments":{},"inputResponses":{"q":{"roots":[]}},"requestState":`+answer.Get("result", "requestState")+`}`)
		} else {
			h.Only("roots/list")
		}
		w.Equal("the result", answer.Text(), "the task's result")
		w.Equal("the responses", w.Server.Last("tasks/update").Get("params", "inputResponses"), `{"q":{"roots":[]}}`)
		w.Ran("write", 1)
	})
}

func TestTaskOutlastsPollsThatFail(t *testing.T) {
	mcptest.Cases(t, map[string][]step{
		"many are dropped": slices.Repeat([]step{mcptest.Drop}, 12), "one is never answered": {(*request).Hang},
	}, func(w *world, failures []step) {
		s := serveTasks(w, 0)
		w.Server.Next("tasks/get", failures...)
		w.Server.Next("tasks/result", slices.Repeat([]step{mcptest.Drop}, 12)...)
		answer := s.start().Tool("write")
		w.Equal("the result", answer.Text(), "the task's result")
		w.Between("the call", answer.Took, 0, 45*time.Second)
	}, withTasks...)
}

func TestTaskWhosePollsAreNeverAnsweredIsUnknown(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		s := serveTasks(w, time.Hour)
		w.Server.Always("tasks/get", (*request).Hang)
		w.Between("the call", w.Unknown(s.start().Tool("write")).Took, 45*time.Second, 2*time.Minute)
	})
}

func TestTaskThatCannotBeCollectedDoesNotBlockItsCall(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		s := serveTasks(w, 0)
		fail := mcptest.Running(func(r *request) { r.Fail(-32603, "Task not found") })
		mendPolls, mendResults := w.Server.Always("tasks/get", fail), w.Server.Always("tasks/result", fail)
		h := s.start()
		w.Unknown(h.Tool("write"))
		w.Unknown(h.Tool("write"))
		w.NotRun(h.Tool("write"))
		mendPolls()
		mendResults()
		w.OK(h.Tool("write"))
		w.Ran("write", 2)
	})
}

func TestOvertakenTaskIsHeldOnce(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		h := serveTasks(w, time.Hour).start()
		call := h.Begin("write")
		w.Sleep(time.Minute)
		call.TimeOut()
		w.OK(h.Tool("upsert"))
		w.Mentions(w.NotRun(h.Tool("write")).Text(), "second time")
		w.OK(h.Tool("write"))
		w.Ran("write", 2)
	})
}

func TestRepeatGetsNoResultOfAnOlderCallsTask(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		w.Server.Next("write", func(r *request) { r.Answer(`{"resultType":"task","taskId":"t1","status":"working"}`) }, mcptest.Lose)
		s := serveTasks(w, 0)
		s.ends, s.asking = time.Now(), true
		h := s.start()
		w.Equal("the answer", h.Tool("write").GetText("result", "resultType"), "input_required") // which the host drops
		s.set(func() { s.asking = false })
		w.Unknown(h.Tool("write"))
		w.Lacks(w.NotRun(h.Tool("write")).Text(), "the task's result")
	})
}

func TestTaskThatIsCollectedByAHostThatTimesOutLosesNoResult(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h := serveTasks(w, 5*time.Minute).start()
		h.Begin("write")
		w.Sleep(time.Minute)
		h.Close()
		h = w.Connect()
		w.OK(h.Tool("upsert"))
		call := h.Begin("write")
		w.Sleep(time.Minute)
		call.TimeOut()
		w.Sleep(5 * time.Minute)
		w.Mentions(h.Tool("write").Text(), "the task's result")
		w.Ran("write", 1)
	})
}

func TestNextCopyCollectsATaskThatEndedUnseen(t *testing.T) {
	mcptest.Each(t, mcptest.ModernServers, func(w *world) {
		w.Config.StateDir = w.TempDir()
		h := serveTasks(w, 90*time.Second).start()
		call := h.Begin("write")
		w.Sleep(time.Minute)
		call.TimeOut()
		w.Sleep(time.Minute)
		h.Close()
		h = w.Connect()
		w.Equal("the repeat", h.Tool("write").Text(), "the task's result")
		w.OK(h.Tool("write"))
		w.Ran("write", 2)
	})
}

func TestKillAfterATasksQuestionLeavesTheTaskToTheNextCopy(t *testing.T) {
	mcptest.Run(t, mcptest.AllModern, func(w *world) {
		w.Capabilities, w.Config.StateDir = `{"roots":{}}`, w.TempDir()
		s := serveTasks(w, 5*time.Minute)
		s.asking = true
		h := s.start()
		state := h.Tool("write").Get("result", "requestState")
		s.set(func() { s.asking = false })
		h.Send("tools/call", `{"name":"write","arguments":{},"inputResponses":{"q":{"roots":[]}},"requestState":`+state+`}`)
		w.Sleep(time.Minute)
		asKilled := w.TempDir()
		rig.Check(w, os.CopyFS(asKilled, os.DirFS(w.Config.StateDir)))
		h.Close()
		w.Config.StateDir = asKilled
		w.Equal("the repeat", w.Connect().Tool("write").Text(), "the task's result")
		w.Ran("write", 1)
	})
}

func TestTimeOutOfARepeatThatWaitsForTheServerCancelsNoTask(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		h := serveTasks(w, 10*time.Minute).start()
		call := h.Begin("write")
		w.Sleep(time.Minute)
		w.Server.Network.FailDials(os.ErrDeadlineExceeded)
		w.Server.Network.Reset()
		w.Unknown(call.Wait())
		repeat := h.Begin("write")
		w.Sleep(30 * time.Second)
		repeat.TimeOut()
		w.Sleep(5 * time.Second)
		w.Server.Start()
		w.Sleep(20 * time.Second)
		w.Seen("tasks/cancel", 0)
		w.Mentions(h.Tool("write").Text(), "the task's result")
	})
}

func TestTaskOutlastsABusyServerThatAnswersInJSONRPC(t *testing.T) {
	mcptest.Cases(t, map[string]int{"403": 403, "408": 408, "429": 429, "500": 500, "503": 503}, func(w *world, status int) {
		s := serveTasks(w, 0)
		for _, method := range []string{"tasks/get", "tasks/result"} {
			time.AfterFunc(30*time.Second, w.Server.Always(method, mcptest.Status(status, mcptest.Error("$ID", -32000, "try again later"))))
		}
		w.Equal("the result", s.start().Tool("write").Text(), "the task's result")
	}, withTasks...)
}

func TestQuestionIsAskedAgainIfItsAnswerWasNotTaken(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Capabilities = `{"roots":{}}`
		s := serveTasks(w, 0)
		s.asking = true
		w.Server.Next("tasks/update", func(r *request) { r.Fail(-32602, "the roots are not valid") },
			func(r *request) { s.set(func() { s.asking = false }); r.Finish() })
		h := s.start()
		h.Replies("roots/list", `{"roots":[]}`)
		w.Equal("the result", h.Tool("write").Text(), "the task's result")
	})
}

func TestNextCopyCollectsATaskWhoseQuestionWasOpenAtShutdown(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Capabilities, w.Config.StateDir = `{"roots":{}}`, w.TempDir()
		s := serveTasks(w, time.Minute)
		s.asking = true
		h := s.start()
		h.Begin("write")
		w.Sleep(10 * time.Second)
		h.Close()
		w.Seen("tasks/cancel", 0)
		s.set(func() { s.asking = false })
		w.Equal("the repeat", w.Connect().Tool("write").Text(), "the task's result")
		w.Ran("write", 1)
	})
}

func TestOtherIdentityGetsNoTask(t *testing.T) {
	mcptest.Each(t, withTasks, func(w *world) {
		w.Config.StateDir, w.Config.Identity = w.TempDir(), "staging"
		h := serveTasks(w, 2*time.Minute).start()
		call := h.Begin("write", order)
		w.Sleep(time.Minute)
		call.TimeOut()
		w.Settle()
		w.Config.Identity = "production"
		w.Lacks(w.NotRun(w.Connect().Tool("write", order)).Text(), "the task's result")
	})
}

func TestOtherIdentitysCallLeavesATaskToItsOwner(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Config.StateDir, w.Config.Identity = w.TempDir(), "staging"
		call := serveTasks(w, 2*time.Minute).start().Begin("write", order)
		w.Sleep(time.Minute)
		call.TimeOut()
		w.Settle()
		w.Config.Identity = "production"
		other := w.Connect()
		w.NotRun(other.Tool("write", order))
		second := other.Begin("write", order)
		w.Sleep(time.Second)
		w.Config.Identity = "staging"
		w.Equal("the owner's repeat", w.Connect().Tool("write", order).Text(), "the task's result")
		w.OK(second.Wait())
		w.Ran("write", 2)
	})
}

func TestAnswerToATaskIsSentAgainAfterAPassingError(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Capabilities = `{"roots":{}}`
		s := serveTasks(w, 0)
		s.asking = true
		busy := func(r *request) { r.Fail(-32603, "the database is busy") }
		w.Server.Next("tasks/update", busy, busy, func(r *request) { s.set(func() { s.asking = false }); r.Finish() })
		h := s.start()
		h.Replies("roots/list", `{"roots":[]}`)
		w.Equal("the result", h.Tool("write").Text(), "the task's result")
		h.Only("roots/list")
	})
}

func TestTaskThatHasTakenItsAnswerAndRefusesItAgainIsCollected(t *testing.T) {
	mcptest.Run(t, mcptest.Translated, func(w *world) {
		w.Capabilities = `{"roots":{}}`
		s := serveTasks(w, 0)
		s.asking = true
		w.Server.Next("tasks/update", func(r *request) { s.set(func() { s.asking = false }); r.Cut() })
		w.Server.Always("tasks/update", func(r *request) { r.Fail(-32600, "the task is not waiting for input") })
		h := s.start()
		h.Replies("roots/list", `{"roots":[]}`)
		answer := h.Tool("write")
		w.Equal("the result", answer.Text(), "the task's result")
		w.Between("the call", answer.Took, 0, 10*time.Second)
	})
}

func TestTasksOwnErrorMayComeWithA403(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		s := serveTasks(w, 0)
		s.final = `"status":"failed"`
		w.Server.Always("tasks/result", mcptest.Status(403, mcptest.Error("$ID", -32003, "you may not edit this project")))
		w.Equal("the code", s.start().Tool("write").Code(), -32003)
	})
}
