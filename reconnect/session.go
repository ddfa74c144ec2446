package reconnect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A dialect is a way of speaking to a server. The names are stored on disk.
type dialect string

const (
	modern     dialect = "2026-07-28"
	streamable dialect = "streamable-http"
	oldSSE     dialect = "http+sse"
)

// newFor is how long a server gets to act on the end of a handshake.
const newFor = 2 * time.Second

var errSessionGone = errors.New("the session was lost")

// A session is one handshake's worth of agreement with the server. In 2026-07-28 the server keeps
// nothing, and a session stands for the knowledge that it speaks that revision.
type session struct {
	dialect dialect
	hello   *era.Hello
	channel *transport.Channel // of HTTP+SSE
	ctx     context.Context    // ends with the session, and takes the server's questions with it
	cancel  context.CancelCauseFunc

	// Set before the session is shared.
	revision string
	result   jsonrpc.Value // of initialize, or what stands for it

	// streamTried ends when the GET stream has had its head start.
	streamTried context.Context
	tryStream   context.CancelFunc

	born      atomic.Pointer[time.Time] // when the handshake ended; the server may be answered before that
	headers   atomic.Pointer[http.Header]
	rejection atomic.Pointer[classify.Attempt] // of the last harmless request that it turned away
	proven    atomic.Bool                      // it has answered a request
	questions sync.Map                         // from the key of the server's id to its *question
	asking    atomic.Int64                     // counts the questions, until their answers are delivered
	flooded   sync.Once                        // warns that there are too many
	wrote     bool                             // a write has succeeded in it; guarded by the link's mutex
}

func (l *Link) newSession(d dialect, hello *era.Hello) *session {
	s := &session{dialect: d, hello: hello}
	s.born.Store(new(time.Now()))
	s.ctx, s.cancel = context.WithCancelCause(l.ctx)
	s.headers.Store(&http.Header{})
	s.streamTried, s.tryStream = context.WithCancel(s.ctx)
	s.tryStream()
	if d == modern {
		s.revision = era.Modern
		s.setHeader(transport.VersionHeader, era.Modern)
	}
	return s
}

// header is shared, and must not be changed.
func (s *session) header() http.Header { return *s.headers.Load() }

func (s *session) setHeader(name, value string) {
	if value != "" {
		header := maps.Clone(s.header())
		header[name] = []string{value}
		s.headers.Store(&header)
	}
}

func (s *session) id() string {
	if id := s.header()[transport.SessionHeader]; id != nil {
		return id[0]
	}
	return ""
}

func (s *session) isModern() bool   { return s.dialect == modern }
func (s *session) keepsState() bool { return s.channel != nil || s.id() != "" }
func (s *session) isGone() bool     { return s.ctx.Err() != nil }
func (s *session) end()             { s.cancel(errSessionGone) }

func (s *session) age() time.Duration { return time.Since(*s.born.Load()) }

func (s *session) isNew() bool {
	return !s.proven.Load() && !s.isModern() && s.age() < newFor
}

// harmless returns a request that changes nothing: the given one, or its modern counterpart.
func (s *session) harmless(legacyMethod string) *Message {
	if s.isModern() {
		legacyMethod = jsonrpc.Discover
	}
	return jsonrpc.NewRequest(legacyMethod, jsonrpc.Value("{}"))
}

func errLegacyServer(s *session) error {
	return fmt.Errorf("it speaks protocol revision %s, not %s, so the host must begin with initialize", s.revision, era.Modern)
}

// greet notes who the host is. A host that introduces itself anew gets a new session.
func (l *Link) greet(request *Message) {
	l.mu.Lock()
	known := l.hello
	switch {
	case request.Method == jsonrpc.Discover, request.Method == jsonrpc.Ping && era.RevisionOf(request) == "":
		// These settle nothing, and are served without knowing the host.
	case request.Method == jsonrpc.Initialize:
		if known == nil || known.IsModern() || string(known.Params) != string(request.Params) {
			l.hello = era.HelloOf(request)
		}
	default:
		if known == nil {
			l.hello = era.HelloOf(request)
		}
	}
	var old *session
	if l.hello != known {
		old, l.session = l.session, nil
	}
	l.mu.Unlock()
	if old != nil {
		l.spawn(func() { l.goodbye(old) })
	}
}

// lose gives up a session that the server no longer knows. Calls in flight on it go on.
func (l *Link) lose(s *session, why string) {
	l.mu.Lock()
	current := l.session == s
	if current {
		l.session = nil
		l.reset.pending = l.reset.pending || s.wrote
		l.health.sessionLost(s.proven.Load() || s.age() >= stableAfter)
	}
	s.end()
	l.mu.Unlock()
	if current {
		l.catalog.Doubt()
		l.journal.SessionLost()
		l.log.Info().Msgf("the session is gone: %s", why)
	}
}
