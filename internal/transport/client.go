// Package transport makes one HTTP attempt and reports what happened. It never sends a request twice
// and never decides what a failure means.
//
// It keeps its own connections (http.ClientConn) because http.Transport resends requests by itself,
// a POST among them after an HTTP/2 PROTOCOL_ERROR.
package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/classify"
)

// Headers of the protocol, in canonical form.
const (
	SessionHeader = "Mcp-Session-Id"
	VersionHeader = "Mcp-Protocol-Version"
)

const (
	maxRedirects = 5
	// A body up to this size is joined, which lets net/http send it in one write with the headers.
	joinedBodyLimit = 64 << 10
)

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
	options  Options
	pool     *pool
	endpoint atomic.Pointer[url.URL] // moved by a lasting redirect
	cookies  atomic.Pointer[cookiejar.Jar]

	userAgent []string
}

// NewClient returns a client that has no connection yet.
func NewClient(options Options) *Client {
	c := &Client{options: options, pool: newPool(options.Transport, options.URL), userAgent: []string{options.UserAgent}}
	c.endpoint.Store(options.URL)
	return c
}

// DropConnections makes every later request use a new connection. Requests in flight go on.
func (c *Client) DropConnections() { c.pool.retireAll() }

// A Request is one HTTP request to the server.
type Request struct {
	Method  string
	Header  http.Header // the protocol's; credentials and content types are added
	Body    [][]byte
	ID      int64 // of the JSON-RPC answer to wait for; 0 for none
	Purpose classify.Purpose
	Modern  bool
	// LastEventID continues an earlier stream.
	LastEventID string
	// StayPut leaves even a same-origin 307 or 308 unfollowed.
	StayPut bool
	// Interrupt, if set, breaks the exchange off when it ends, with its cause.
	Interrupt context.Context

	url *url.URL // if not the endpoint
}

// Do sends the request and reads the response until the awaited answer or its end.
// Other messages go to deliver, which must not keep them. The caller closes the exchange.
func (c *Client) Do(ctx context.Context, request *Request, deliver Deliver) *Exchange {
	x := c.Open(ctx, request)
	x.Read(deliver)
	return x
}

// Open sends the request and returns when the response's headers have arrived.
func (c *Client) Open(ctx context.Context, request *Request) *Exchange {
	x := &Exchange{client: c, awaited: request.ID, LastEventID: request.LastEventID, began: time.Now()}
	x.Purpose, x.Modern = request.Purpose, request.Modern
	x.InSession = request.url != nil || request.Header[SessionHeader] != nil
	x.ctx, x.abort = context.WithCancelCause(ctx)
	if interrupt, abort := request.Interrupt, x.abort; interrupt != nil {
		x.release = context.AfterFunc(interrupt, func() { abort(context.Cause(interrupt)) })
	}
	x.url = request.url
	if x.url == nil {
		x.url = c.endpoint.Load()
	}
	for hops := 0; ; hops++ {
		c.roundTrip(x, request)
		target := x.redirection()
		if target == nil || hops == maxRedirects {
			return x
		}
		// A 307 may lead to a maintenance page, so it is remembered only if it adds or drops a slash.
		if x.Status == http.StatusPermanentRedirect || strings.TrimSuffix(target.Path, "/") == strings.TrimSuffix(x.url.Path, "/") {
			c.endpoint.CompareAndSwap(x.url, target)
		}
		if request.StayPut {
			return x
		}
		x.drain()
		x.url, x.Sent, x.Status = target, false, 0
	}
}

