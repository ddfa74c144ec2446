package bridge

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	guardFor         = journal.GuardFor
	mayHaveRunBefore = "An identical call a short while ago may already have run"
)

// guard stands between a write that may have run and its repeat, which models and hosts send by reflex.
type guard struct {
	*bridge
	records    *journal.Guards
	armedUntil atomic.Int64 // by this process, in Unix seconds. Spares ordinary calls the look for a check

	mu       sync.Mutex // guards the rest
	events   map[journal.CallKey]guardEvents
	prunedAt time.Time
	checks   map[string]int64 // by tool: when the last call began that counts as a check
	rounds   map[string]round // by the state that a modern host is to echo
}

// guardEvents are what this process knows of a guarded call beyond the journal. They are in the link's sequence.
type guardEvents struct {
	since            time.Time
	warnedAt, heldAt int64
}

func (g *guard) isOff() bool { return g.config.RepeatGuard == reconnect.GuardOff }

// armOnce is arm for a call whose cancellation and whose end both get here.
func (g *guard) armOnce(c *call) {
	if c.request.Method == jsonrpc.CallTool && !c.guarded.Swap(true) {
		g.arm(c.key)
	}
}

// arm notes a write that may have run without the host learning how it went.
func (g *guard) arm(key journal.CallKey) {
	if !g.isOff() {
		g.armedUntil.Store(time.Now().Add(guardFor).Unix())
		g.records.Arm(key)
		g.note(key, guardEvents{since: time.Now(), warnedAt: g.link.Now()})
	}
}

// hostLeft guards a write for the time that it may still take: its host may be back, with another copy, before that.
func (g *guard) hostLeft(c *call) {
	if c.request.Method == jsonrpc.CallTool && c.upstream.AtRisk() && !g.isOff() {
		c.unguard = g.records.ArmForNow(c.key)
	}
}

// answered takes the end of a call whose answer was due. A write's result, or a hold, counts only if the host has seen it.
func (g *guard) answered(c *call, result reconnect.Result, seen bool) {
	switch {
	case !seen && c.request.Method == jsonrpc.CallTool && (c.upstream.AtRisk() || c.heldOnce):
		g.arm(c.key)
	case c.unguard != nil && !mayHaveRun(result):
		c.unguard()
	}
	g.records.Flush()
}

// hold lets the next repeat through.
func (g *guard) hold(c *call) {
	if !g.isOff() {
		c.heldOnce = true
		g.note(c.key, guardEvents{since: time.Now(), heldAt: g.link.Now()}) // first, for a repeat that finds the record
		// After a kill, a hold that the host never saw must not let the next repeat through.
		c.afterAnswer = g.records.HoldHere(c.key)
	}
}

func (g *guard) note(key journal.CallKey, events guardEvents) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.prunedAt) > guardFor {
		g.prunedAt = time.Now()
		maps.DeleteFunc(g.events, func(_ journal.CallKey, e guardEvents) bool { return time.Since(e.since) > guardFor })
	}
	g.events[key] = events
}

func (g *guard) release(key journal.CallKey) {
	if !g.isOff() {
		g.records.Release(key)
	}
}

// releaseWithAnswer keeps the guard on disk until the host has the result: the bridge may be killed before that.
func (g *guard) releaseWithAnswer(c *call) {
	if !g.isOff() {
		c.afterAnswer = g.records.ReleaseHere(c.key)
	}
}

func (g *guard) serve(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	m, verdict := g.takeVerdict(c, m)
	tool, listed := g.link.Catalog.Tool(c.tool())
	facts := g.link.Facts(m)
	if kind, _ := g.config.Policy.Kind(facts, tool.Hints); kind == classify.Write && !g.isOff() && !continuesTask(m) {
		earlier, found := g.records.Find(c.key, c.arrived)
		if found && !earlier.Held && earlier.Task.ID != "" && !era.TakesTask(m) {
			return g.collect(ctx, c, m, earlier, next)
		}
		if found || verdict == declined || verdict == dismissed {
			if objection := g.object(ctx, c, m, earlier, verdict); objection != nil {
				return notRun(objection)
			}
		}
		if earlier.Task.ID != "" { // or a repeat of this call could collect it
			g.records.SetTask(c.key, journal.Task{})
		}
	}
	result := next(ctx, c, m)
	switch {
	case mayHaveRun(result) && result.Kind == classify.Write:
		g.armOnce(c)
	case c.arrived.Unix() <= g.armedUntil.Load() && isSuccess(result) && g.config.Policy.IsCheck(facts, tool.Hints, !listed || g.link.Catalog.Annotated()):
		g.mu.Lock()
		defer g.mu.Unlock()
		g.checks[c.key.Tool] = max(g.checks[c.key.Tool], c.began())
	}
	return result
}

