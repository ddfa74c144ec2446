package session

import (
	"context"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// awaited are the requests whose answers the stream of HTTP+SSE may yet bring.
type awaited struct {
	mu      sync.Mutex // guards the maps, and the limits of the calls
	byID    map[int64]*call
	byToken map[string]*call
}

// A call is one such request. It waits without limit until something gives reason to doubt that its answer will come.
type call struct {
	slot    <-chan transport.Reply
	own     bool        // it is the session's, not a host's
	token   string      // of its progress, which is all that a shared stream says of one call
	release func() bool // from the end of its session

	// due ends with the stream, or when the answer is overdue.
	due    context.Context
	giveUp context.CancelCauseFunc

	quiet      *time.Timer // set once its silence is limited
	maxSilence time.Duration
}

func (a *awaited) add(r Request, c *call) {
	c.own, c.token = r.own, r.Message.Field("_meta").Get("progressToken").Key()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byID == nil {
		a.byID, a.byToken = map[int64]*call{}, map[string]*call{}
	}
	if a.byID[r.ID] = c; c.token != "" {
		a.byToken[c.token] = c
	}
}

func (a *awaited) find(id int64) *call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byID[id]
}

// remove returns the call, or nil if it has been removed before.
func (a *awaited) remove(id int64) *call {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.byID[id]
	if delete(a.byID, id); c != nil && a.byToken[c.token] == c {
		delete(a.byToken, c.token)
	}
	return c
}

// limitSilence makes a call overdue once it has reported no progress for so long. An earlier limit stands.
func (a *awaited) limitSilence(c *call, limit time.Duration, cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c.limitSilence(limit, cause)
}

func (c *call) limitSilence(limit time.Duration, cause error) {
	if c.quiet == nil {
		c.quiet, c.maxSilence = time.AfterFunc(limit, func() { c.giveUp(cause) }), limit
	}
}

// upTo returns the host's calls with ids up to this one, or nil if it has none in flight.
func (a *awaited) upTo(id int64) transport.Stream {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.byID {
		if !c.own {
			return earlierCalls{a, id}
		}
	}
	return nil
}

// earlierCalls stand for the call that a question belongs to, since a shared stream does not say which it is.
type earlierCalls struct {
	*awaited
	lastID int64
}

func (e earlierCalls) LimitSilence(limit time.Duration, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, c := range e.byID {
		if id <= e.lastID && !c.own {
			c.limitSilence(limit, cause)
		}
	}
}

// noteProgress takes any message of the server's.
func (a *awaited) noteProgress(m *jsonrpc.Message) {
	if m.Method != jsonrpc.Progress {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.byToken[m.Field("progressToken").Key()]; c != nil && c.quiet != nil {
		c.quiet.Reset(c.maxSilence)
	}
}
