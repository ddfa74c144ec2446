package bridge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	guardFor = 10 * time.Minute
	// No person reads a question and dismisses it this quickly.
	reflexTime = time.Second

	// These mark the guard's own round with a modern host. The server never sees them.
	statePrefix = "mcp-tether/repeat/"
	questionKey = "mcp-tether/repeat"

	mayHaveRunBefore = "An identical call a short while ago may already have run"
)

// guard stands between a write that may have run and its repeat, which models and hosts send by reflex.
type guard struct {
	*bridge
	records *journal.Guards
	armed   atomic.Bool // by this process, ever. Spares ordinary calls the mutex

	mu     sync.Mutex // guards the rest
	events map[journal.CallKey]guardEvents
	rounds map[string]round // by the state that a modern host is to echo
}

// guardEvents are what this process knows of a guarded call beyond the journal. They are in the link's sequence.
type guardEvents struct {
	since            time.Time
	warnedAt, heldAt int64
	checked          bool
}

// A round is a question to a modern host, and what the call carried before it.
type round struct {
	asked            time.Time
	call             journal.CallKey
	responses, state jsonrpc.Value
}

// A verdict is what came of asking a person about a repeat.
type verdict int

const (
	unasked verdict = iota
	approved
	declined
	dismissed
	nobodyThere
)

func (g *guard) isOff() bool { return g.config.RepeatGuard == reconnect.GuardOff }

// armOnce is arm for a call whose cancellation and whose end both get here.
func (g *guard) armOnce(c *call) {
	if c.request.Method == jsonrpc.CallTool && !c.guarded.Swap(true) {
		g.arm(c.key)
	}
}

// arm notes a write that may have run without the host learning how it went.
func (g *guard) arm(key journal.CallKey) {
	if g.isOff() {
		return
	}
	g.armed.Store(true)
	g.records.Arm(key)
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.events, func(_ journal.CallKey, e guardEvents) bool { return time.Since(e.since) > guardFor })
	g.events[key] = guardEvents{since: time.Now(), warnedAt: g.link.Now()}
}

// hold lets the next repeat through.
func (g *guard) hold(key journal.CallKey) {
	if g.isOff() {
		return
	}
	g.records.Hold(key)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.events[key] = guardEvents{since: time.Now(), heldAt: g.link.Now()}
}

func (g *guard) release(key journal.CallKey) {
	if g.isOff() {
		return
	}
	g.records.Release(key)
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.events, key)
}

func (g *guard) serve(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	m, verdict := g.takeVerdict(c, m)
	tool, _ := g.link.Catalog.Tool(c.tool())
	facts := g.link.Facts(m)
	if kind, _ := g.config.Policy.Kind(facts, tool.Hints); kind == classify.Write && !g.isOff() && !continuesTask(m) {
		earlier, found := g.records.Find(c.key)
		if found && earlier.Task.ID != "" && !era.TakesTask(m) {
			return g.collect(ctx, c, m, earlier, next)
		}
		if found || verdict == declined || verdict == dismissed {
			if objection := g.check(ctx, c, m, earlier, verdict); objection != nil {
				return notRun(objection)
			}
		}
	}
	result := next(ctx, c, m)
	switch {
	case mayHaveRun(result) && result.Kind == classify.Write:
		g.armOnce(c)
	case g.armed.Load() && result.End == classify.Deliver && result.Answer != nil && !isFailure(result.Answer) && !era.NeedsInput(result.Answer):
		g.noteCheck(c, facts, tool.Hints)
	}
	return result
}

// noteCheck counts a call that succeeded as the check that the warnings before it asked for.
func (g *guard) noteCheck(c *call, facts classify.Request, hints classify.Hints) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.events) == 0 || !g.config.Policy.IsCheck(facts, hints, g.link.Catalog.Annotated()) {
		return
	}
	for key, e := range g.events {
		if key.Tool != c.key.Tool && e.warnedAt < c.began() {
			e.checked = true
			g.events[key] = e
		}
	}
}

// collect serves a repeat from the task of the earlier call, which may be another process's.
func (g *guard) collect(ctx context.Context, c *call, m *jsonrpc.Message, earlier journal.Guarded, next handler) reconnect.Result {
	running := &task{call: c, Task: earlier.Task, kind: classify.Write}
	c.task.Store(running)
	overtaken := g.lastWrite.Load() > earlier.Since.UnixNano()
	result := next(ctx, c, m)
	if result.End != classify.Deliver || result.Answer == nil {
		g.arm(c.key)
		return result
	}
	ended := classify.Earlier{Kind: classify.Write, Overtaken: overtaken}
	if !running.seenRunning {
		ended.Age = time.Since(earlier.Since)
	}
	if classify.RepeatOf(ended) == classify.Hold && !era.NeedsInput(result.Answer) {
		defer result.Close()
		return c.holdQuoting(result.Answer)
	}
	g.release(c.key)
	return result
}

