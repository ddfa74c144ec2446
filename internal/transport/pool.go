package transport

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/idna"

	"github.com/mcp-tether/mcp-tether/internal/quickio"
)

// settingsWithin is the least wait for the settings of an HTTP/2 peer that has not answered yet.
const settingsWithin = 50 * time.Millisecond

type conn struct {
	*http.ClientConn
	socket      net.Conn
	multiplexed bool
	generation  int
	dialTook    time.Duration
	used        bool
	idleSince   time.Time
	// settled ends once an HTTP/2 peer's limit on streams has arrived. Until then net/http assumes 100.
	settled context.Context
	settle  context.CancelFunc
}

func (c *conn) noteResponse() {
	if c.multiplexed {
		c.settle()
	}
}

// A pool holds the connections to one origin.
type pool struct {
	transport       *http.Transport
	scheme, address string

	mu          sync.Mutex // guards the rest
	idle        []*conn    // HTTP/1.1, the oldest first
	multiplexed []*conn    // HTTP/2
	plain       bool       // the last connection was HTTP/1.1, so no dial is worth sharing
	dialing     *sharedDial
	generation  int

	// See idle.go.
	sweeper                *time.Timer // non-nil while a sweep is due
	usedLimit, unusedLimit restLimit
	dialTook               time.Duration // the last one
	lastCall               time.Time     // that left its connection open
	dialingSpare           bool
	background             context.Context // ends with the generation
	endBackground          context.CancelFunc
}

type sharedDial struct {
	done chan struct{}
	err  error
}

type socketKey struct{}

func newPool(transport *http.Transport, server *url.URL) *pool {
	transport = transport.Clone()
	dial := transport.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		ctx.Value(socketKey{}).(*conn).socket = socket
		return socket, err
	}
	if choose := transport.Proxy; choose != nil { // NewClientConn would ask without the port, which NO_PROXY may name
		transport.Proxy = func(*http.Request) (*url.URL, error) { return choose(&http.Request{URL: server}) }
	}
	p := &pool{transport: transport, scheme: server.Scheme, address: address(server), plain: server.Scheme == "http"}
	p.background, p.endBackground = context.WithCancel(context.Background())
	return p
}

func address(u *url.URL) string {
	host, port := u.Hostname(), "443"
	if u.Scheme == "http" {
		port = "80"
	}
	if ascii, err := idna.Punycode.ToASCII(host); err == nil {
		host = ascii
	}
	return net.JoinHostPort(host, cmp.Or(u.Port(), port))
}

// get returns a connection that is reserved for one request. A long-lived
// request leaves the last idle one to the call that is about to follow.
func (p *pool) get(ctx context.Context, longLived bool) (*conn, error) {
	for ctx.Err() == nil {
		p.mu.Lock()
		if c := p.reserve(longLived); c != nil {
			p.mu.Unlock()
			return c, nil
		}
		if p.plain {
			p.mu.Unlock()
			return p.dial(ctx)
		}
		shared, leading := p.dialing, p.dialing == nil
		if leading {
			shared = &sharedDial{done: make(chan struct{})}
			p.dialing = shared
		}
		p.mu.Unlock()
		if leading {
			return p.lead(ctx, shared)
		}
		select {
		case <-ctx.Done():
		case <-shared.done:
			if shared.err != nil {
				return nil, shared.err
			}
		}
	}
	return nil, context.Cause(ctx)
}

// lead dials for everyone who waits: if the server speaks HTTP/2, one connection serves them all.
func (p *pool) lead(ctx context.Context, shared *sharedDial) (*conn, error) {
	c, err := p.dial(ctx)
	if ctx.Err() == nil {
		shared.err = err
	}
	finish := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dialing = nil
		close(shared.done)
	}
	if err == nil && c.multiplexed {
		context.AfterFunc(c.settled, finish)
	} else {
		finish()
	}
	return c, err
}

func (p *pool) reserve(longLived bool) *conn {
	for _, c := range p.multiplexed {
		if c.settled.Err() != nil && c.Reserve() == nil {
			return c
		}
	}
	for len(p.idle) > 1 || len(p.idle) == 1 && !longLived {
		c := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		// All that an idle connection can have to read is its end. net/http finds that too, but perhaps
		// just after a write has been risked on it.
		if p.restLeft(c) > 0 && !quickio.Readable(c.socket) && c.Reserve() == nil {
			return c
		}
		go c.Close() // TLS sends close_notify, which can block
	}
	return nil
}

func (p *pool) connect(ctx context.Context) (*conn, error) {
	p.mu.Lock()
	c, began := &conn{generation: p.generation}, time.Now()
	p.mu.Unlock()
	if limit := p.transport.TLSHandshakeTimeout; limit > 0 && p.usesProxy() { // net/http limits only TCP and TLS
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errProxyStalled)
		defer cancel()
	}
	var err error
	if c.ClientConn, err = p.transport.NewClientConn(context.WithValue(ctx, socketKey{}, c), p.scheme, p.address); err != nil {
		if cause := context.Cause(ctx); errors.Is(cause, errProxyStalled) && c.socket != nil {
			err = cause
		}
		return nil, err
	}
	c.multiplexed, c.dialTook = c.Available() > 1, time.Since(began)
	return c, nil
}

// dial returns a new connection that is reserved for one request.
func (p *pool) dial(ctx context.Context) (*conn, error) {
	c, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	if c.multiplexed { // its settings come within a round trip, and the dial took two
		c.settled, c.settle = context.WithTimeout(context.Background(), max(c.dialTook, settingsWithin))
	}
	if err := c.Reserve(); err != nil {
		_ = c.Close()
		return nil, errors.Join(errClosedAtOnce, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plain, p.dialTook = !c.multiplexed, c.dialTook
	if c.multiplexed {
		p.multiplexed = append(slices.DeleteFunc(p.multiplexed, func(old *conn) bool { return old.Err() != nil }), c)
	}
	return c, nil
}

func (p *pool) usesProxy() bool {
	if p.transport.Proxy == nil {
		return false
	}
	proxy, _ := p.transport.Proxy(nil)
	return proxy != nil
}

// put takes back a connection whose response has been closed.
func (p *pool) put(c *conn, keepSpare bool) {
	if c.multiplexed {
		return
	}
	p.mu.Lock()
	reusable := c.generation == p.generation && c.Available() > 0
	if reusable {
		c.used = true
		if p.rest(c); keepSpare { // a server that keeps no connection open may have a worker for each
			p.lastCall = c.idleSince
		}
	}
	p.mu.Unlock()
	if !reusable {
		_ = c.Close()
	}
}

// retireAll closes every connection once it carries no request.
func (p *pool) retireAll() {
	p.mu.Lock()
	retired := slices.Concat(p.idle, p.multiplexed)
	p.idle, p.multiplexed = nil, nil
	p.generation, p.lastCall = p.generation+1, time.Time{}
	p.endBackground()
	p.background, p.endBackground = context.WithCancel(context.Background())
	p.mu.Unlock()
	closeIfIdle := func(c *http.ClientConn) {
		if c.InFlight() == 0 && c.Err() == nil {
			go c.Close()
		}
	}
	for _, c := range retired {
		c.SetStateHook(closeIfIdle)
		closeIfIdle(c.ClientConn)
	}
}
