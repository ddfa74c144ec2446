package reconnect

import (
	"context"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A listing is one fetch of the whole tool list, shared by the calls that need it.
type listing struct {
	began int64 // in the link's sequence
	done  chan struct{}

	tools   map[string]catalog.Tool
	session *session
	err     error
}

// freshTools returns a tool list that was requested after the given moment.
func (l *Link) freshTools(ctx context.Context, c *Call, after int64) *listing {
	l.mu.Lock()
	list := l.listing
	if list == nil || list.began < after {
		if l.closed {
			l.mu.Unlock()
			return &listing{err: ErrClosed}
		}
		list = &listing{began: l.sequence.Add(1), done: make(chan struct{})}
		l.listing = list
		l.workers.Go(func() { l.fetchTools(list) })
	}
	l.mu.Unlock()
	ctx, cancel := context.WithDeadline(ctx, c.patience.stepDeadline())
	defer cancel()
	select {
	case <-list.done:
		return list
	case <-ctx.Done():
		return &listing{err: context.Cause(ctx)}
	}
}

func (l *Link) fetchTools(list *listing) {
	defer close(list.done)
	ctx, cancel := context.WithTimeout(l.ctx, l.stepTimeout())
	defer cancel()
	epoch := l.catalog.Epoch()
	var items []jsonrpc.Value
	if items, list.session, list.err = l.collect(ctx, catalog.Tools, false); list.err != nil {
		l.log.Warn().Msgf("cannot list the tools: %s", list.err)
		return
	}
	list.tools = l.catalog.Learn(items, true, epoch)
}

// collect fetches a whole list. It returns the session of the first page: a later one is no older.
func (l *Link) collect(ctx context.Context, list catalog.List, background bool) (items []jsonrpc.Value, from *session, err error) {
	items, err = list.Collect(func(request *Message) (*Message, error) {
		end := l.send(ctx, &Call{message: request, background: background, unattended: background})
		if from == nil {
			from = end.session
		}
		return end.answer(), end.err()
	})
	return items, from, err
}

// relayList passes on the server's answer to a list request, less the tools that are hidden.
func (l *Link) relayList(c *Call, list catalog.List, end ending, epoch int, reply func(*Message)) {
	answer := end.answer()
	page := catalog.Page{Cursor: catalog.Cursor(c.message), Next: catalog.NextCursor(answer), Items: list.Items(answer)}
	if list == catalog.Tools {
		l.catalog.Learn(page.Items, page.Cursor == nil && page.Next == nil, epoch)
	}
	var filtered bool
	page.Visible, filtered = l.catalog.Visible(list, page.Items, catalog.View{ModernServer: end.session.isModern(), ModernHost: c.revision != ""})
	if filtered {
		answer = answer.Edited(jsonrpc.Edit{Part: answer.Field(list.Key), With: jsonrpc.Array(page.Visible)})
	}
	items, whole := l.catalog.Receive(list, page)
	reply(answer)
	if end.session.isGone() {
		l.doubtLists()
	}
	if whole {
		if list == catalog.Tools && page.Cursor != nil {
			l.catalog.Learn(items, true, epoch)
		}
		l.shelf(end.session.hello).KeepList(list, items)
	}
}

// doubtLists has the lists that the host holds compared with the server's.
func (l *Link) doubtLists() {
	if l.catalog.Held() == nil {
		return
	}
	l.catalog.Doubt()
	select {
	case l.stale <- struct{}{}:
	default:
	}
}

// reconcile tells the host of lists that changed while nobody could say so.
func (l *Link) reconcile() {
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.stale:
		}
		var told []string
		for _, list := range l.catalog.Held() {
			if l.hasChanged(list) && !slices.Contains(told, list.Feature) {
				told = append(told, list.Feature)
				l.announce(list)
			}
		}
	}
}

func (l *Link) hasChanged(list catalog.List) bool {
	epoch := l.catalog.Epoch()
	items, s, err := l.collect(l.ctx, list, true)
	if err != nil {
		l.log.Debug().Msgf("cannot compare %s: %s", list.Method, err)
		return false
	}
	if list == catalog.Tools {
		l.catalog.Learn(items, true, epoch)
	}
	l.shelf(s.hello).KeepList(list, items)
	visible, _ := l.catalog.Visible(list, items, catalog.View{ModernServer: s.isModern(), ModernHost: s.hello.IsModern()})
	return l.catalog.Differs(list, visible)
}

func (l *Link) announce(list catalog.List) {
	if !l.hostHello().IsModern() {
		l.host.Notify(list.Changed())
		return
	}
	l.listens.Range(func(key, _ any) bool {
		if c := key.(*Call); c.stream.acks.Load() > 0 && era.ListensFor(c.message, list.Feature) {
			l.host.Notify(era.Tagged(list.Changed(), c.stream.hostID))
		}
		return true
	})
}
