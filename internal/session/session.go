// Package session speaks the three protocols: Streamable HTTP, HTTP+SSE and 2026-07-28. A session owns
// all that dies with it: its id, endpoint, cookies, stream of notifications and the server's open questions.
//
// It sends a host's request once and reports what happened. Only its own harmless messages does it try again.
package session

import (
	"context"
	"errors"
	"io"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

var (
	// ErrLost is why a session's context has ended.
	ErrLost = errors.New("the session was lost")
	// ErrNotKept is why a handshake fails if the server does not know the session that it has just opened.
	ErrNotKept = errors.New("it forgot the session at once; if it has several replicas, sessions must stick to one")
)

// A Session is one handshake's worth of agreement with the server. In 2026-07-28 the server keeps
// nothing, and a session stands for the knowledge that it speaks that revision.
// Once it has been opened, its methods may be called concurrently.
type Session interface {
	// Open does the handshake, and returns its decisive exchange.
	Open(ctx context.Context) (x *transport.Exchange, opened bool)
	// Start restores the subscriptions and opens the stream of notifications.
	// Replacement means that calls are waiting after the loss of an earlier session.
	Start(replacement bool)
	Terms() *Terms

	// Send makes one attempt. The caller closes the exchange.
	Send(ctx context.Context, request Request) *transport.Exchange
	// Cancel tells the server, in the background, that the request with this id is withdrawn. It works after End too.
	Cancel(id int64, notification *jsonrpc.Message)
	// Control asks for a list, which a session that is not initialized refuses.
	// Request's Message and ID are filled in.
	Control(ctx context.Context, request Request) *transport.Exchange
	// Ping sends the cheapest request that there is.
	Ping(ctx context.Context) *transport.Exchange
	// OpenStream makes one attempt at the stream of notifications, for a diagnosis.
	OpenStream(ctx context.Context, tap Tap) *transport.Exchange

	Route() *transport.Route
	SetRoute(route *transport.Route)
	// HasWorked reports whether the session has answered a request, or lasted a while.
	HasWorked() bool

	// Context ends with the session.
	Context() context.Context
	// End gives the session up without a word to the server. Calls in flight go on.
	End()
	// Close lets cancellations through, tells the server that the session is over, and ends it.
	// After End it tells the server nothing.
	Close(ctx context.Context)
}

// Terms are what a handshake has agreed on.
type Terms struct {
	Protocol classify.Protocol
	Hello    *era.Hello
	Revision string
	ID       string
	Result   jsonrpc.Value // of initialize, or what stands for it
}

// IsModern reports whether the server speaks 2026-07-28.
func (t *Terms) IsModern() bool { return t.Protocol == classify.Modern }

// KeepsState reports whether the server may keep something between calls.
func (t *Terms) KeepsState() bool { return t.ID != "" || t.Protocol == classify.OldSSE }

// MayHaveTasks reports whether the server has the extension of 2026-07-28, or has not been asked.
func (t *Terms) MayHaveTasks() bool {
	return t.IsModern() && t.Result == nil || era.HasTasks(t.Offers())
}

// Offers returns one of the server's capabilities, or nil.
func (t *Terms) Offers(path ...string) jsonrpc.Value {
	return t.Result.Get("capabilities").Get(path...)
}

// A Tap is given a response when its headers have come, and returns the body to read.
type Tap = func(x *transport.Exchange, body io.Reader) io.Reader

// A Request is one attempt at a message.
type Request struct {
	Message *jsonrpc.Message
	ID      int64             // from Dialer.NextID; 0 for a notification or a response
	Headers []era.ParamHeader // that the tool's schema asks for
	// Replayable lets the attempt follow redirects, and be broken off by sleep or the end of its session.
	Replayable bool

	// Resume, if set, is an exchange whose stream is continued in place of sending the message.
	Resume *transport.Exchange
	// MaxSilence, if set, is how long the response may be silent at first. After an event it has Dialer.RetryFor too.
	MaxSilence time.Duration

	URL   *url.URL         // if not the session's endpoint
	Route *transport.Route // if not the session's own
	Tap   Tap

	own bool // it is the session's, not a host's
}

// An Owner takes what sessions meet of their own accord. Its methods are called concurrently,
// may block to slow the server down, and must not keep a message.
type Owner interface {
	Notify(notification *jsonrpc.Message)
	// Ask passes on a request. The channel yields the response, or nil once ctx has ended.
	Ask(ctx context.Context, request *jsonrpc.Message) <-chan *jsonrpc.Message
	// MayHaveMissed says that changes of the lists may have gone unannounced.
	MayHaveMissed()

	// Recover takes the failure of a session's own request, and returns when the link works.
	// It reports false if the link was not to blame.
	Recover(ctx context.Context, s Session, x *transport.Exchange, tried *[]auth.Remedy) bool
	// Renewed returns a channel that is closed when the credentials are next renewed.
	Renewed() <-chan struct{}
	// StreamEnded takes the end of a stream of notifications that was open.
	StreamEnded(x *transport.Exchange)
	// Lose says that the server no longer has the session.
	Lose(s Session, why string)
	// Go runs work in the background, and reports false if it is too late for that.
	Go(work func()) bool
}

// A Dialer makes sessions, and holds what outlives them.
type Dialer struct {
	Client   *transport.Client
	Owner    Owner
	Log      zerolog.Logger
	RetryFor time.Duration
	NoListen bool // open no stream of notifications
	// Awake returns a context that ends when the computer next wakes from sleep.
	Awake func() context.Context

	Subscriptions Subscriptions

	cancellations cancellations
	lastID        atomic.Int64
	minted        atomic.Int64 // answers in a row that came with another session id
}

// NextID returns a fresh small id for a request.
func (d *Dialer) NextID() int64 { return d.lastID.Add(1) }

// New returns a session that ends with lifetime, and has sent nothing yet.
// Terms other than the protocol and the hello are given only to speak in a session without opening it.
func (d *Dialer) New(lifetime context.Context, terms Terms, route *transport.Route) Session {
	b := &base{dialer: d, terms: terms, lifetime: lifetime}
	b.ctx, b.cancel = context.WithCancelCause(lifetime)
	b.route.Store(route)
	switch terms.Protocol {
	case classify.Modern:
		b.terms.Revision = era.Modern
		b.self = &modern{base: b}
	case classify.OldSSE:
		b.self = &oldSSE{base: b}
	default:
		b.self = &streamable{base: b}
	}
	b.shareTerms()
	return b.self
}
