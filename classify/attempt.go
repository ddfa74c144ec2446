package classify

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Errors of 2026-07-28 that a server gives before it dispatches a request. A handler can let them escape too.
const (
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022

	codeMethodNotFound = -32601
)

// An Attempt is what the transport saw of one HTTP request. It holds facts and no opinion.
type Attempt struct {
	ID         int64 // of the JSON-RPC request; 0 for none
	Modern     bool  // the request was one of 2026-07-28
	InSession  bool  // it named a session
	NewSession bool  // whose handshake has only just ended

	Sent    bool          // it may have reached the server
	Status  int           // 0 if no response came
	Latency time.Duration // until the response's headers

	Answered bool   // a result or error for this id arrived; for a notification, a 2xx
	RPCError bool   // the response held a JSON-RPC error, for this id or none
	Code     int    // of that error
	Text     string // its message, or the start of another body
	Data     string // the start of its data
	Partial  bool   // an error's body was not read to its end
	Page     bool   // the body is a web page
	Unusable bool   // the answer is too large, or cannot be parsed

	Challenge    bool // the response has WWW-Authenticate
	OwnChallenge bool // which names this server's resource_metadata, or says insufficient_scope
	Redirected   bool // it is a 307 or 308 within the origin

	Streamed bool // the response was a 2xx event stream
	EventID  bool // which has an id to resume from
	Events   int  // that it brought
	Silent   bool // it was given up for bringing none

	Pending bool // the session's own stream may yet bring the answer
}

// WantsSignIn reports a response that asks for other credentials.
func (a Attempt) WantsSignIn() bool { return a.Status == 401 || a.Challenge }

func (a Attempt) success() bool     { return a.Status/100 == 2 }
func (a Attempt) clientError() bool { return a.Status/100 == 4 && a.Status != 408 }
func (a Attempt) denied() bool      { return a.Status == 401 || a.Status == 403 }

// TurnedAway reports a status by which servers say that they do not speak this way.
func (a Attempt) TurnedAway() bool {
	return a.Status == 400 || a.Status == 404 || a.Status == 405 || a.Status == 422
}

// blamesSession recognizes the ways in which servers say that they do not know a session.
func (a Attempt) blamesSession() bool {
	text := strings.ToLower(a.Text)
	switch {
	case a.Status == 408, a.Status == 429, a.Page: // "too many requests in this session" shows that it lives
		return false
	case a.Status >= 500: // proves nothing, but for two HTTP+SSE servers
		return text == "sse connection not established" || strings.HasPrefix(text, "no active sse connection for session")
	case !a.clientError() && !a.RPCError:
		return false
	case a.success() && text == "invalid request parameters": // Python's words for a session that is not initialized
		return true
	}
	return strings.Contains(text, "session") || strings.Contains(text, "not initialized")
}

// blamesRevision recognizes a refusal of the request's revision. The Go SDK's is plain text.
func (a Attempt) blamesRevision() bool {
	return a.Status == 400 && (a.Code == CodeUnsupportedVersion ||
		!a.Modern && (a.Code == CodeHeaderMismatch || strings.Contains(strings.ToLower(a.Text), "unsupported protocol version")))
}

// Alike reports whether two requests were refused in the same way: by status and body, apart from ids.
func Alike(a, b Attempt) bool {
	const shortestTraceID = 8
	isTraceID := func(word string) bool { return len(word) >= shortestTraceID && strings.ContainsAny(word, "0123456789") }
	ownA, ownB := strconv.FormatInt(a.ID, 10), strconv.FormatInt(b.ID, 10)
	return a.Sent && b.Sent && !a.Partial && !b.Partial &&
		a.Status == b.Status && a.Answered == b.Answered && a.RPCError == b.RPCError && a.Code == b.Code &&
		slices.EqualFunc(a.words(), b.words(), func(x, y string) bool {
			return x == y || x == ownA && y == ownB || isTraceID(x) && isTraceID(y)
		})
}

// words splits the body so that a UUID or a time is one word.
func (a Attempt) words() []string {
	words := strings.FieldsFunc(a.Text+" "+a.Data, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_:.", r)
	})
	for i, word := range words {
		words[i] = strings.Trim(word, ":.")
	}
	return words
}
