package classify

// Attempt is what the transport saw of one HTTP request. It holds facts and no opinion.
type Attempt struct {
	Sent      bool   // it may have reached the server
	Status    int    // 0 if no response came
	Answered  bool   // a result or error for this id arrived; for a notification, a 2xx
	RPCError  bool   // the response held a JSON-RPC error, for this id or none
	Code      int    // of that error
	Text      string // its message, or the start of another error body
	Partial   bool   // an error's body was not read to its end, and the rest may be an answer
	Challenge bool   // the response has WWW-Authenticate
	Streamed  bool   // the response was a 2xx event stream
	EventID   bool   // the stream has an id to resume from

	Purpose    Purpose
	Modern     bool // the request was one of 2026-07-28
	InSession  bool // it named a session
	NewSession bool // whose handshake has only just ended
}

// Purpose says what an HTTP request was for.
type Purpose int

const (
	// Posting sends a message.
	Posting Purpose = iota
	// Resuming continues a call's stream with Last-Event-ID.
	Resuming
	// Listening opens the optional GET stream, which has not worked in this session.
	Listening
	// Relistening reopens a GET stream that has worked in this session.
	Relistening
)

// Fate says how far an attempt got.
type Fate int

const (
	// Lost is the default: nobody knows whether a handler ran.
	Lost Fate = iota
	// NotSent means that the server cannot have seen the request.
	NotSent
	// Refused means that the response shows that no handler ran.
	Refused
	// Answered means that the server has had its say.
	Answered
)

func (f Fate) String() string { return [...]string{"lost", "not sent", "refused", "answered"}[f] }

// Cause is what must be mended before another attempt can succeed.
type Cause int

// The causes of a refusal.
const (
	NoCause     Cause = iota
	Session           // the server does not know the session, or a gateway does not know the server
	Unready           // the server has not yet acted on the end of the handshake
	Era               // the server speaks another revision now
	Headers           // the Mcp-Param headers do not fit the tool's schema
	Credentials       // 401 or 403
	RateLimit         // 429
)

// A Verdict is the judgement of one attempt.
type Verdict struct {
	Fate  Fate
	Cause Cause
	// Doubtful marks a refusal that a tool could have produced after it ran.
	Doubtful bool
	// Resumable marks a lost call whose stream can be continued.
	Resumable bool
}

// Judge says how far an attempt got. If NeedsControl(a), control is a harmless request that was
// sent afterwards in the same way; otherwise it is the zero value.
func Judge(a, control Attempt) Verdict {
	if a.Purpose == Resuming {
		return judgeResume(a)
	}
	cause, doubtful := refusal(a, control)
	switch {
	case !a.Sent:
		return Verdict{Fate: NotSent}
	case cause != NoCause:
		return Verdict{Fate: Refused, Cause: cause, Doubtful: doubtful}
	case a.Purpose == Relistening, a.Purpose == Listening && a.Status == 409: // 409: the old stream is still open
		return Verdict{Fate: Lost}
	case a.Answered, a.clientError() && a.Status != 408:
		return Verdict{Fate: Answered}
	case a.Purpose == Listening && !a.Streamed && a.Status >= 200 && a.Status < 400: // the server has no stream
		return Verdict{Fate: Answered}
	}
	return Verdict{Fate: Lost, Resumable: a.Purpose == Posting && a.EventID && !a.Modern}
}

// judgeResume never says refused: whatever the GET meets, the POST before it was accepted.
func judgeResume(a Attempt) Verdict {
	switch {
	case a.Answered && a.success():
		return Verdict{Fate: Answered}
	case !a.EventID: // with nothing to resume from, another attempt would be the POST again
		return Verdict{Fate: Lost}
	case (a.Status == 401 || a.Status == 403) && !a.blamesSession():
		return Verdict{Fate: Lost, Cause: Credentials, Resumable: true}
	case a.Status == 429:
		return Verdict{Fate: Lost, Cause: RateLimit, Resumable: true}
	}
	return Verdict{Fate: Lost, Resumable: a.Streamed || a.Status == 0 || a.Status >= 500}
}

// mayBeAnswer reports whether a handler could have written the response.
func (a Attempt) mayBeAnswer() bool { return a.Answered || a.Partial }

func (a Attempt) success() bool     { return a.Status/100 == 2 }
func (a Attempt) clientError() bool { return a.Status/100 == 4 }
