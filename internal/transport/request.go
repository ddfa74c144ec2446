package transport

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// A body up to this size is joined, which lets net/http send it in one write with the headers.
const joinedBodyLimit = 64 << 10

// A Request is one HTTP request to the server.
type Request struct {
	Method string
	Route  *Route
	URL    *url.URL    // if not the route's
	Header http.Header // the protocol's; credentials, cookies and content types are added
	Body   [][]byte
	ID     int64 // of the JSON-RPC answer to wait for; 0 for none

	Modern, InSession bool
	LastEventID       string // of the stream to continue
	LongLived         bool   // it will keep its connection
	KeepSpare         bool   // more calls are likely to follow after a pause
	FollowRedirects   bool   // a 307 or 308 within the origin

	// Interrupt, if set, breaks the exchange off when it ends, with its cause.
	Interrupt context.Context
	// These, if set, limit the wait for the first event, and for each later one.
	FirstEventWithin, NextEventWithin time.Duration

	// Opened, if set, is called when the headers have come, and returns the body to read.
	Opened func(x *Exchange, body io.Reader) io.Reader
	// Deliver takes the server's requests and notifications, which are valid only during the call.
	Deliver func(m *jsonrpc.Message, in Stream)
	// Mailbox, if set, takes answers to other requests.
	Mailbox *Mailbox
	// Endpoint, if set, takes the address that a stream of HTTP+SSE names.
	Endpoint func(*url.URL)
}

// A Stream is the response that a message came in.
type Stream interface {
	// LimitSilence breaks the exchange off once no message has come for so long. It may be called at any time.
	LimitSilence(limit time.Duration, cause error)
}

func (r *Request) target() *url.URL {
	if r.URL != nil {
		return r.URL
	}
	return r.Route.endpoint.Load()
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
	request.Route.addCookies(outgoing)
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
