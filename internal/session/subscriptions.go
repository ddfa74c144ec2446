package session

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	// restoreWait is how long calls wait for a new session's subscriptions. The rest is restored behind them.
	restoreWait        = 2 * time.Second
	restoreConcurrency = 16
)

// Subscriptions are what a legacy host has asked for, for as long as it runs: resources, and a log level.
// Each session brings itself up to date with them. The zero value is ready.
type Subscriptions struct {
	mu      sync.Mutex
	wanted  subscribed
	version int         // counts the changes of the resources
	changed wait.Signal // at each change of anything
}

type subscribed struct {
	level string // as JSON
	uris  map[string]bool
}

func (s *subscribed) apply(request *jsonrpc.Message) {
	switch uri := request.Field("uri").Text(); request.Method {
	case jsonrpc.SetLevel:
		s.level = string(request.Field("level"))
	case jsonrpc.Unsubscribe:
		delete(s.uris, uri)
	case jsonrpc.Subscribe:
		if s.uris == nil {
			s.uris = map[string]bool{}
		}
		s.uris[uri] = true
	}
}

// Record takes a request that no session has been given. It ignores those of other methods.
func (s *Subscriptions) Record(request *jsonrpc.Message) { s.record(request, &subscribed{}) }

// record takes a request that a session has granted, and returns the version that has it.
func (s *Subscriptions) record(request *jsonrpc.Message, told *subscribed) (version int) {
	if m := request.Method; m != jsonrpc.SetLevel && m != jsonrpc.Subscribe && m != jsonrpc.Unsubscribe {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.wanted.uris)
	told.apply(request)
	if s.wanted.apply(request); len(s.wanted.uris) != before {
		s.version++
	}
	s.changed.Raise()
	return s.version
}

func (s *Subscriptions) level() jsonrpc.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted.level == "" {
		return nil
	}
	return jsonrpc.Value(s.wanted.level)
}

func (s *Subscriptions) resources() (uris []string, version int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.wanted.uris)), s.version, s.changed.Next()
}

// untold returns the requests that bring a session up to date, and counts them as told.
func (s *Subscriptions) untold(told *subscribed) (requests []*jsonrpc.Message, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted.level != told.level && s.wanted.level != "" {
		requests = append(requests, jsonrpc.NewRequest(jsonrpc.SetLevel, jsonrpc.Value(nil).With(jsonrpc.Value(s.wanted.level), "level")))
	}
	missing := func(method string, these, from map[string]bool) {
		for uri := range these {
			if !from[uri] {
				requests = append(requests, aboutResource(method, uri))
			}
		}
	}
	missing(jsonrpc.Subscribe, s.wanted.uris, told.uris)
	missing(jsonrpc.Unsubscribe, told.uris, s.wanted.uris)
	for _, request := range requests {
		told.apply(request)
	}
	return requests, s.changed.Next()
}

func aboutResource(method, uri string) *jsonrpc.Message {
	return jsonrpc.NewRequest(method, jsonrpc.Value(nil).With(jsonrpc.Quote(uri), "uri"))
}

// restore keeps a legacy session up to date for as long as it lives. It returns once it is, or soon.
func (b *base) restore() {
	b.started.Store(true)
	restored := make(chan struct{})
	done := sync.OnceFunc(func() { close(restored) })
	started := b.dialer.Owner.Go(func() {
		for alive := true; alive; {
			requests, changed := b.dialer.Subscriptions.untold(&b.told)
			var group errgroup.Group
			group.SetLimit(restoreConcurrency)
			for _, request := range requests {
				group.Go(func() error {
					if x := b.post(b.ctx, request); !x.Answered || x.RPCError {
						return ErrLost
					}
					return nil
				})
			}
			if group.Wait() != nil && b.ctx.Err() == nil {
				b.dialer.Log.Warn().Msg("the server did not take back every subscription and the log level")
			}
			done()
			alive = wait.For(b.ctx, changed)
		}
	})
	if started {
		wait.AtMost(b.ctx, restoreWait, restored)
	}
}
