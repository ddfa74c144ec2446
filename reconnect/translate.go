package reconnect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// maxRounds bounds a server that answers every answer with more questions.
const maxRounds = 10

// isRetired reports whether a legacy host's message has no counterpart in 2026-07-28.
func (c *Call) isRetired() bool {
	switch c.facts.Method {
	case jsonrpc.Ping, jsonrpc.SetLevel, jsonrpc.Subscribe, jsonrpc.Unsubscribe, jsonrpc.RootsChanged:
		return c.revision == ""
	}
	return false
}

// relayRetired serves the requests that a legacy server answers and the bridge remembers for the
// next session. In front of a modern server, the bridge is the one that answers them.
func (l *Link) relayRetired(ctx context.Context, c *Call) ending {
	if l.hostHello() == nil && c.facts.Method == jsonrpc.Ping {
		return answeredLocally(emptyResult())
	}
	// Hosts send these as they start. If the server is away, the next session is told.
	end := l.race(ctx, c, func(waited time.Duration) *ending {
		if c.facts.Method != jsonrpc.Ping && l.hasSession() {
			return nil
		}
		return l.pingStandIn(waited)
	})
	if end.outcome == journal.Answered && end.session.isModern() {
		end.own = emptyResult()
	}
	if answer := end.answer(); answer == nil || answer.Error != nil || !l.wishes.grant(c.message) {
		return end
	}
	switch {
	case end.session == nil && !l.hasSession():
	case end.session == nil, end.session.isGone(): // a new session has been restored without it
		l.spawn(func() {
			l.send(l.ctx, &Call{message: c.message, facts: c.facts, background: true, unattended: true})
		})
	case end.session.isModern() && c.facts.Method == jsonrpc.Subscribe:
		l.wishes.awaitAcknowledgement(ctx)
	}
	return end
}

// converse runs a call. If a modern server answers a legacy host with questions, it puts them to
// the host as requests and goes on with the answers (2026-07-28, basic/patterns/mrtr).
func (l *Link) converse(ctx context.Context, c *Call) ending {
	for round := 1; ; round++ {
		end := l.run(ctx, c)
		answer := end.answer()
		if answer == nil || end.own != nil || c.revision != "" || !end.session.isModern() {
			return end
		}
		if !era.NeedsInput(answer) {
			if c.isToolCall() && answer.Error == nil {
				end.Answer = era.LegacyToolResult(answer)
			}
			return end
		}
		answer = end.Detach().Answer
		if c.kind != classify.Read {
			c.atRisk.Store(false)
			l.journal.Unsent(c.record)
		}
		responses, err := l.gatherInput(ctx, end.session.hello, answer, round)
		if err != nil {
			return ending{outcome: journal.Failed, problem: transport.Problem{Seen: err.Error()}}
		}
		l.setMessage(c, era.Continuation(c.message, responses, answer.Field("requestState")))
	}
}

func (l *Link) gatherInput(ctx context.Context, hello *era.Hello, result *Message, round int) (responses jsonrpc.Value, err error) {
	if round > maxRounds {
		return nil, fmt.Errorf("the server still asked for input after %d rounds", maxRounds)
	}
	var keys []string
	var questions []*Message
	for key, input := range result.Field("inputRequests").Members() {
		question, err := hello.Question(input)
		if err != nil {
			return nil, err
		}
		keys, questions = append(keys, key.Text()), append(questions, question)
	}
	if questions == nil && !result.Field("requestState").IsSet() { // to go on would be to send the same call again
		return nil, errors.New("the server said that it needs input, and asked for nothing")
	}
	if questions == nil { // the server only wants to be asked again
		sleep(ctx, time.Duration(round-1)*reopenPause, nil)
	}
	for i, question := range questions {
		switch answer := <-l.host.Ask(ctx, question); {
		case answer == nil:
			return nil, fmt.Errorf("the host did not answer the server's %s", question.Method)
		case answer.Error != nil:
			return nil, fmt.Errorf("the host answered the server's %s with error %d", question.Method, answer.Code())
		default:
			responses = responses.With(answer.Result, keys[i])
		}
	}
	return responses, nil
}
