package bridge

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// notifyWithin bounds a notification, since later ones wait behind it and no host will cancel it.
const notifyWithin = 90 * time.Second

// notifyServer takes the host's notifications to the server, in order. Nobody can be told of a failure but the log.
func (b *bridge) notifyServer() {
	for {
		select {
		case notification := <-b.notifications:
			if b.link.Status().Hello != nil {
				b.notify(notification)
			}
			b.unsent.Done()
		case <-b.workers.stopped:
			return
		}
	}
}

func (b *bridge) notify(notification *jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(b.callsCtx, max(notifyWithin, b.config.RetryFor))
	defer cancel()
	result := b.link.Relay(ctx, &reconnect.Call{Waiter: reconnect.ForNobody}, notification)
	if result.Close(); result.End != classify.Deliver || !result.Exchange.Answered {
		b.log.Warn().Msgf("%s was not delivered: %s", notification.Method, result.Problem.Seen)
	}
}

// inbound is the bridge as the link sees it: a reconnect.Host.
type inbound struct{ *bridge }

func (in inbound) Notify(notification *jsonrpc.Message) {
	switch notification.Method {
	case jsonrpc.Progress:
		notification = in.progress.filter(notification)
	case jsonrpc.TaskStatus:
		if in.tasks.takeStatus(notification) {
			return
		}
	}
	if notification != nil {
		in.host.Notify(notification)
	}
}

func (in inbound) Ask(ctx context.Context, request *jsonrpc.Message) <-chan *jsonrpc.Message {
	return in.host.Ask(ctx, request)
}

func (in inbound) MayHaveMissed() { in.lists.invalidate() }

func (in inbound) Connected(terms *session.Terms) {
	if terms.Result != nil {
		in.link.Memory.Entry(terms.Hello).KeepHandshake(terms.Result)
	}
}
