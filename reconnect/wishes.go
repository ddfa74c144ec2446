package reconnect

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

const (
	// restoreWait is how long calls wait for a new session's state. The rest is restored behind them.
	restoreWait        = 2 * time.Second
	restoreConcurrency = 16
)

// wishes are what the host has asked of the server for as long as it runs, whatever the session.
type wishes struct {
	mu         sync.Mutex
	logLevel   jsonrpc.Value
	subscribed map[string]bool
	changed    chan struct{} // closed at the next change of subscribed
	heard      chan struct{} // closed when a modern server has acknowledged the present set
}

// grant records a request, if it is one of those that a new session must be told again.
func (w *wishes) grant(request *Message) (isWish bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	uri := request.Field("uri").Text()
	switch request.Method {
	case jsonrpc.SetLevel:
		w.logLevel = slices.Clone(request.Field("level"))
		return true
	case jsonrpc.Subscribe, jsonrpc.Unsubscribe:
	default:
		return false
	}
	if wanted := request.Method == jsonrpc.Subscribe; w.subscribed[uri] != wanted {
		if w.subscribed == nil {
			w.subscribed = map[string]bool{}
		}
		if w.subscribed[uri] = true; !wanted {
			delete(w.subscribed, uri)
		}
		if w.changed != nil {
			close(w.changed)
		}
		if w.changed = nil; w.heard == nil {
			w.heard = make(chan struct{})
		}
	}
	return true
}

func (w *wishes) level() jsonrpc.Value {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logLevel
}

// subscriptions returns the subscribed URIs, and a channel that is closed when they change.
func (w *wishes) subscriptions() (uris []string, changed <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return slices.Sorted(maps.Keys(w.subscribed)), w.changed
}

// acknowledge notes that the server has taken the set that came with this channel.
func (w *wishes) acknowledge(changed <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.heard != nil && w.changed == changed {
		close(w.heard)
		w.heard = nil
	}
}

// awaitAcknowledgement keeps a host from missing an update that follows its subscription at once.
func (w *wishes) awaitAcknowledgement(ctx context.Context) {
	w.mu.Lock()
	heard := w.heard
	w.mu.Unlock()
	if heard != nil {
		sleep(ctx, restoreWait, heard)
	}
}

// restore tells a new legacy session the log level and the subscriptions.
func (l *Link) restore(s *session) {
	var requests []*Message
	if level := l.wishes.level(); level != nil {
		requests = append(requests, jsonrpc.NewRequest(jsonrpc.SetLevel, jsonrpc.Value(nil).With(level, "level")))
	}
	uris, _ := l.wishes.subscriptions()
	for _, uri := range uris {
		requests = append(requests, jsonrpc.NewRequest(jsonrpc.Subscribe, jsonrpc.Value(nil).With(jsonrpc.Quote(uri), "uri")))
	}
	if s.isModern() || requests == nil {
		return
	}
	done := make(chan struct{})
	l.workers.Go(func() {
		defer close(done)
		var group errgroup.Group
		group.SetLimit(restoreConcurrency)
		for _, request := range requests {
			group.Go(func() error { return l.send(s.ctx, &Call{message: request, pinned: s, unattended: true}).err() })
		}
		if group.Wait() != nil && !s.isGone() {
			l.log.Warn().Msgf("%s did not take back every subscription and the log level", l.origin)
		}
	})
	sleep(s.ctx, restoreWait, done)
}
