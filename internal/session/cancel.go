package session

import (
	"context"
	"sync/atomic"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// cancellations are those that are being posted. Unlike with a WaitGroup, another may begin during a wait.
type cancellations struct {
	posted atomic.Pointer[chan struct{}] // closed once every one so far is
}

// begin returns the function to call once the cancellation is posted. That waits for the earlier ones.
func (c *cancellations) begin() (done func()) {
	posted := make(chan struct{})
	earlier := c.posted.Swap(&posted)
	return func() {
		if earlier != nil {
			<-*earlier
		}
		close(posted)
	}
}

func (c *cancellations) await(ctx context.Context) {
	if posted := c.posted.Load(); posted != nil {
		wait.For(ctx, *posted)
	}
}

// AwaitCancellations waits for those of every session, also of one that has been replaced.
func (d *Dialer) AwaitCancellations(ctx context.Context) { d.cancellations.await(ctx) }

func (b *base) Cancel(id int64, notification *jsonrpc.Message) {
	b.postCancellation(b.lifetime, id, notification, func() {})
}

// postCancellation outlives the session, as the call that it withdraws does.
func (b *base) postCancellation(ctx context.Context, id int64, notification *jsonrpc.Message, then func()) {
	notification = notification.Edited(notification.SettingParam("requestId", jsonrpc.Number(id)))
	doneInSession, doneInDialer := b.cancellations.begin(), b.dialer.cancellations.begin()
	go func() {
		b.post(ctx, notification)
		then()
		doneInSession()
		doneInDialer()
	}()
}
