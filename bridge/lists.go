package bridge

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/wait"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// lists keeps the host's copies of the server's lists true.
type lists struct {
	*bridge
	stale     chan struct{} // signals that they should be compared with the server's
	listeners sync.Map      // the *call of each acknowledged subscriptions/listen of a modern host
}

func viewOf(terms *session.Terms, modernHost bool) catalog.View {
	return catalog.View{ModernServer: terms.IsModern(), ModernHost: modernHost, Tasks: era.HasLegacyTasks(terms.Offers())}
}

// serve passes on a page of a list, less the tools that are hidden, and remembers a whole one.
func (l *lists) serve(ctx context.Context, c *call, m *jsonrpc.Message, next handler) reconnect.Result {
	list, _ := catalog.ListOf(m.Method)
	known := l.link.Catalog
	epoch := known.Epoch()
	result := l.orFallback(ctx, func(ctx context.Context) reconnect.Result { return next(ctx, c, m) }, c.rememberedList(list))
	if !result.Succeeded() {
		return result
	}
	answer := result.Answer
	if result.End != classify.Deliver {
		known.Receive(list, catalog.Page{Visible: list.Items(answer)})
		c.afterAnswer = l.invalidate
		return result
	}
	page := catalog.Page{Cursor: catalog.Cursor(m), Next: catalog.NextCursor(answer)}
	if view := viewOf(result.Session.Terms(), era.RevisionOf(m) != ""); known.MayChange(list, answer.Result, view) {
		var changed bool
		page.Items = list.Items(answer)
		if page.Visible, changed = known.Visible(list, page.Items, view); changed {
			result.Answer = answer.Edited(jsonrpc.Edit{Part: answer.Field(list.Key), With: jsonrpc.Array(page.Visible)})
		}
	}
	var items []jsonrpc.Value
	var whole bool
	finish := known.Defer(func() {
		if page.Items == nil {
			page.Items = list.Items(answer)
			page.Visible = page.Items
		}
		switch items, whole = known.Receive(list, page); {
		case list == catalog.Tools && whole:
			known.Learn(items, true, epoch)
		case list == catalog.Tools:
			known.Learn(page.Items, false, epoch)
		}
	})
	c.afterAnswer = func() {
		if finish(); result.Session.Context().Err() != nil {
			l.invalidate()
		}
		if whole {
			l.link.Memory.Entry(result.Session.Terms().Hello).KeepList(list, items)
		}
	}
	return result
}

// invalidate has the lists that the host holds compared with the server's.
func (l *lists) invalidate() {
	if l.link.Catalog.Held() == nil {
		return
	}
	l.link.Catalog.Invalidate()
	select {
	case l.stale <- struct{}{}:
	default:
	}
}

// reconcile tells the host of lists that changed while nobody could say so. One that cannot be fetched
// is tried again ever less often, and holds up no other.
func (l *lists) reconcile(ctx context.Context) {
	var failed []catalog.List
	var retry <-chan time.Time
	for pauses := wait.Rare(); ; {
		select {
		case <-ctx.Done():
			return
		case <-l.stale:
			others := slices.DeleteFunc(l.link.Catalog.Held(), func(list catalog.List) bool { return slices.Contains(failed, list) })
			failed = append(failed, l.compare(ctx, others)...)
		case <-retry:
			if retry = nil; l.link.Status().SigningIn {
				pauses.Reset()
			} else {
				failed = l.compare(ctx, failed)
			}
		}
		if failed == nil {
			pauses.Reset()
		} else if retry == nil {
			retry = time.After(max(pauses.Next(), time.Second))
		}
	}
}

func (l *lists) compare(ctx context.Context, held []catalog.List) (failed []catalog.List) {
	var told []string
	for _, list := range held {
		switch changed, err := l.hasChanged(ctx, list); {
		case err != nil:
			l.log.Debug().Msgf("cannot compare %s: %s", list.Method, err)
			failed = append(failed, list)
		case changed && !slices.Contains(told, list.Feature):
			told = append(told, list.Feature)
			l.announce(list)
		}
	}
	return failed
}

func (l *lists) hasChanged(ctx context.Context, list catalog.List) (bool, error) {
	known := l.link.Catalog
	epoch := known.Epoch()
	items, terms, err := l.link.Collect(ctx, list, reconnect.ForBackground)
	if err != nil {
		return false, err
	}
	if list == catalog.Tools {
		known.Learn(items, true, epoch)
	}
	l.link.Memory.Entry(terms.Hello).KeepList(list, items)
	visible, _ := known.Visible(list, items, viewOf(terms, terms.Hello.IsModern()))
	return known.Differs(list, visible), nil
}

func (l *lists) announce(list catalog.List) {
	if !l.link.Status().Hello.IsModern() {
		l.host.Notify(list.Changed())
		return
	}
	for key := range l.listeners.Range {
		if request := key.(*call).request; era.ListensFor(request, list.Feature) {
			l.host.Notify(era.Tagged(list.Changed(), request.ID))
		}
	}
}

// listen keeps a modern host's subscriptions/listen open through any number of sessions, behind one acknowledgement.
func (l *lists) listen(ctx context.Context, c *call, m *jsonrpc.Message) reconnect.Result {
	if l.config.NoListen {
		return notRun(jsonrpc.NewError(jsonrpc.CodeMethodNotFound, "mcp-tether: --no-listen opens no stream of notifications", nil))
	}
	defer l.listeners.Delete(c)
	var acknowledged atomic.Bool
	deliver := func(notification *jsonrpc.Message) {
		switch notification.Method {
		case jsonrpc.ToolsChanged:
			l.link.Catalog.Invalidate()
		case jsonrpc.Acknowledged: // changes until now went unannounced
			defer l.invalidate()
			if acknowledged.Swap(true) {
				return
			}
			defer l.listeners.Store(c, nil)
		}
		l.host.Notify(era.Tagged(notification, m.ID))
	}
	for waiter := reconnect.ForNobody; ctx.Err() == nil; waiter = reconnect.ForBackground {
		connected := l.link.Connect(ctx, waiter)
		if connected.Session == nil {
			if connected.Problem.Lasting && connected.Exchange.Status == 0 && !acknowledged.Load() && ctx.Err() == nil {
				return connected
			}
			continue
		}
		listener, isModern := connected.Session.(session.Listener)
		if !isModern {
			return c.legacyServer(connected.Session.Terms())
		}
		if x := listener.Listen(ctx, m, deliver); x != nil {
			return reconnect.Result{End: classify.Deliver, Answer: x.Answer, Problem: x.Problem()}
		}
	}
	return *answerWith(era.ListenEnded(m.ID))
}
