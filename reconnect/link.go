// Package reconnect keeps one working session with a server, and takes each call through it.
//
// Package transport reports the facts of an attempt, package classify decides, and the loop in loop.go
// acts. A program that embeds the bridge needs only Config: a Link is driven by package bridge.
package reconnect

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// ErrClosed is the cause with which calls are ended when the bridge shuts down.
var ErrClosed = errors.New("the bridge was shut down")

// A Host takes what the server sends of its own accord. Its methods are called concurrently,
// may block to slow the server down, and must not keep a message.
type Host interface {
	Notify(notification *jsonrpc.Message)
	// Ask passes on a request. The channel yields the response, or nil once ctx has ended.
	Ask(ctx context.Context, request *jsonrpc.Message) <-chan *jsonrpc.Message
	// MayHaveMissed says that changes of the lists may have gone unannounced. It must not block.
	MayHaveMissed()
	// Connected is called in the background for each new session.
	Connected(terms *session.Terms)
}

// A Link is the way to one server, for one host. It is safe for concurrent use.
type Link struct {
	Origin  string
	Catalog *catalog.Catalog
	Memory  catalog.Memory
	Journal *journal.Journal // nil if nothing is stored
	Dialer  *session.Dialer

	config Config
	host   Host
	log    zerolog.Logger
	client *transport.Client

	ctx     context.Context // of the work that outlives any one call
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	clock        clock
	refreshes    refreshes
	sequence     atomic.Int64 // orders events, where a clock could show the same time twice
	errorsInARow atomic.Int64
	reconnecting atomic.Bool // in the background

	mu       sync.Mutex // guards the rest
	closed   bool
	hello    *era.Hello
	session  session.Session
	protocol classify.Protocol // that last worked, here or in an earlier process
	health   health
	listing  *listing
}

// New returns a link that connects when it is first needed. It must be closed.
func New(config Config, host Host) *Link {
	config = config.withDefaults()
	state.Dir(config.StateDir).MakeOptional(config.Log)
	l := &Link{
		Origin: text.Origin(config.URL), Catalog: &catalog.Catalog{Filter: config.filter(), Log: config.Log}, Memory: config.memory(),
		config: config, host: host, log: config.Log, client: config.client(), health: health{recovered: make(chan struct{})},
	}
	l.Dialer = &session.Dialer{
		Client: l.client, Owner: owner{l}, Log: l.log, RetryFor: config.RetryFor, NoListen: config.NoListen, Awake: l.clock.untilSleep,
	}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	if l.protocol = l.Memory.Protocol(); l.Memory.Dir != "" {
		l.Journal = journal.Open(l.Memory.Dir, l.Origin, l.Memory.Identity, l.log)
	}
	l.clock.start(l.slept)
	l.Go(l.clock.watch)
	if config.PingInterval > 0 {
		l.Go(l.keepAlive)
	}
	return l
}

// Close ends the session, taking no longer than ctx allows. Every Relay must have returned.
func (l *Link) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { l.stop(ErrClosed) })()
	l.mu.Lock()
	s := l.session
	l.closed, l.session = true, nil
	l.mu.Unlock()
	if s != nil {
		l.deleteSession(s)
	}
	l.Dialer.AwaitCancellations(ctx)
	l.stop(ErrClosed)
	l.workers.Wait()
	l.client.DropConnections()
	l.Journal.Close()
}

// deleteSession ends a session that is not the current one.
func (l *Link) deleteSession(s session.Session) {
	ctx, cancel := context.WithTimeout(l.ctx, l.stepTimeout())
	defer cancel()
	s.Close(ctx)
}

// Go runs work in the background until the link closes, and reports false if it is closing already.
func (l *Link) Go(work func(context.Context)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.workers.Go(func() { work(l.ctx) })
	}
	return !l.closed
}

// stepTimeout bounds one step of a recovery, which a short RetryFor must not make impossible.
func (l *Link) stepTimeout() time.Duration { return max(l.config.RetryFor, shortestStep) }

// Greet notes who the host is, from its requests in the order of their arrival.
// A host that introduces itself anew gets a new session.
func (l *Link) Greet(request *jsonrpc.Message) {
	l.mu.Lock()
	known := l.hello
	switch {
	case request.Method == jsonrpc.Initialize:
		if known == nil || known.IsModern() || string(known.Params) != string(request.Params) {
			l.hello = era.HelloOf(request)
		}
	case known != nil, request.Method == jsonrpc.Discover, request.Method == jsonrpc.Ping && era.RevisionOf(request) == "":
		// The last two settle nothing, and are served without knowing the host.
	default:
		l.hello = era.HelloOf(request)
	}
	var old session.Session
	if l.hello != known {
		old, l.session = l.session, nil
	}
	l.mu.Unlock()
	if old != nil {
		l.Go(func(context.Context) { l.deleteSession(old) })
	}
}
