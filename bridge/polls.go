package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/internal/wait"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// shortestPollTimeout is what a server gets to answer a poll, however short --retry-for is.
const shortestPollTimeout = 5 * time.Second

// ask makes one request about a task. Only tasks/result may stay unanswered for long.
func (ts *tasks) ask(ctx context.Context, t *task, method string, responses jsonrpc.Value) reconnect.Result {
	params := jsonrpc.Value(nil).With(jsonrpc.Quote(t.ID), "taskId")
	if responses != nil {
		params = params.With(responses, "inputResponses")
	}
	call := &reconnect.Call{In: t.in}
	if method != jsonrpc.TaskResult {
		call.MaxSilence = max(ts.link.Dialer.RetryFor/2, shortestPollTimeout)
	}
	result := ts.link.Relay(ctx, call, jsonrpc.NewRequest(method, params))
	if x := result.Exchange; result.Answer != nil && !result.Succeeded() && classify.MayPass(x.Attempt, method == jsonrpc.TaskResult) {
		result.Answer, result.Problem = nil, x.Problem()
		x.Close()
	}
	return result
}

// insist is ask for all of --retry-for: a task must not be lost because a few requests in a row were.
func (ts *tasks) insist(ctx context.Context, t *task, method string, responses jsonrpc.Value) reconnect.Result {
	for began := ts.link.Awake(); ; {
		result, pause := ts.ask(ctx, t, method, responses), defaultPoll
		if result.Answer != nil || result.Problem.Lasting || result.Exchange == nil {
			return result
		}
		if pause = max(pause, result.Exchange.RetryAfter()); ts.link.Awake()+pause-began >= ts.link.Dialer.RetryFor || !wait.Sleep(ctx, pause) {
			return result
		}
	}
}

func (ts *tasks) poll(ctx context.Context, t *task) reconnect.Result {
	result := ts.insist(ctx, t, jsonrpc.GetTask, nil)
	if result.Succeeded() {
		ts.note(t, era.TaskOf(result.Answer.Result))
	}
	return result
}

// update sends the host's responses, and again while the server fails to take them and still waits.
func (ts *tasks) update(ctx context.Context, t *task, responses jsonrpc.Value) reconnect.Result {
	for began := ts.link.Awake(); ; {
		result := ts.insist(ctx, t, jsonrpc.UpdateTask, responses).Detach()
		if result.Answer == nil || result.Succeeded() || result.Answer.Code() == jsonrpc.CodeInvalidParams ||
			ts.link.Awake()-began >= ts.link.Dialer.RetryFor || !wait.Sleep(ctx, defaultPoll) {
			return result
		}
		if poll := ts.poll(ctx, t).Detach(); !poll.Succeeded() || era.TaskOf(poll.Answer.Result).Status != "input_required" {
			return result
		}
	}
}

// lost ends a call whose poll has failed. The task is over if the server does not know it.
func (t *task) lost(poll reconnect.Result) (result reconnect.Result, over bool) {
	defer poll.Close()
	if poll.Answer == nil {
		return t.unknown(poll.Problem), false
	}
	problem := poll.Exchange.Problem()
	problem.Seen = "its task can no longer be found: " + problem.Seen
	return t.unknown(problem), poll.Answer.Code() != jsonrpc.CodeInternal
}

// fetchResult is the design of 2025-11-25. Its tasks/result blocks, and carries the task's questions.
func (ts *tasks) fetchResult(ctx context.Context, t *task) (result reconnect.Result, over bool) {
	if t.call.progressToken() != nil {
		stop := every(ctx, max(t.interval, defaultPoll), func(ctx context.Context) {
			if poll := ts.ask(ctx, t, jsonrpc.GetTask, nil).Detach(); poll.Succeeded() {
				ts.report(t, era.TaskOf(poll.Answer.Result))
			}
		})
		defer stop()
	}
	for ask, wasOver := ts.ask, false; ; {
		if result = ask(ctx, t, jsonrpc.TaskResult, nil); result.Succeeded() {
			result.Answer = era.RelatingTo(result.Answer, nil)
			return result, true
		}
		result = result.Detach()
		poll := ts.poll(ctx, t).Detach()
		if !poll.Succeeded() {
			return t.lost(poll)
		}
		switch state := era.TaskOf(poll.Answer.Result); {
		case state.Status == "cancelled":
			return t.unknown(withoutResult(state)), true
		case wasOver && result.Answer != nil: // the tool's own error
			return result, true
		case wasOver:
			return t.unknown(result.Problem), false
		case state.IsOver():
			ask, wasOver = ts.insist, true
		default:
			wait.Sleep(ctx, t.interval)
		}
	}
}

func withoutResult(state era.Task) transport.Problem {
	return transport.Problem{Seen: "its task ended without a result, as " + state.Status, Excerpt: fmt.Sprintf("%.200s", text.Sanitize(state.Message))}
}

// pollToEnd is the design of 2026-07-28, whose polls carry the result and the questions.
func (ts *tasks) pollToEnd(ctx context.Context, t *task) (result reconnect.Result, over bool) {
	for {
		poll := ts.poll(ctx, t)
		if !poll.Succeeded() {
			return t.lost(poll)
		}
		var questions jsonrpc.Value
		for key, question := range poll.Answer.Field("inputRequests").Members() {
			if !t.answered[key.Text()] {
				questions = questions.With(question, key.Text())
			}
		}
		switch state, outcome, failure := era.TaskOf(poll.Answer.Result), poll.Answer.Field("result"), poll.Answer.Field("error"); {
		case state.Status == "completed" && outcome.IsObject():
			poll.Answer = jsonrpc.NewResult(outcome, era.Completing(outcome))
			return poll, true
		case state.Status == "failed" && failure.IsObject():
			code, _ := failure.Get("code").Float()
			poll.Answer = jsonrpc.NewError(int(code), failure.Get("message").Text(), failure.Get("data"))
			return poll, true
		case state.IsOver():
			poll.Close()
			return t.unknown(withoutResult(state)), true
		case questions != nil:
			poll.Answer = jsonrpc.NewResult(era.InputRequired(questions, taskPrefix+t.ID))
			return poll, false
		}
		poll.Close()
		wait.Sleep(ctx, t.interval)
	}
}
