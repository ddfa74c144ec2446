package bridge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	// No person reads a question and dismisses it this quickly.
	reflexTime = time.Second

	// These mark the guard's own round with a modern host. The server never sees them.
	statePrefix = "mcp-tether/repeat/"
	questionKey = "mcp-tether/repeat"
)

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

// ask has a legacy host ask the person whether to repeat a write.
func (g *guard) ask(ctx context.Context, c *call, earlier journal.Guarded) verdict {
	asked := time.Now()
	answer := <-g.host.Ask(ctx, g.question(c, earlier))
	if answer == nil || answer.Code() == CodeFailed { // the call is withdrawn, or the host has gone
		return dismissed
	}
	return verdictOf(answer.Result, asked)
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

// askInRound returns the result that has a modern host ask, and call again with the answer.
func (g *guard) askInRound(c *call, m *jsonrpc.Message, earlier journal.Guarded) *jsonrpc.Message {
	question, state := g.question(c, earlier), statePrefix+rand.Text()
	questions := jsonrpc.Value(nil).With(jsonrpc.Quote(question.Method), questionKey, "method").With(question.Params, questionKey, "params")
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.rounds, func(_ string, r round) bool { return time.Since(r.asked) > 24*time.Hour })
	g.rounds[state] = round{time.Now(), c.key, bytes.Clone(m.Field("inputResponses")), bytes.Clone(m.Field("requestState"))}
	return jsonrpc.NewResult(era.InputRequired(questions, state))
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
