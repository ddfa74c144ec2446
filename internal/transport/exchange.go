package transport

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/buffer"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// textLimit is how much of an error is kept to compare and explain it.
const textLimit = 2 << 10

// An Exchange is the record of one request and what came of it.
type Exchange struct {
	classify.Attempt
	// Answer is the result or error for the request's id. A result is valid until Close.
	Answer *jsonrpc.Message
	// Rejection is a copy of the JSON-RPC error in the response, whether or not it had the id.
	Rejection *jsonrpc.Message
	// Err is what broke. It is nil if the response ended properly, with or without an answer.
	Err error

	URL         *url.URL // that the request went to last
	Header      http.Header
	SentHeader  http.Header
	LastEventID string
	Retry       time.Duration // the stream's wish for the time before a reconnection
	Messages    int           // delivered, apart from the answer
	Age         time.Duration // from the request to the end of reading
	Silence     time.Duration // from the last byte to the end of reading

	client   *Client
	response *response      // until Close
	memory   *buffer.Buffer // of a large answer that came through a mailbox
}

// Failure returns an exchange that stands for a request that was not made.
func (c *Client) Failure(err error) *Exchange {
	return &Exchange{client: c, URL: c.options.URL, Err: err}
}

// Local returns an exchange that stands for a request that the bridge answers itself.
// For a notification the answer is nil.
func (c *Client) Local(answer *jsonrpc.Message) *Exchange {
	x := c.Failure(nil)
	if x.Sent, x.Status, x.Answered = true, http.StatusOK, true; answer != nil {
		x.setAnswer(answer)
	}
	return x
}

// Close reads briefly on, so that the connection can be used again, and frees a result.
// The facts stay readable. A second call does nothing.
func (x *Exchange) Close() {
	if !x.RPCError {
		x.Answer = nil
	}
	if x.memory != nil {
		x.memory.Reset()
	}
	if r := x.response; r != nil {
		x.response = nil
		r.close()
	}
}

// Detach closes the exchange and returns its facts with a copy of the answer.
// It does not wait for a stream that stays open after its answer.
func (x *Exchange) Detach() *Exchange {
	facts := *x
	facts.response, facts.memory = nil, nil
	if x.Answer != nil {
		facts.Answer = x.Answer.Clone()
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		x.Close()
	}()
	select {
	case <-closed:
	case <-time.After(drainFor / 10):
	}
	return &facts
}

func (x *Exchange) setAnswer(m *jsonrpc.Message) {
	x.Answer, x.Answered = m, true
	if x.noteError(m); x.RPCError {
		x.Answer = x.Rejection
	}
}

func (x *Exchange) noteError(m *jsonrpc.Message) {
	x.RPCError, x.Rejection, x.Code, x.Text, x.Data = m.Error != nil, nil, 0, "", ""
	if x.RPCError {
		text, data := m.Error.Get("message").Text()+m.Error.Text(), m.Error.Get("data") // some servers send a bare string
		x.Rejection, x.Code = m.Clone(), m.Code()
		x.Text, x.Data = text[:min(len(text), textLimit)], string(data[:min(len(data), textLimit)])
	}
}

// IsEventStream reports whether the response is a success that calls itself an event stream.
func (x *Exchange) IsEventStream() bool {
	contentType := x.Header.Get("Content-Type")
	return x.succeeded() && strings.EqualFold(contentType[:min(len(contentType), len(eventStream))], eventStream)
}

func (x *Exchange) succeeded() bool { return x.Status/100 == 2 }

// Accepted reports a success that leaves the answer to come another way.
func (x *Exchange) Accepted() bool { return x.succeeded() && !x.Answered && !x.RPCError && !x.Page }

// Location returns where a redirect leads, or nil.
func (x *Exchange) Location() *url.URL {
	location := x.Header.Get("Location")
	if target, err := x.URL.Parse(location); err == nil && location != "" {
		return target
	}
	return nil
}

// Credentials returns a text that is the same for requests that carried the same credentials.
func (x *Exchange) Credentials() string {
	header := x.SentHeader.Clone()
	for name := range header {
		if strings.HasPrefix(name, "Mcp-") {
			delete(header, name)
		}
	}
	for _, name := range []string{"Accept", "Content-Type", "Cookie", "Last-Event-ID", "DPoP", "X-Amz-Date", "X-Amz-Content-Sha256"} {
		header.Del(name) // a DPoP proof serves once, like an AWS signature and what it covers
	}
	if key, _, signed := strings.Cut(header.Get("Authorization"), ", Signature="); signed {
		header.Set("Authorization", key)
	}
	return fmt.Sprint(header)
}

// RetryAfter returns how long the response asked the client to stay away.
func (x *Exchange) RetryAfter() time.Duration { return RetryAfter(x.Header) }

// RetryAfter reads the header of that name, which gives seconds or a date.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}
