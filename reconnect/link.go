// Package reconnect keeps one live session with a server, and holds the only retry loop (loop.go).
//
// Package transport reports the facts of an attempt, package classify decides, and this package acts:
// it waits, refreshes credentials, shakes hands again, resumes or replays. A transport or an era
// adds facts and encodings, never a policy.
package reconnect

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// ErrClosed is the cause with which calls are ended when the bridge shuts down.
var ErrClosed = errors.New("the bridge was shut down")

// A Link is the way to one server, for one host. It is safe for concurrent use.
type Link struct {
	config   Config
	host     Host
	origin   string
	log      zerolog.Logger
	client   *transport.Client
	catalog  *catalog.Catalog
	memory   catalog.Memory
	journal  *journal.Journal
	forLogin bool // there is no host: a person waits at a terminal, and what is remembered serves any host

	ctx     context.Context // of the work that outlives any one call
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	owed    sync.WaitGroup // cancellations that Close should let through

	lastID    atomic.Int64  // upstream
	sequence  atomic.Int64  // orders events, where a clock could show the same time twice
	minted    atomic.Int64  // answers in a row that came with another session id
	stale     chan struct{} // signals that the host's lists should be compared with the server's
	listening sync.Once
	listens   sync.Map // the *Call of each subscriptions/listen of a modern host
	clock     clock
	progress  progress
	wishes    wishes

	mu      sync.Mutex // guards the rest
	closed  bool
	hello   *era.Hello
	session *session
	health  health
	dialect dialect // that last worked, here or in an earlier process
	listing *listing
	reset   reset
}

// New returns a link that connects when it is first needed. It must be closed.
func New(config Config, host Host) *Link {
	config = config.withDefaults()
	l := &Link{
		config: config, host: host, origin: text.Origin(config.URL), log: config.Log,
		client: config.client(), memory: config.memory(), stale: make(chan struct{}, 1), health: newHealth(),
		catalog: &catalog.Catalog{Filter: config.filter(), Log: config.Log},
	}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	l.dialect = dialect(l.memory.Dialect())
	if l.memory.Dir != "" {
		l.journal = journal.Open(l.memory.Dir, l.origin, l.log)
	}
	l.clock.start()
	l.spawn(l.watchClock)
	l.spawn(l.reconcile)
	return l
}

// Close ends the session, taking no longer than ctx allows. Every Relay must have returned.
func (l *Link) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { l.stop(ErrClosed) })()
	l.mu.Lock()
	s := l.session
	l.closed, l.session = true, nil
	l.mu.Unlock()
	l.owed.Wait()
	if s != nil {
		l.goodbye(s)
	}
	l.stop(ErrClosed)
	l.workers.Wait()
	l.client.DropConnections()
	l.journal.Close()
}

// goodbye ends a session that is no longer the current one.
func (l *Link) goodbye(s *session) {
	defer s.end()
	if s.id() != "" {
		ctx, cancel := context.WithTimeout(l.ctx, l.stepTimeout())
		defer cancel()
		l.send(ctx, &Call{httpMethod: http.MethodDelete, pinned: s, unattended: true, patience: patience{limit: time.Nanosecond}})
	}
}

// spawn runs work in the background, unless the link is closing.
func (l *Link) spawn(work func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.workers.Go(work)
	}
	return !l.closed
}

// stepTimeout bounds one step of a recovery, which a short RetryFor must not make impossible.
func (l *Link) stepTimeout() time.Duration { return max(l.config.RetryFor, 10*time.Second) }

func (l *Link) signingIn() bool {
	source, interactive := l.config.Credentials.(auth.Interactive)
	return interactive && source.SigningIn()
}

func (l *Link) hostHello() *era.Hello {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hello
}