func isSuccess(result reconnect.Result) bool {
	return result.End == classify.Deliver && result.Answer != nil && !isFailure(result.Answer) && !era.NeedsInput(result.Answer)
}

// object returns the answer to a repeat that must not go on, or nil.
func (g *guard) object(ctx context.Context, c *call, m *jsonrpc.Message, earlier journal.Guarded, verdict verdict) *jsonrpc.Message {
	const cause = "repeat of a write that may have run"
	if verdict == unasked && !g.hasHeld(c, earlier) && g.config.RepeatGuard != reconnect.GuardHold && g.host.canElicit(m) {
		if era.RevisionOf(m) != "" {
			return g.askInRound(c, m, earlier)
		}
		verdict = g.ask(ctx, c, earlier)
	}
	switch {
	case verdict == declined:
		return c.held(cause, mayHaveRunBefore+", and the user declined to repeat it. Ask the user how to go on.")
	case verdict == dismissed, c.settled.Load(): // the one hold is not spent on a call that nobody awaits
		return c.held(cause, mayHaveRunBefore+", and nobody confirmed the repeat. Calling again will ask the user again.")
	case verdict == approved, g.isDeliberate(c, earlier):
		g.release(c.key)
		return nil
	case !earlier.Held:
		g.hold(c)
	}
	return c.held(cause, mayHaveRunBefore+". Check whether it took effect. If it did not, call again and it will be sent.")
}

// hasHeld reports whether this copy has held the call, and so has found nobody to ask.
func (g *guard) hasHeld(c *call, earlier journal.Guarded) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return earlier.Held && g.events[c.key].heldAt != 0
}

// isDeliberate reports whether the model has been held, or has checked with another tool since it was warned.
func (g *guard) isDeliberate(c *call, earlier journal.Guarded) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	known := g.events[c.key]
	if earlier.Held {
		return c.readAt > known.heldAt // one that was on its way then has not read the explanation
	}
	if known.warnedAt == 0 || earlier.Since.Sub(known.since) > time.Millisecond { // the last warning was another copy's
		return false
	}
	for tool, began := range g.checks {
		if tool != c.key.Tool && began > known.warnedAt {
			return true
		}
	}
	return false
}

// collect serves a repeat from the task of the earlier call, which may be another process's.
func (g *guard) collect(ctx context.Context, c *call, m *jsonrpc.Message, earlier journal.Guarded, next handler) reconnect.Result {
	running := newTask(c, earlier.Task, classify.Write)
	if running.join(); c.settled.Load() { // its host left before there was anything to run on
		return notRun(nil)
	}
	c.task.Store(running)
	ended := classify.Earlier{Kind: classify.Write, Overtaken: g.lastWrite.Load() > earlier.Since.UnixNano()}
	result := next(ctx, c, m)
	if result.End != classify.Deliver || result.Answer == nil {
		// If a server that is there does not give the task up, the call must not stay blocked for ever.
		if status := g.link.Status(); ctx.Err() == nil && status.Session != nil && status.Outage == nil && !status.SigningIn {
			g.records.SetTask(c.key, journal.Task{})
		}
		g.armOnce(c)
		return result
	}
	if !running.seenRunning {
		ended.Age = time.Since(earlier.Since)
	}
	switch {
	case c.settled.Load(): // the result is kept for the next repeat
	case classify.RepeatOf(ended) == classify.Hold && !era.NeedsInput(result.Answer):
		defer result.Close()
		return c.holdQuoting(result.Answer)
	default:
		g.releaseWithAnswer(c)
	}
	return result
}