// check returns the answer to a repeat that must not go on, or nil.
func (g *guard) check(ctx context.Context, c *call, m *jsonrpc.Message, earlier journal.Guarded, verdict verdict) *jsonrpc.Message {
	const cause = "repeat of a write that may have run"
	if verdict == unasked && !earlier.Held && g.config.RepeatGuard != reconnect.GuardHold && g.host.canElicit(m) {
		question, asked := g.question(c, earlier), time.Now()
		if era.RevisionOf(m) != "" {
			questions := jsonrpc.Value(nil).With(jsonrpc.Quote(question.Method), questionKey, "method").With(question.Params, questionKey, "params")
			return jsonrpc.NewResult(era.InputRequired(questions, g.beginRound(c, m)))
		}
		if verdict = dismissed; ctx.Err() == nil {
			if answer := <-g.host.Ask(ctx, question); answer != nil {
				verdict = verdictOf(answer.Result, asked)
			}
		}
	}
	g.mu.Lock()
	known := g.events[c.key]
	g.mu.Unlock()
	switch {
	case verdict == declined:
		return c.held(cause, mayHaveRunBefore+", and the user declined to repeat it. Ask the user how to go on.")
	case verdict == dismissed:
		return c.held(cause, mayHaveRunBefore+", and nobody confirmed the repeat. Calling again will ask the user again.")
	// A repeat that was on its way when the first was held has not read the explanation.
	case verdict == approved, known.checked, earlier.Held && c.began() > known.heldAt:
		g.release(c.key)
		return nil
	case !earlier.Held:
		g.hold(c.key)
	}
	return c.held(cause, mayHaveRunBefore+". Check whether it took effect. If it did not, call again and it will be sent.")
}

func (g *guard) question(c *call, earlier journal.Guarded) *jsonrpc.Message {
	const longestArguments = 600
	arguments := c.request.Field("arguments")
	shown := text.Sanitize(string(arguments[:min(len(arguments), longestArguments)]))
	if len(arguments) > longestArguments {
		shown += "…"
	}
	words := fmt.Sprintf("mcp-tether: the tool %q of %s was called with the same arguments at %s, and may already have run. Run it again?\n\nArguments: %s",
		c.tool(), g.link.Origin, earlier.Since.Local().Format(time.TimeOnly), cmp.Or(shown, "none"))
	params := jsonrpc.Value(`{"requestedSchema":{"type":"object","properties":{}}}`).With(jsonrpc.Quote(words), "message")
	return jsonrpc.NewRequest(jsonrpc.Elicit, params)
}

func (g *guard) beginRound(c *call, m *jsonrpc.Message) (state string) {
	state = statePrefix + rand.Text()
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.rounds, func(_ string, r round) bool { return time.Since(r.asked) > 24*time.Hour })
	g.rounds[state] = round{time.Now(), c.key, bytes.Clone(m.Field("inputResponses")), bytes.Clone(m.Field("requestState"))}
	return state
}

// takeVerdict reads a modern host's answer to the guard, and returns the request as it was before the question.
func (g *guard) takeVerdict(c *call, m *jsonrpc.Message) (*jsonrpc.Message, verdict) {
	state := m.Field("requestState").Text()
	if !strings.HasPrefix(state, statePrefix) {
		return m, unasked
	}
	g.mu.Lock()
	round, known := g.rounds[state]
	delete(g.rounds, state)
	g.mu.Unlock()
	verdict := verdictOf(m.Field("inputResponses").Get(questionKey), round.asked)
	if !known || round.call != c.key { // a yes counts once, and for the call that it was asked about
		verdict = dismissed
	}
	return era.Continuation(m, round.responses, round.state), verdict
}

// verdictOf knows that hosts without a person answer with an error, or with "cancel" at once.
func verdictOf(result jsonrpc.Value, asked time.Time) verdict {
	switch action := result.Get("action"); {
	case action.Is("accept"):
		return approved
	case action.Is("decline"):
		return declined
	case action.Is("cancel") && time.Since(asked) > reflexTime:
		return dismissed
	}
	return nobodyThere
}
