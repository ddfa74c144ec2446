package bridge

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	// batchWindow is how long after a notice a call may still have been made without it: hosts send calls in batches.
	batchWindow = 2 * time.Second
	// maxNamed bounds the tools that a notice names.
	maxNamed = 12
)

// reset keeps "delete_all" from following a "use_project staging" that a lost session has forgotten.
type reset struct {
	policy classify.Policy

	mu      sync.Mutex // guards the rest
	session session.Session
	called  toolNames // in that session
	lost    toolNames // in sessions that are gone, until the model has seen the notice
	added   bool      // the notice has been added to a result where the model may not see it
	seen    toolNames // that the last notice named
	seenAt  time.Time
	seenIn  string                    // the id of the call whose answer had it
	held    map[journal.CallKey]int64 // since then, and when
}

// toolNames are the first few, and always one that may have left state if there is any.
type toolNames []string

func (t toolNames) with(names ...string) toolNames {
	for _, name := range names {
		if !slices.Contains(t, name) && (len(t) < maxNamed || !slices.ContainsFunc(t, classify.MayLeaveState) && classify.MayLeaveState(name)) {
			t = append(t, name)
		}
	}
	return t
}

func (t toolNames) notice() string {
	quoted := make([]string, len(t))
	for i, name := range t {
		quoted[i] = strconv.Quote(name)
	}
	return fmt.Sprintf("The server's session was reset, so anything that earlier calls (%s) selected or opened is gone. Set that up again if you rely on it.",
		strings.Join(quoted, ", "))
}

// look notices the end of the session. The caller holds mu.
func (r *reset) look() {
	if r.session != nil && r.session.Context().Err() != nil {
		r.lost, r.session, r.called, r.added = r.lost.with(r.called...), nil, nil, false
	}
}

// unseenBy returns the tools of lost sessions that the call was made without knowledge of. The caller holds mu.
func (r *reset) unseenBy(c *call) toolNames {
	if r.look(); r.lost == nil && c.arrived.Before(r.seenAt.Add(batchWindow)) {
		if heldAt, held := r.held[c.key]; !held || c.readAt < heldAt {
			return r.seen
		}
	}
	return r.lost
}

func (r *reset) isUnseenBy(c *call) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unseenBy(c) != nil
}

func (r *reset) markSeen(c *call) {
	r.seen, r.seenAt, r.seenIn, r.held, r.lost = r.lost, time.Now(), c.id, map[journal.CallKey]int64{}, nil
}

// unseen takes the notice for unseen if the host gave up on the answer that had it.
func (r *reset) unseen(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id == r.seenIn && time.Since(r.seenAt) <= crossingTime {
		r.lost, r.added = r.lost.with(r.seen...), false
	}
}

// noteHeld releases the repeat of a call whose answer has the notice.
func (r *reset) noteHeld(c *call) {
	if r.lost != nil {
		r.markSeen(c)
	}
	r.held[c.key] = c.link.Now()
}

// hold answers a call that may rely on state that is gone.
func (r *reset) hold(c *call, m *jsonrpc.Message, tool catalog.Tool) *jsonrpc.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	unseen := r.concerns(c, m, tool)
	if unseen == nil {
		return nil
	}
	if !c.settled.Load() {
		r.noteHeld(c)
	}
	return c.held("the session was reset", unseen.notice()+" Calling again will run it.")
}

// stopsReplay reports whether a write that is safe to repeat would now run without the state that it relied on.
func (r *reset) stopsReplay(c *call, m *jsonrpc.Message, tool catalog.Tool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.concerns(c, m, tool) != nil
}

// concerns returns the tools whose lost state the call may rely on. The caller holds mu.
func (r *reset) concerns(c *call, m *jsonrpc.Message, tool catalog.Tool) toolNames {
	if unseen := r.unseenBy(c); unseen != nil && r.policy.Holds(c.link.Facts(m), tool.Hints, unseen) {
		return unseen
	}
	return nil
}

// note remembers that the call may have run in the session that it was sent in.
func (r *reset) note(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteLocked(c)
}

func (r *reset) noteLocked(c *call) {
	sent := c.sent.Load()
	switch r.look(); {
	case r.policy.SessionState == classify.StateNone, sent == nil, sent.session == nil, !sent.session.Terms().KeepsState():
	case sent.session.Context().Err() != nil:
		r.lost = r.lost.with(c.tool())
	default:
		r.session, r.called = sent.session, r.called.with(c.tool())
	}
}

// serve notes the tools that each session has run, and adds the notice to the next result.
func (r *reset) serve(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	result := next(ctx, c, m)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch unseen := r.unseenBy(c); {
	case unseen == nil, !result.Succeeded(), c.settled.Load():
	case result.End == classify.ReportNotRun && isFailure(result.Answer):
		if r.held[c.key] < c.began() { // another step has held it, and said that calling again will run it
			result.Answer = withNotice(result.Answer, unseen)
			r.noteHeld(c)
		}
	case r.lost != nil && result.Answer.Field("content").IsArray():
		// Some hosts show nothing but the structuredContent of a success.
		visible := isFailure(result.Answer) || !result.Answer.Field("structuredContent").IsSet()
		if visible || !r.added {
			result.Answer = withNotice(result.Answer, unseen)
		}
		if r.added = true; visible {
			r.markSeen(c)
		}
	}
	if result.End != classify.ReportNotRun {
		r.noteLocked(c)
	}
	return result
}

// withNotice adds a block to a result. Of a failure some hosts show only the first, so there it extends that.
func withNotice(answer *jsonrpc.Message, lost toolNames) *jsonrpc.Message {
	content, notice := answer.Field("content"), "mcp-tether: "+lost.notice()
	for _, first := range content.Members() {
		if text := first.Get("text"); text.IsString() && isFailure(answer) {
			return answer.Edited(text.Extending("\n" + notice))
		}
		break
	}
	return answer.Edited(content.Appending(era.TextBlock(notice)))
}
