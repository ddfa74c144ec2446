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

// maxIdle is how long an HTTP/1.1 connection may rest and be used again. Nothing can tell whether
// it still leads anywhere, and common servers close theirs after 5 s, just as a write might leave.
const maxIdle = 4 * time.Second

// settingsWithin is the least wait for the settings of an HTTP/2 peer that has not answered yet.
const settingsWithin = 50 * time.Millisecond

type conn struct {
	*http.ClientConn
	socket      net.Conn
	multiplexed bool
	generation  int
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
	sweeper     *time.Timer // non-nil while a sweep is due
	generation  int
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
	return &pool{transport: transport, scheme: server.Scheme, address: address(server), plain: server.Scheme == "http"}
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
		if time.Since(c.idleSince) < maxIdle && !quickio.Readable(c.socket) && c.Reserve() == nil {
			return c
		}
		go c.Close() // TLS says goodbye, which can block
	}
	return nil
}

func (p *pool) dial(ctx context.Context) (*conn, error) {
	c, began := &conn{}, time.Now()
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
	if c.multiplexed = c.Available() > 1; c.multiplexed { // its settings come within a round trip, and the dial took two
		c.settled, c.settle = context.WithTimeout(context.Background(), max(time.Since(began), settingsWithin))
	}
	if err := c.Reserve(); err != nil {
		_ = c.Close()
		return nil, errors.Join(errClosedAtOnce, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.generation, p.plain = p.generation, !c.multiplexed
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
func (p *pool) put(c *conn) {
	if c.multiplexed {
		return
	}
	p.mu.Lock()
	reusable := c.generation == p.generation && c.Available() > 0
	if reusable {
		c.idleSince = time.Now()
		p.idle = append(p.idle, c)
		if p.sweeper == nil {
			p.sweeper = time.AfterFunc(maxIdle, p.sweep)
		}
	}
	p.mu.Unlock()
	if !reusable {
		_ = c.Close()
	}
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) >= maxIdle {
		go p.idle[0].Close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	if p.sweeper = nil; len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(maxIdle, p.sweep)
	}
}

// retireAll closes every connection once it carries no request.
func (p *pool) retireAll() {
	p.mu.Lock()
	retired := slices.Concat(p.idle, p.multiplexed)
	p.idle, p.multiplexed = nil, nil
	p.generation++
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
