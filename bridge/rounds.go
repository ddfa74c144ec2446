package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const (
	maxRounds     = 100 // in which the host is asked something
	maxIdleRounds = 10  // in a row, in which it is not
	// pageTime is how long a person gets for a page that they have agreed to open.
	pageTime = 10 * time.Minute

	idlePause, longestIdlePause = 250 * time.Millisecond, 2 * time.Second
)

// isTranslated reports whether a modern server has answered a legacy host.
func isTranslated(m *jsonrpc.Message, result reconnect.Result) bool {
	return result.End == classify.Deliver && result.Answer != nil && result.Session.Terms().IsModern() && era.RevisionOf(m) == ""
}

// translate gives a legacy host only what its revision allows.
func translate(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	result := next(ctx, c, m)
	if isTranslated(m, result) {
		result.Answer = era.LegacyAnswer(m.Method, result.Answer, result.Session.Terms().Hello.Revision)
	}
	return result
}

// runInputRounds puts a modern server's questions to a legacy host as requests, and goes on with the
// answers (2026-07-28, basic/patterns/mrtr).
func runInputRounds(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	var rounds inputRounds
	for {
		result := next(ctx, c, m)
		if !isTranslated(m, result) || !era.NeedsInput(result.Answer) {
			return result
		}
		result = result.Detach()
		running := c.task.Load()
		if running == nil {
			c.link.EndRound(&c.upstream)
		}
		responses, err := rounds.gather(ctx, c.host, result)
		if err == nil {
			m = era.Continuation(m, responses, result.Answer.Field("requestState"))
			continue
		}
		if running != nil {
			return c.tasks.giveUp(ctx, running, transport.Problem{Seen: err.Error()})
		}
		return reconnect.Result{End: classify.ReportFailed, Kind: result.Kind, Problem: transport.Problem{Seen: err.Error()}}
	}
}

type inputRounds struct {
	asked, idle int
	// Consent to open a page does not say that the person is done with it, so the server may go on waiting.
	consents  map[string]jsonrpc.Value // by URL
	pageUntil time.Time
}

func (r *inputRounds) gather(ctx context.Context, host *host, result reconnect.Result) (responses jsonrpc.Value, err error) {
	var keys []string
	var questions []*jsonrpc.Message
	for key, input := range result.Answer.Field("inputRequests").Members() {
		question, err := result.Session.Terms().Hello.Question(input)
		if err != nil {
			return nil, err
		}
		if consent := r.consents[question.Field("url").Text()]; consent != nil {
			responses = responses.With(consent, key.Text())
		} else {
			keys, questions = append(keys, key.Text()), append(questions, question)
		}
	}
	if questions == nil {
		return responses, r.pause(ctx, responses != nil || result.Answer.Field("requestState").IsSet())
	}
	if r.asked, r.idle = r.asked+1, 0; r.asked > maxRounds {
		return nil, fmt.Errorf("the server still asked for input after %d rounds", maxRounds)
	}
	for i, question := range questions {
		answer := <-host.Ask(ctx, question)
		if answer == nil {
			return nil, fmt.Errorf("the host did not answer the server's %s", question.Method)
		} else if answer.Error != nil {
			return nil, fmt.Errorf("the host answered the server's %s with error %d", question.Method, answer.Code())
		}
		if responses = responses.With(answer.Result, keys[i]); question.Field("mode").Is("url") && answer.Field("action").Is("accept") {
			if r.consents == nil {
				r.consents = map[string]jsonrpc.Value{}
			}
			r.consents[question.Field("url").Text()], r.pageUntil = answer.Result, time.Now().Add(pageTime)
		}
	}
	return responses, nil
}

// pause spaces the rounds in which the server only wants to be asked again.
func (r *inputRounds) pause(ctx context.Context, carriesSomething bool) error {
	if !carriesSomething { // to go on would be to send the same call again
		return errors.New("the server said that it needs input, and asked for nothing")
	}
	if r.idle++; r.idle > maxIdleRounds && time.Now().After(r.pageUntil) {
		return fmt.Errorf("the server still waited for input after %d rounds", r.idle-1)
	}
	wait.Sleep(ctx, min(time.Duration(r.idle-1)*idlePause, longestIdlePause))
	return nil
}
