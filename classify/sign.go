package classify

import "time"

// slowRefusal is long enough for a token to expire, or a limit to be reached, while a tool runs.
const slowRefusal = 2 * time.Second

// A Sign is what a response suggests. Only its Proof says whether a write may rely on that.
type Sign struct {
	Fate  Fate
	Cause Cause
	Proof Proof
	// Unproved is the end of a write that gets no proof.
	Unproved Action
	// Pending means that the answer may yet come, whatever the response was.
	Pending bool
}

// Fate says how far an attempt seems to have got.
type Fate uint8

// The fates. Lost is the default.
const (
	Lost     Fate = iota // nobody knows whether a handler ran
	NotSent              // the server cannot have seen the request
	Refused              // something in front of the handler may have turned it away
	Answered             // the server has had its say
	Broken               // the stream ended early, and can be resumed
	Stalled              // a resume got nowhere, and may be tried again
	Silent               // a resume was accepted, and brought no event
)

func (f Fate) String() string {
	return [...]string{"lost", "not sent", "refused", "answered", "broken", "stalled", "silent"}[f]
}

// Cause is what must change before another attempt can succeed.
type Cause uint8

// The causes.
const (
	NoCause     Cause = iota
	Session           // the server does not know the session, or a gateway does not know the server
	Unready           // the server has not yet acted on the end of the handshake
	Era               // the server speaks another revision now
	Headers           // the Mcp-Param headers do not fit the tool's schema
	Credentials       // 401 or 403
	RateLimit         // 429
	Moved             // 307 or 308
)

// Proof says what would show that no handler ran.
type Proof uint8

// The proofs. A control is a harmless request with the same session, credentials and revision.
const (
	Unprovable     Proof = iota
	ByItself             // only a transport writes this answer
	ByChallenge401       // likewise, but once in a call: after that, by control
	ByChallenge403       // the same for that status
	ByControl            // a control is refused in the same way
	ByHandshake          // and again after the first new handshake has worked: a gateway with no backend gives 404 to everything
	ByHeaders            // a fresh tool list changes the headers
)

// SignOf reads the response to a POST.
func SignOf(a Attempt) Sign {
	sign := signOfResponse(a)
	sign.Pending = a.Pending
	return sign
}

func signOfResponse(a Attempt) Sign {
	sign := Sign{Fate: Refused, Proof: ByControl, Unproved: Deliver}
	switch {
	case !a.Sent:
		return Sign{Fate: NotSent}
	case a.Answered && !a.RPCError:
		return Sign{Fate: Answered}
	case a.blamesRevision():
		sign.Cause = Era
	case a.Status == 400 && a.Code == CodeHeaderMismatch:
		sign.Cause, sign.Proof = Headers, ByHeaders
	case a.blamesSession() && a.success() && a.NewSession:
		sign.Cause, sign.Proof = Unready, Unprovable
	case a.blamesSession():
		sign.Cause = Session
	case a.denied():
		sign.Cause = Credentials
	case a.Status == 429:
		sign.Cause = RateLimit
	case a.Redirected:
		sign.Cause = Moved
	case a.Answered && (a.Modern || !a.clientError()): // 2026-07-28 gives ordinary errors a 4xx
		return Sign{Fate: Answered}
	case a.Status == 404 && !a.Page:
		sign.Cause = Session
	case !a.clientError(), a.Status == 404: // nginx can turn a time-out into its 404 page
		if a.Streamed && a.EventID && !a.Modern && !a.Unusable {
			return Sign{Fate: Broken}
		}
		return Sign{Fate: Lost}
	}
	if sign.Proof == ByControl {
		sign.Proof, sign.Unproved = proofOf(a), unproved(a)
	}
	return sign
}

func proofOf(a Attempt) Proof {
	switch {
	case a.success(), (a.denied() || a.Status == 429) && a.Latency > slowRefusal:
		return Unprovable
	case a.Status == 404 && a.InSession && a.RPCError && !a.Answered && a.blamesSession():
		return ByItself
	case a.Status == 404:
		return ByHandshake
	case a.OwnChallenge && a.Status == 401 && !a.blamesSession():
		return ByChallenge401
	case a.OwnChallenge && a.Status == 403 && !a.blamesSession():
		return ByChallenge403
	}
	return ByControl
}

