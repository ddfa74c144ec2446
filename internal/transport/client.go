// Package transport makes one HTTP exchange and reports its facts. It never decides what a failure
// means, and sends a request again only where it is told to follow a redirect.
//
// It keeps its own connections (http.ClientConn) because http.Transport resends requests by itself,
// a POST among them after an HTTP/2 PROTOCOL_ERROR.
package transport

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
)

// Headers of the protocol, in canonical form.
const (
	SessionHeader = "Mcp-Session-Id"
	VersionHeader = "Mcp-Protocol-Version"
)

const maxRedirects = 5

// Options describe one server and the way to it.
type Options struct {
	URL            *url.URL
	Transport      *http.Transport // dials; its own pool is not used
	Credentials    auth.Source
	UserAgent      string
	NoCookies      bool
	MaxMessageSize int
	BodyTimeout    time.Duration // the longest silence within a body; 0 for no limit
}

// A Client talks to one origin. It is safe for concurrent use.
type Client struct {
	options   Options
	pool      *pool
	userAgent []string
}

// NewClient returns a client that has no connection yet.
func NewClient(options Options) *Client {
	return &Client{options: options, pool: newPool(options.Transport, options.URL), userAgent: []string{options.UserAgent}}
}

// DropConnections makes every later request use a new connection. Requests in flight go on.
func (c *Client) DropConnections() { c.pool.retireAll() }

// Do sends the request and reads the response until the awaited answer or its end.
// The caller closes the exchange.
func (c *Client) Do(ctx context.Context, request *Request) *Exchange {
	r := &response{request: request, began: time.Now()}
	x := &r.Exchange
	x.client, x.response, x.LastEventID = c, r, request.LastEventID
	x.ID, x.Modern, x.InSession = request.ID, request.Modern, request.InSession
	r.ctx, r.abort = context.WithCancelCause(ctx)
	if interrupt := request.Interrupt; interrupt != nil {
		r.release = context.AfterFunc(interrupt, func() { r.abort(context.Cause(interrupt)) })
	}
	x.URL = request.target()
	for hops := 0; ; hops++ {
		c.roundTrip(r)
		x.Sent = x.Sent || hops > 0 // a redirect is no proof that nothing ran
		if !x.Redirected || !request.FollowRedirects || hops == maxRedirects {
			break
		}
		r.drain()
		x.URL, x.Status, x.Redirected = x.Location(), 0, false
	}
	r.read()
	return x
}

func (c *Client) roundTrip(r *response) {
	x, request := &r.Exchange, r.request
	outgoing, err := c.prepare(r.ctx, x.URL, request)
	if err != nil {
		x.Err = err
		return
	}
	x.SentHeader = outgoing.Header
	if r.conn, x.Err = c.pool.get(r.ctx, request.LongLived); x.Err != nil {
		return
	}
	r.awaitEvent(request.FirstEventWithin)
	sent := time.Now()
	received, err := r.conn.RoundTrip(outgoing) //nolint:bodyclose // the exchange closes it
	if err != nil {
		x.Sent, x.Err = !provesUnsent(err), r.cause(err)
		return
	}
	r.conn.noteResponse()
	x.Sent, x.Status, x.Header, x.Latency, r.body = true, received.StatusCode, received.Header, time.Since(sent), received.Body
	if observer, ok := c.options.Credentials.(auth.Observer); ok {
		observer.Observe(x.Header)
	}
	if x.Header["Set-Cookie"] != nil && !c.options.NoCookies {
		request.Route.setCookies(x.URL, received.Cookies())
	}
	switch {
	case x.Status < http.StatusMultipleChoices:
	case auth.Rejects(x.Status, x.Header):
		challenge := auth.ParseChallenge(x.Header)
		x.Status = max(x.Status, http.StatusUnauthorized) // a gateway's redirect to its sign-in page
		x.Challenge, x.OwnChallenge = challenge.Present, challenge.Problem == "insufficient_scope" || describes(challenge.ResourceMetadata, x.URL)
	case x.Status == http.StatusProxyAuthRequired && x.URL.Scheme == "http": // inside TLS no proxy can speak
		x.Err = c.proxyRefusal(outgoing, x.Status)
	case x.Status == http.StatusTemporaryRedirect, x.Status == http.StatusPermanentRedirect:
		target := x.Location()
		if x.Redirected = target != nil && SameOrigin(target, x.URL); x.Redirected {
			request.Route.redirect(x.URL, target, x.Status)
		}
	}
}

// describes reports whether the address of resource metadata is this server's, and not that of one behind it.
func describes(metadata string, server *url.URL) bool {
	address, err := server.Parse(metadata)
	if err != nil || metadata == "" || !SameOrigin(address, server) {
		return false
	}
	before, after, _ := strings.Cut(address.Path, "/.well-known/oauth-protected-resource")
	return before == address.Path || strings.HasPrefix(server.Path+"/", strings.TrimSuffix(before+after, "/")+"/")
}

// SameOrigin compares scheme, host and port, however they are spelled.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(address(a), address(b))
}

// provesUnsent recognizes the failures after which no handler can have seen the request. REFUSED_STREAM
// is not one: HAProxy sends it when a backend dies. net/http exports none of them; a test pins their wording.
func provesUnsent(err error) bool {
	switch err.Error() {
	case "http2: Transport received Server's graceful shutdown GOAWAY",
		"http2: client conn not usable", neverEstablished:
		return true
	}
	return refusesClient(err)
}
