package classify

import "strings"

// Errors of 2026-07-28 that a server gives before it dispatches a request.
const (
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// refusal finds what kept the request from its handler, if anything did.
func refusal(a, control Attempt) (cause Cause, doubtful bool) {
	switch {
	case a.Answered && !a.RPCError:
		return NoCause, false
	case a.premature():
		return Unready, true
	case a.Status == 400 && a.Code == CodeHeaderMismatch && a.Modern:
		return Headers, false
	case a.Status == 400 && (a.Code == CodeUnsupportedVersion || a.Code == CodeHeaderMismatch):
		return Era, false
	case a.blamesRevision():
		return Era, !control.blamesRevision() // or a tool's words
	case a.certainlyUnknown():
		return Session, false
	case NeedsControl(a) && confirms(control, a):
		return a.confirmedCause(control)
	case a.Status == 401, a.Status == 403:
		return Credentials, a.mayBeAnswer() && !a.Challenge // or a tool's report of a downstream 401
	case a.Status == 429:
		return RateLimit, a.mayBeAnswer() && !a.Challenge
	}
	return NoCause, false
}

// NeedsControl reports whether the attempt may show that the session or the era is gone, but could
// also be about this request alone ("checkout session expired"). A harmless request tells which.
func NeedsControl(a Attempt) bool {
	switch {
	case a.Purpose == Resuming, a.Answered && !a.RPCError, a.certainlyUnknown(), a.premature():
		return false
	case a.Code == CodeHeaderMismatch, a.Code == CodeMissingCapability, a.Code == CodeUnsupportedVersion:
		return false
	case a.Modern:
		return !a.Answered && a.TurnedAway() || a.blamesSession() // only a legacy server has sessions
	case a.Purpose != Posting: // a server without a GET stream turns it away in any of these ways
		return a.clientError() && (a.blamesSession() || a.Status == 404 || a.Purpose == Relistening && a.TurnedAway())
	}
	return a.blamesSession() || a.TurnedAway()
}

// TurnedAway reports a status by which servers say that they do not speak this way.
func (a Attempt) TurnedAway() bool {
	return a.Status == 400 || a.Status == 404 || a.Status == 405 || a.Status == 422
}

// certainlyUnknown is a 404 that no handler can have written: it lacks the request's id, and comes
// either in a session or from something that does not speak JSON-RPC.
func (a Attempt) certainlyUnknown() bool {
	return a.Purpose == Posting && a.Status == 404 && !a.mayBeAnswer() && (a.InSession || !a.RPCError)
}

// confirms reports whether the harmless request was rejected too.
func confirms(control, a Attempt) bool {
	return control.certainlyUnknown() || control.blamesSession() || control.TurnedAway() && control.Status == a.Status
}

// recurs reports whether the harmless request was rejected in the same way. If not, the first error
// may be a tool's, from a session that has died since. One with the request's id must recur word for word.
func recurs(control, a Attempt) bool {
	return control.Status == a.Status && (!a.Answered || control.Text == a.Text)
}

func (a Attempt) confirmedCause(control Attempt) (cause Cause, doubtful bool) {
	doubtful = a.success() || !recurs(control, a)
	if a.Modern {
		return Era, doubtful
	}
	return Session, doubtful || !a.blamesSession() && a.Status != 404
}

// blamesSession recognizes the ways in which servers say that they do not know a session.
func (a Attempt) blamesSession() bool {
	text := strings.ToLower(a.Text)
	switch {
	case a.Status == 408, a.Status == 429: // "too many requests in this session" shows that it lives
		return false
	case a.Status >= 500: // proves nothing, but for two HTTP+SSE servers
		return text == "sse connection not established" || strings.HasPrefix(text, "no active sse connection for session")
	case a.success() && text == "invalid request parameters": // Python's words for a session that is not initialized
		return true
	}
	return strings.Contains(text, "session") || strings.Contains(text, "not initialized")
}

// blamesRevision recognizes the Go SDK's refusal of a legacy revision, which is plain text.
// Such a server still answers initialize, so nothing else shows that the era has changed.
func (a Attempt) blamesRevision() bool {
	return a.Status == 400 && !a.Modern && !a.Answered && strings.Contains(strings.ToLower(a.Text), "unsupported protocol version")
}

// premature reports an in-band error that a server gives if it has acknowledged
// notifications/initialized and not yet acted on it.
func (a Attempt) premature() bool {
	return a.NewSession && a.success() && a.RPCError && a.blamesSession()
}
