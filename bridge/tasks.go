package bridge

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	// taskPrefix marks the round in which a task's questions go to the host. The server never sees it.
	taskPrefix = "mcp-tether/task/"

	defaultPoll, shortestPoll, longestPoll = time.Second, 50 * time.Millisecond, time.Minute
	// recordEvery keeps a running task's record fresh enough for the next copy of the bridge to collect it.
	recordEvery = 30 * time.Second
)

// tasks runs a tool as a task for a host that knows none, and gives it a plain result.
type tasks struct {
	*bridge
	running sync.Map // each *task by its id
}

// A task is the work of one call at the server.
type task struct {
	call *call
	journal.Task
	in          session.Session // that started it, while that lives
	kind        classify.Kind
	interval    time.Duration
	seenRunning bool
	answered    map[string]bool // the keys of its questions; a poll may list them a while longer

	mu     sync.Mutex
	status string // the last message
}

func newTask(c *call, at journal.Task, kind classify.Kind) *task {
	return &task{call: c, Task: at, kind: kind, answered: map[string]bool{}}
}

// join makes the call stand for the task, in the journal too.
func (t *task) join() {
	c := t.call
	if t.kind == classify.Write && !c.upstream.AtRisk() {
		c.link.Journal.Sending(c.upstream.Record)
	}
	c.rejoin(t.kind)
}

// askForTask returns a tool call that may be answered with a task.
func askForTask(m *jsonrpc.Message, tool catalog.Tool, terms *session.Terms) *jsonrpc.Message {
	switch {
	case tool.TakesTask && !terms.IsModern() && !era.TakesTask(m) && era.HasLegacyTasks(terms.Offers()):
		return m.Edited(m.SettingParam("task", jsonrpc.Value("{}")))
	case terms.Hello.IsModern() && terms.MayHaveTasks() && !era.TakesTask(m) && era.RevisionOf(m) != "":
		return era.DeclaringTasks(m) // the session does so for a legacy host
	}
	return m
}

func continuesTask(m *jsonrpc.Message) bool {
	return strings.HasPrefix(m.Field("requestState").Text(), taskPrefix)
}

func (ts *tasks) serve(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	t := c.task.Load()
	if id, continues := strings.CutPrefix(m.Field("requestState").Text(), taskPrefix); continues && t == nil { // a modern host's next round
		tool, _ := ts.link.Catalog.Tool(c.tool())
		kind, _ := ts.config.Policy.Kind(classify.Request{Method: m.Method, Tool: c.tool()}, tool.Hints)
		t = newTask(c, journal.Task{ID: id}, kind)
	}
	if t != nil {
		return ts.rejoin(ctx, t, m)
	}
	result := next(ctx, c, m)
	if result.End != classify.Deliver || !result.Succeeded() || era.TakesTask(m) {
		return result
	}
	created := era.CreatedTask(result.Answer)
	if created.ID == "" {
		return result
	}
	result.Close()
	t = newTask(c, journal.Task{ID: created.ID, Session: result.Session.Terms().ID}, result.Kind)
	t.in = result.Session
	ts.reset.note(c)
	c.sent.Store(c.newAttempt(nil, t.kind, c.sent.Load().writes)) // a task may outlive its session
	ts.note(t, created)
	if !created.IsOver() && result.Session.Terms().IsModern() {
		return ts.await(ctx, t, result.Session, t.interval)
	}
	return ts.await(ctx, t, result.Session, 0)
}

// rejoin goes on with a task that an earlier round or call has started.
func (ts *tasks) rejoin(ctx context.Context, t *task, m *jsonrpc.Message) reconnect.Result {
	t.join() // before any wait, so that a time-out or a kill finds the call at risk
	connected := ts.link.Connect(ctx, reconnect.ForHost)
	if connected.Session == nil {
		return ts.cutOff(ctx, t, connected.Problem)
	}
	if terms := *connected.Session.Terms(); t.in == nil && t.Session != "" && t.Session != terms.ID && terms.Protocol == classify.Streamable {
		terms.ID = t.Session
		t.in = ts.link.Dialer.New(ts.callsCtx, terms, connected.Session.Route())
		defer t.in.End()
	}
	if responses := m.Field("inputResponses"); continuesTask(m) {
		update := ts.update(ctx, t, responses)
		if update.Answer == nil {
			return ts.cutOff(ctx, t, update.Problem)
		}
		for key := range responses.Members() {
			t.answered[key.Text()] = update.Succeeded() // or the task would wait for it for ever
		}
	} else if !connected.Session.Terms().IsModern() { // to learn whether it ended long ago
		ts.poll(ctx, t).Close()
	}
	return ts.await(ctx, t, connected.Session, 0)
}