func (c *Client) roundTrip(x *Exchange, request *Request) {
	outgoing, err := c.prepare(x.ctx, x.url, request)
	if err != nil {
		x.Err = err
		return
	}
	x.SentHeader = outgoing.Header
	if x.conn, x.Err = c.pool.get(x.ctx, request.Purpose == classify.Listening); x.Err != nil {
		return
	}
	response, err := x.conn.RoundTrip(outgoing) //nolint:bodyclose // the exchange closes it
	if err != nil {
		x.Sent, x.Err = !provesUnsent(err), x.cause(err)
		return
	}
	x.Sent, x.Status, x.Header, x.body = true, response.StatusCode, response.Header, response.Body
	if observer, ok := c.options.Credentials.(auth.Observer); ok {
		observer.Observe(x.Header)
	}
	if auth.Rejects(x.Status, x.Header) && x.Status/100 == 3 {
		x.Status = http.StatusUnauthorized
	}
	x.Challenge = x.Status >= 300 && auth.ParseChallenge(x.Header).Present
	// Inside TLS no proxy can speak, so there a 407 is the server's word, perhaps after the tool ran.
	if x.Status == http.StatusProxyAuthRequired && x.url.Scheme == "http" {
		x.Sent, x.Err = false, c.proxyRefusal(outgoing, x.Status)
	}
	if x.Header["Set-Cookie"] != nil && !c.options.NoCookies {
		jar, _ := cookiejar.New(nil) // it has no way to fail
		c.cookies.CompareAndSwap(nil, jar)
		c.cookies.Load().SetCookies(x.url, response.Cookies())
	}
}

var (
	acceptBoth   = []string{"application/json, text/event-stream"}
	acceptStream = []string{eventStream}
	contentJSON  = []string{"application/json"}
)

func (c *Client) prepare(ctx context.Context, target *url.URL, request *Request) (*http.Request, error) {
	header := http.Header{"User-Agent": c.userAgent}
	outgoing := (&http.Request{Method: request.Method, URL: target, Header: header}).WithContext(ctx)
	if user := c.options.URL.User; user != nil {
		password, _ := user.Password()
		outgoing.SetBasicAuth(user.Username(), password)
	}
	if request.Body != nil {
		outgoing.GetBody = func() (io.ReadCloser, error) {
			body, _ := bodyOf(request.Body)
			return body, nil
		}
	}
	if err := c.options.Credentials.Authorize(outgoing); err != nil {
		return nil, &credentialsError{err}
	}
	outgoing.GetBody = nil // with it, net/http may send a request twice
	outgoing.Host = header.Get("Host")
	maps.Copy(header, request.Header)
	if jar := c.cookies.Load(); jar != nil {
		given := outgoing.Cookies() // the user's own win
		for _, cookie := range jar.Cookies(target) {
			if !slices.ContainsFunc(given, func(own *http.Cookie) bool { return own.Name == cookie.Name }) {
				outgoing.AddCookie(cookie)
			}
		}
	}
	if request.LastEventID != "" {
		header.Set("Last-Event-ID", request.LastEventID)
	}
	if request.Method == http.MethodGet {
		header["Accept"] = acceptStream
		return outgoing, nil
	}
	header["Accept"] = acceptBoth
	if request.Body != nil {
		header["Content-Type"] = contentJSON
		outgoing.Body, outgoing.ContentLength = bodyOf(request.Body)
	}
	return outgoing, nil
}

func bodyOf(pieces [][]byte) (body io.ReadCloser, length int64) {
	for _, piece := range pieces {
		length += int64(len(piece))
	}
	if length <= joinedBodyLimit {
		return io.NopCloser(bytes.NewReader(bytes.Join(pieces, nil))), length
	}
	unread := net.Buffers(slices.Clone(pieces))
	return io.NopCloser(&unread), length
}

// redirection returns where a redirect leads, if it keeps the method and the origin.
func (x *Exchange) redirection() *url.URL {
	if x.Status != http.StatusTemporaryRedirect && x.Status != http.StatusPermanentRedirect {
		return nil
	}
	target, err := x.url.Parse(x.Header.Get("Location"))
	if err != nil || x.Header.Get("Location") == "" || !SameOrigin(target, x.url) {
		return nil
	}
	return target
}

// SameOrigin compares scheme, host and port, however they are spelled.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(address(a), address(b))
}

// streamError has the fields of net/http's unexported HTTP/2 error, which is how errors.As finds it.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (streamError) Error() string { return "HTTP/2 stream error" }

// provesUnsent recognizes the failures after which no handler can have seen the request
// (RFC 9113, section 8.7). net/http exports none of them; a test pins their wording.
func provesUnsent(err error) bool {
	const refusedStream = 0x7
	if reset := (streamError{}); errors.As(err, &reset) {
		return reset.Code == refusedStream
	}
	switch err.Error() {
	case "http2: Transport received Server's graceful shutdown GOAWAY",
		"http2: client conn not usable", neverEstablished:
		return true
	}
	return refusesClient(err)
}