func unproved(a Attempt) Action {
	switch {
	case a.Answered && !a.Challenge:
		return Deliver
	case a.denied(), a.Status == 429:
		return ReportRejected
	case a.Status == 404, a.Status == 410, a.Status == 421, !a.clientError():
		return ReportUnknown
	}
	return Deliver
}

// SignOfResume reads the response to a GET that continues a call's stream. It never says refused:
// whatever the GET meets, the POST before it was accepted.
func SignOfResume(a Attempt) Sign {
	switch {
	case a.Answered && a.success():
		return Sign{Fate: Answered}
	case !a.EventID, a.Unusable:
		return Sign{Fate: Lost}
	case a.Silent:
		return Sign{Fate: Silent}
	case a.Streamed && a.Events > 0:
		return Sign{Fate: Broken}
	case a.denied() && !a.blamesSession():
		return Sign{Fate: Stalled, Cause: Credentials}
	case a.Streamed, a.Status == 0, a.Status >= 500, a.Status == 408, a.Status == 429,
		a.Status == 409: // the server has not yet noticed that the old connection is gone
		return Sign{Fate: Stalled}
	}
	return Sign{Fate: Lost}
}

// SignOfAwait reads the end of a wait for a pending answer. An error that comes so is no refusal: the POST got through.
func SignOfAwait(a Attempt) Sign {
	if a.Answered {
		return Sign{Fate: Answered}
	}
	return Sign{Fate: Lost, Pending: a.Pending}
}

// Diagnose reads the response to a harmless request that every server has, which makes any refusal
// one of the link. An error that is about the request itself shows that the link works.
func Diagnose(a Attempt) (works bool, cause Cause) {
	sign := SignOf(a)
	switch {
	case a.Modern && (sign.Cause == Session || a.Answered && a.Code == codeMethodNotFound): // only a legacy server has sessions
		return false, Era
	case a.Answered && a.Code == codeMethodNotFound, sign.Cause == Unready:
		return true, NoCause
	}
	return sign.Fate == Answered && !a.clientError() || a.Unusable, sign.Cause
}

// MayPass reports a status that says nothing of what was asked for, whatever its body says.
// Where the body may be a tool's own error, fewer do.
func MayPass(a Attempt, ofTool bool) bool {
	return a.Status == 408 || a.Status == 429 || a.Status >= 502 && a.Status <= 504 || !ofTool && (a.denied() || a.Status >= 500)
}

// A StreamFate says what to do after an attempt at a stream of notifications.
type StreamFate uint8

// The fates of such a stream.
const (
	StreamEnded   StreamFate = iota // it was open: reopen it
	StreamFailed                    // check the link, and try again
	StreamBusy                      // try again: the link is not to blame
	StreamRefused                   // check the link; if that works, the server has no stream
	StreamAbsent                    // the server has no stream
)

// FateOfStream reads the response to the GET stream or to subscriptions/listen.
// Worked says whether that stream has been open before.
func FateOfStream(a Attempt, worked bool) StreamFate {
	sign := SignOf(a)
	switch {
	case a.Streamed && (worked || !a.RPCError || a.Modern && a.Events > 1): // the first was its acknowledgement
		return StreamEnded
	case !a.Sent, worked && a.Status != 429:
		return StreamFailed
	case a.Status == 0, a.Status >= 500, a.Status == 408, a.Status == 409, a.Status == 429:
		return StreamBusy
	case sign.Fate == Refused && (sign.Cause != NoCause || a.Modern):
		return StreamRefused
	}
	return StreamAbsent
}

// StreamNeedsChange reports whether a stream is not worth trying again soon: it takes a sign-in, which only a call
// can ask for, or a change to the server. Remedied says that the credentials are new, lasted that it was open for long.
func StreamNeedsChange(a Attempt, remedied, lasted bool) bool {
	return a.WantsSignIn() && !remedied || a.Streamed && a.RPCError && !lasted
}