// await returns the task's result, or a round of its questions.
func (ts *tasks) await(ctx context.Context, t *task, s session.Session, firstPollAfter time.Duration) (result reconnect.Result) {
	t.call.task.Store(t)
	ts.running.Store(t.ID, t)
	ts.record(t, t.Task)
	stopRecording := every(ctx, recordEvery, func(context.Context) { ts.record(t, t.Task) })
	var over bool
	if wait.Sleep(ctx, firstPollAfter); s.Terms().IsModern() {
		result, over = ts.pollToEnd(ctx, t)
	} else {
		result, over = ts.fetchResult(ctx, t)
	}
	if stopRecording(); isWithdrawn(ctx) {
		result.Close()
		return ts.giveUp(ctx, t, result.Problem)
	}
	// A result that no host awaits stays on record for the next copy of the bridge.
	if unseen := result.End == classify.Deliver && t.call.settled.Load(); over && !unseen {
		ts.record(t, journal.Task{})
	}
	if over || !errors.Is(context.Cause(ctx), reconnect.ErrClosed) {
		ts.running.Delete(t.ID)
	}
	result.Kind = t.kind
	return result
}

// every does the work at intervals in the background, until stop returns.
func every(ctx context.Context, interval time.Duration, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var worker sync.WaitGroup
	worker.Go(func() {
		for wait.Sleep(ctx, interval) {
			work(ctx)
		}
	})
	return func() {
		cancel()
		worker.Wait()
	}
}

// record lets the next copy of the bridge collect a write. A read can simply run anew.
func (ts *tasks) record(t *task, state journal.Task) {
	if t.kind == classify.Write && !ts.guard.isOff() {
		ts.guard.records.SetTask(t.call.key, state)
	}
}

// areLeft reports whether a task has outlived the calls at shutdown.
func (ts *tasks) areLeft() bool {
	for range ts.running.Range {
		return true
	}
	return false
}

func (ts *tasks) note(t *task, state era.Task) {
	t.interval = min(max(cmp.Or(state.PollInterval, t.interval, defaultPoll), shortestPoll), longestPoll)
	t.seenRunning = t.seenRunning || !state.IsOver()
	ts.report(t, state)
}

// report passes a new status message to the host as progress.
func (ts *tasks) report(t *task, state era.Task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if state.Message != "" && state.Message != t.status {
		t.status = state.Message
		if notification := ts.progress.ofStatus(t.call, state.Message); notification != nil {
			ts.host.Notify(notification)
		}
	}
}

// takeStatus reports whether a notification of status is about one of the bridge's own tasks.
func (ts *tasks) takeStatus(notification *jsonrpc.Message) bool {
	state := era.TaskOf(notification.Params)
	t, own := ts.running.Load(state.ID)
	if own {
		ts.report(t.(*task), state)
	}
	return own
}

func (t *task) unknown(problem transport.Problem) reconnect.Result {
	if t.kind == classify.Read {
		return reconnect.Result{End: classify.ReportFailed, Kind: t.kind, Problem: problem}
	}
	return reconnect.Result{End: classify.ReportUnknown, Kind: t.kind, Problem: problem}
}

// cutOff ends a call that cannot reach its task. Unless the host has cancelled, a repeat may yet collect it.
func (ts *tasks) cutOff(ctx context.Context, t *task, problem transport.Problem) reconnect.Result {
	if isWithdrawn(ctx) {
		return ts.giveUp(ctx, t, problem)
	}
	return t.unknown(problem)
}

// giveUp cancels a task, unless the next copy of the bridge may collect it.
func (ts *tasks) giveUp(ctx context.Context, t *task, problem transport.Problem) reconnect.Result {
	if isWithdrawn(ctx) || !ts.host.hasLeft() {
		ts.record(t, journal.Task{})
		ts.running.Delete(t.ID)
		ts.ask(ts.callsCtx, t, jsonrpc.CancelTask, nil).Close()
	}
	return t.unknown(problem)
}
