package reconnect

import (
	"context"
	"errors"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A CancelledError is the cause with which a host withdraws a call.
type CancelledError struct {
	Notification *Message // the host's notifications/cancelled
}

func (*CancelledError) Error() string { return "the host cancelled the call" }

// A Reply takes a call's answer, which has the wrong id and is valid only until Reply returns.
// Unknown marks the answer to a write that may or may not have run.
type Reply func(answer *Message, unknown bool)

// Relay takes a request to the server. It calls reply exactly once, unless ctx ends with a
// *CancelledError as its cause. The caller ends ctx after Relay has returned.
func (l *Link) Relay(ctx context.Context, c *Call, reply Reply) {
	l.checkClock(time.Now())
	defer l.progress.track(c)()
	list, isList := catalog.ListOf(c.facts.Method)
	var epoch int
	if isList {
		epoch = l.catalog.Epoch()
	}
	end := l.dispatch(ctx, c)
	defer end.close()

	var cancellation *CancelledError
	answer := end.answer()
	switch {
	case ctx.Err() != nil && errors.As(context.Cause(ctx), &cancellation):
		if end.outcome != journal.Answered {
			l.cancelUpstream(c, cancellation.Notification)
		}
		if end.outcome == journal.NotRun || end.outcome == journal.Failed {
			end.outcome = journal.Cancelled
		}
	case answer == nil:
		reply(l.explain(c, end), end.outcome == journal.Unknown && c.kind == classify.Write)
	case answer.Error != nil:
		reply(answer, false)
	case isList && end.own == nil:
		l.relayList(c, list, end, epoch, func(page *Message) { reply(page, false) })
	case isList:
		items := list.Items(answer)
		l.catalog.Receive(list, catalog.Page{Visible: items})
		reply(answer, false)
		l.doubtLists()
	case c.isToolCall() && end.own == nil:
		reply(l.withNotice(answer), false)
	default:
		reply(answer, false)
	}
	l.journal.Finished(c.record, end.outcome)
}

func (l *Link) dispatch(ctx context.Context, c *Call) ending {
	switch c.facts.Method {
	case jsonrpc.CallTool:
		// Hints can only come from the server, so give the tool the best until it is screened.
		if refusal := l.refusal(catalog.Tool{Name: c.facts.Tool, Hints: classify.Hints{ReadOnly: true}}, false); refusal != nil {
			return answeredLocally(refusal)
		}
	case jsonrpc.Initialize:
		return l.relayInitialize(ctx, c)
	case jsonrpc.Discover:
		return l.relayProbe(ctx, c)
	case jsonrpc.Listen:
		if c.revision != "" {
			return l.relayListen(ctx, c)
		}
	case jsonrpc.Ping, jsonrpc.SetLevel, jsonrpc.Subscribe, jsonrpc.Unsubscribe:
		if c.revision == "" {
			return l.relayRetired(ctx, c)
		}
	}
	if list, isList := catalog.ListOf(c.facts.Method); isList {
		return l.race(ctx, c, l.listStandIn(c, list))
	}
	return l.converse(ctx, c)
}

func (l *Link) relayListen(ctx context.Context, c *Call) ending {
	c.stream, c.unattended = &stream{hostID: c.message.ID}, true
	l.listens.Store(c, nil)
	defer l.listens.Delete(c)
	end := l.run(ctx, c)
	if ctx.Err() != nil {
		return answeredLocally(jsonrpc.NewResult(era.ListenEnded(c.message.ID)))
	}
	return end
}

// Tell takes a host's notification to the server. Nobody can be told of a failure but the log.
func (l *Link) Tell(ctx context.Context, c *Call) {
	if c.facts.Method == jsonrpc.Initialized || l.hostHello() == nil { // each handshake has sent its own
		return
	}
	// Later notifications wait behind this one, and no host will cancel it.
	ctx, cancel := context.WithTimeout(ctx, l.config.RetryFor+l.stepTimeout())
	defer cancel()
	c.unattended = true
	end := l.send(ctx, c)
	if err := end.err(); err != nil {
		l.log.Warn().Msgf("%s was not delivered: %s", c.name(), err)
	}
	l.journal.Finished(c.record, end.outcome)
}

// cancelUpstream tells a legacy server which of its ids is meant. For a modern one, closing the stream has said it.
func (l *Link) cancelUpstream(c *Call, notification *Message) {
	s := c.sentOn
	if !c.mayHaveRun || s == nil || s.isModern() || s.isGone() {
		return
	}
	notification = notification.Edited(notification.SettingParam("requestId", jsonrpc.Number(c.upstreamID)))
	l.owed.Go(func() {
		ctx, cancel := context.WithTimeout(s.ctx, l.stepTimeout())
		defer cancel()
		l.send(ctx, &Call{message: notification, pinned: s, unattended: true})
	})
}
