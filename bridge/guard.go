package bridge

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	guardFor = 10 * time.Minute

	// These mark the guard's own round with a modern host. The server never sees them.
	statePrefix = "mcp-tether/repeat/"
	questionKey = "mcp-tether/repeat"
)

// guard stands between a write that may have run and its repeat, which models and hosts send by reflex.
type guard struct {
	host     *host
	sequence atomic.Int64
	watching atomic.Bool // spares ordinary calls the fingerprint

	mu        sync.Mutex // guards the rest
	watched   map[fingerprint]watched
	rounds    map[string]round // by the state that a modern host is to echo
	checkedAt int64            // the start of the latest tool call that succeeded
	sweptAt   time.Time
}

type fingerprint [sha256.Size]byte

type watched struct {
	since    time.Time
	warnedAt int64
	heldAt   int64 // when a repeat was held, if one was
}

// A round is a question to a modern host, and what the call carried before it.
type round struct {
	since            time.Time
	call             fingerprint
	responses, state jsonrpc.Value
}

// A verdict is what a person has said of a repeat.
type verdict int

const (
	unasked verdict = iota
	approved
	declined
)

func (g *guard) now() int64 { return g.sequence.Add(1) }

// fingerprintOf is the same for arguments that differ only in order, spacing or escapes.
func fingerprintOf(request *jsonrpc.Message) fingerprint {
	var arguments any
	decoder := json.NewDecoder(bytes.NewReader(request.Field("arguments")))
	decoder.UseNumber()
	if err := decoder.Decode(&arguments); err != nil && request.Field("arguments") != nil {
		arguments = string(request.Field("arguments")) // too deep to decode
	} else if arguments == nil {
		arguments = struct{}{}
	}
	return sha256.Sum256(jsonrpc.Encode([]any{request.Field("name").Text(), arguments}))
}

// watch notes a write that may have run without the host learning how it went.
func (g *guard) watch(request *jsonrpc.Message) {
	if request.Method != jsonrpc.CallTool {
		return
	}
	call := fingerprintOf(request)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watched == nil {
		g.watched, g.rounds = map[fingerprint]watched{}, map[string]round{}
	}
	g.watched[call] = watched{since: time.Now(), warnedAt: g.now()}
	g.watching.Store(true)
}

// noteAnswer counts a successful tool call as the check that the warning asked for.
func (g *guard) noteAnswer(request, answer *jsonrpc.Message, began int64) {
	if g.watching.Load() && request.Method == jsonrpc.CallTool && answer.Error == nil && !answer.Field("isError").IsTrue() && !era.NeedsInput(answer) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.checkedAt = max(g.checkedAt, began)
	}
}

// check returns the answer to a repeat that must not go on, or nil.
func (g *guard) check(ctx context.Context, request *jsonrpc.Message, began int64, verdict verdict) *jsonrpc.Message {
	if verdict == declined {
		return notRepeated(request, "the user declined to repeat it")
	}
	if request.Method != jsonrpc.CallTool || !g.watching.Load() {
		return nil
	}
	call := fingerprintOf(request)
	earlier, isRepeat, checked := g.lookUp(call)
	if !isRepeat {
		return nil
	}
	if verdict == unasked && earlier.heldAt == 0 && g.host.canElicit(request) {
		question := repeatQuestion(request, earlier)
		if era.RevisionOf(request) != "" {
			return jsonrpc.NewResult(era.InputRequired(questionKey, question, g.beginRound(call, request)))
		}
		answer := <-g.host.Ask(ctx, question)
		if answer == nil {
			return notRepeated(request, "nobody confirmed the repeat")
		}
		if answer.Error == nil { // otherwise the host cannot ask after all
			return g.check(ctx, request, began, verdictOf(answer.Result))
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// A repeat that was on its way when the first was held has not read the explanation.
	if explained := earlier.heldAt != 0 && began > earlier.heldAt; verdict == approved || checked || explained {
		delete(g.watched, call)
		return nil
	}
	if earlier.heldAt == 0 {
		earlier.heldAt = g.now()
		g.watched[call] = earlier
	}
	return notRepeated(request, "it was held once. Check whether the earlier call took effect; if it did not, call again and it will be sent")
}

func (g *guard) lookUp(call fingerprint) (earlier watched, isRepeat, checked bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.sweptAt) > guardFor/10 {
		g.sweptAt = time.Now()
		maps.DeleteFunc(g.watched, func(_ fingerprint, w watched) bool { return time.Since(w.since) > guardFor })
		maps.DeleteFunc(g.rounds, func(_ string, r round) bool { return time.Since(r.since) > 24*time.Hour })
		g.watching.Store(len(g.watched) > 0)
	}
	earlier, isRepeat = g.watched[call]
	return earlier, isRepeat && time.Since(earlier.since) <= guardFor, g.checkedAt > earlier.warnedAt
}

func (g *guard) beginRound(call fingerprint, request *jsonrpc.Message) (state string) {
	state = statePrefix + rand.Text()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rounds[state] = round{time.Now(), call, bytes.Clone(request.Field("inputResponses")), bytes.Clone(request.Field("requestState"))}
	return state
}

// takeVerdict reads a modern host's answer to the guard, and returns the request as it was before the question.
func (g *guard) takeVerdict(request *jsonrpc.Message) (*jsonrpc.Message, verdict) {
	state := request.Field("requestState").Text()
	if !strings.HasPrefix(state, statePrefix) {
		return request, unasked
	}
	g.mu.Lock()
	asked, known := g.rounds[state]
	delete(g.rounds, state)
	g.mu.Unlock()
	verdict := verdictOf(request.Field("inputResponses").Get(questionKey))
	if !known || asked.call != fingerprintOf(request) { // a yes counts once, and for the call that it was asked about
		verdict = declined
	}
	return era.Continuation(request, asked.responses, asked.state), verdict
}

func verdictOf(result jsonrpc.Value) verdict {
	if result.Get("action").Is("accept") {
		return approved
	}
	return declined
}

func repeatQuestion(request *jsonrpc.Message, earlier watched) *jsonrpc.Message {
	words := fmt.Sprintf("The tool %q was called with the same arguments at %s, and that call may already have run. Run it again?",
		request.Field("name").Text(), earlier.since.Format(time.TimeOnly))
	params := jsonrpc.Value(`{"requestedSchema":{"type":"object","properties":{}}}`).With(jsonrpc.Quote(words), "message")
	return jsonrpc.NewRequest(jsonrpc.Elicit, params)
}

func notRepeated(request *jsonrpc.Message, why string) *jsonrpc.Message {
	words := fmt.Sprintf("%q was not run this time. An identical call a short while ago may already have run, and %s.", request.Field("name").Text(), why)
	return reconnect.ToolError(request, words, []byte(`{"outcome":"not run","cause":"repeat of a write that may have run"}`))
}
