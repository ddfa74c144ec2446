package classify

const (
	maxProofs        = 3 // by control, in one call
	maxReplays       = 3 // the read may be what crashes the server
	maxFailedResumes = 3 // in a row, before a call that can be replayed is
)

// An Action is what a call does next. Each names the events that may follow it.
type Action uint8

// The actions. Those from Deliver on end the call.
const (
	Connect        Action = iota // wait for a session that works: Done with a Class, or GaveUp
	Send                         // post the message: a Sign
	Resume                       // continue its stream: a Sign
	Await                        // wait for its pending answer: a Sign
	Control                      // send a control in the attempt's session: Done if it works, RefusedAlike, or GaveUp
	Reconnect                    // wait for the first new handshake: Done, or GaveUp
	CompareHeaders               // list the tools: Done if the call's headers change, or GaveUp
	ListTools                    // list the tools anew: Done with a Class, or GaveUp
	Refresh                      // get better credentials: Done, or GaveUp
	Wait                         // pause: Done, or GaveUp once the time for retries is over

	Deliver        // the server's response is the answer
	ReportNotRun   // no handler has run
	ReportFailed   // a read got no answer
	ReportRejected // a write was turned away, and may have run all the same
	ReportUnknown  // a write may have run. If State.MayAnswerLate, Done goes on listening for its result
)

// Ends reports whether the action is the end of a call.
func (a Action) Ends() bool { return a >= Deliver }

// An Event is what came of an action.
type Event struct {
	Result Result
	Class  Class
	Sign   Sign
}

// A Result is how an action other than an attempt came out.
type Result uint8

// The results. GaveUp also stands for a cancellation.
const (
	GaveUp Result = iota
	Done
	RefusedAlike
)

// A State is all that the policy knows of one call. The zero value has yet to Connect.
type State struct {
	strict  bool
	class   Class
	pending Action
	sign    Sign // of the last attempt

	mayHaveRun bool   // an attempt has ended without proof
	otherwise  Action // the end, if no further attempt is made
	lost       bool   // an attempt got no response at all
	unchecked  bool   // no tool list has been seen since an attempt that may have run
	checked    bool   // one has been seen in this call
	resumable  bool
	awaits     bool // the answer to the last attempt is pending

	proofs, replays, failedResumes uint8
	spent                          uint8 // a bit for each Proof that counts only once
}

// Begin returns the state of a new call, whose first action is Connect.
func (p Policy) Begin() State { return State{strict: p.StrictWrites} }

// Kind returns the kind of the call, as far as it is known.
func (s State) Kind() Kind { return s.class.Kind }

// MayHaveRun reports whether a handler may have run, counting an attempt that is about to be made or proved.
func (s State) MayHaveRun() bool {
	switch s.pending {
	case Send, Control, Reconnect, CompareHeaders, Deliver:
		return true
	default:
		return s.mayHaveRun
	}
}

// Resumable reports whether the call's stream can still be continued.
func (s State) Resumable() bool { return s.resumable }

// Awaits reports whether the session's own stream may yet bring the answer to the last attempt.
func (s State) Awaits() bool { return s.awaits }

// MayAnswerLate reports whether a call that has been reported unknown is worth listening on for.
func (s State) MayAnswerLate() bool { return s.awaits || s.resumable && s.class.Kind == Write }

// Step takes the event that came of the last action, and returns the next.
func (s State) Step(e Event) (State, Action) {
	s.pending = s.next(e)
	return s, s.pending
}

func (s *State) next(e Event) Action {
	switch s.pending {
	case Send:
		return s.sent(e.Sign)
	case Resume:
		return s.resumed(e.Sign)
	case Await:
		return s.awaited(e.Sign)
	case Control, Reconnect, CompareHeaders:
		return s.prove(e.Result)
	case ListTools:
		return s.listed(e)
	default:
	}
	switch {
	case e.Result != Done && s.pending == Refresh && s.resumable && s.class.Kind != Write:
		s.resumable = false // the POST may be let in where the GET is not
		return s.lose()
	case e.Result != Done:
		return s.end()
	case s.pending == Connect:
		return s.connected(e.Class)
	case s.pending == Refresh:
		return s.retry()
	case s.pending == Wait, s.pending == ReportUnknown && s.resumable:
		return Connect
	}
	return s.end()
}

func (s *State) connected(class Class) Action {
	if !s.mayHaveRun || class == (Class{Kind: Write}) {
		s.class = class
	}
	switch {
	case s.IsSpent():
		return s.end()
	case s.class.Hinted && s.unchecked && (!s.resumable || s.class.Kind == Write):
		return ListTools // a deploy can turn a read into a write
	case s.resumable:
		return Resume
	}
	s.otherwise, s.awaits = ReportUnknown, false
	return Send
}

func (s *State) listed(e Event) Action {
	s.unchecked, s.checked = false, true
	switch {
	case e.Result == Done:
		s.class = Class{Kind: e.Class.Kind, Hinted: e.Class.Kind != Write}
	case s.resumable:
		s.class.Hinted = false
	default:
		return s.end()
	}
	if s.IsSpent() {
		return s.end()
	}
	return Connect
}

// IsSpent is the rule that all else serves: a write that may have run is never sent again.
func (s State) IsSpent() bool {
	return s.mayHaveRun && s.class == Class{Kind: Write} && !s.resumable
}

func (s *State) retry() Action {
	if s.IsSpent() || s.replays > maxReplays {
		return s.end()
	}
	s.sign = Sign{}
	return Wait
}

// fixCause runs even for a write that ends here: the next call should work.
func (s *State) fixCause() Action {
	if s.sign.Cause == Credentials && (s.sign.Unproved != Deliver || !s.IsSpent()) {
		return Refresh
	}
	return s.retry()
}

func (s *State) sent(sign Sign) Action {
	s.sign, s.awaits = sign, sign.Pending
	switch sign.Fate {
	case NotSent:
		return s.retry()
	case Answered:
		return Deliver
	case Refused:
		return s.refused()
	default:
		s.resumable, s.failedResumes = sign.Fate == Broken, 0
		return s.lose()
	}
}

func (s *State) lose() Action {
	s.mayHaveRun, s.lost, s.unchecked = true, true, true
	if !s.resumable {
		s.replays++
	}
	return s.retry()
}

func (s *State) resumed(sign Sign) Action {
	s.sign = sign
	switch {
	case sign.Fate == Answered:
		return Deliver
	case sign.Fate == Broken:
		s.failedResumes = 0
	case sign.Fate == Lost, s.class.Kind != Write && (sign.Fate == Silent || s.failedResumes == maxFailedResumes):
		s.resumable = false
		return s.lose()
	case s.class.Kind != Write: // a write has no other hope, so it tries for as long as it waits
		s.failedResumes++
	}
	return s.fixCause()
}

func (s *State) awaited(sign Sign) Action {
	if s.awaits = sign.Pending; sign.Fate == Answered {
		return Deliver
	}
	return ReportUnknown
}

func (s *State) acceptsProof() bool { return !s.strict || s.class.Kind != Write }

// spend reports whether a proof that counts only once is still to be had.
func (s *State) spend(proof Proof) bool {
	unspent := s.spent&(1<<proof) == 0
	s.spent |= 1 << proof
	return unspent
}

func (s *State) refused() Action {
	switch proof := s.sign.Proof; {
	case proof == ByItself, (proof == ByChallenge401 || proof == ByChallenge403) && s.spend(proof):
		return s.proved()
	case proof == ByHeaders && s.spend(proof):
		return CompareHeaders
	case proof == ByHeaders:
		return s.unproved(Done)
	case s.sign.Cause == Unready, s.sign.Cause == RateLimit && s.class.Kind != Write:
		return s.unproved(GaveUp)
	}
	return Control // if it can prove nothing, it still shows whether the link is to blame
}

func (s *State) prove(result Result) Action {
	switch {
	case s.pending == CompareHeaders && result == Done:
		return s.proved()
	case s.pending == CompareHeaders:
		return s.unproved(Done)
	case s.pending == Reconnect && result == Done:
		s.sign.Proof = ByControl
		return Control
	case s.pending == Reconnect, result != RefusedAlike, s.sign.Proof == Unprovable, s.proofs == maxProofs:
		return s.unproved(result)
	case s.sign.Proof != ByHandshake:
		s.proofs++
		return s.proved()
	case s.class.Kind == Write && s.acceptsProof():
		return Reconnect
	}
	return s.unproved(result)
}

func (s *State) proved() Action {
	if !s.acceptsProof() {
		return s.unproved(RefusedAlike)
	}
	s.awaits = false
	return s.fixCause()
}

// unproved takes a refusal that a tool could have produced after it ran. Control is how the control fared.
func (s *State) unproved(control Result) Action {
	s.mayHaveRun, s.otherwise = true, s.sign.Unproved
	s.unchecked = s.unchecked || !s.checked || s.sign.Unproved != ReportRejected
	if s.sign.Unproved == Deliver && control == Done && s.sign.Cause != Credentials {
		return s.end() // the link works, so this is about the call
	}
	if s.sign.Unproved != ReportRejected && control != RefusedAlike {
		s.replays++
	}
	return s.fixCause()
}

// end calls no outcome unknown before a pending answer has had its time.
func (s *State) end() Action {
	outcome := s.outcome()
	if outcome == ReportUnknown && s.awaits {
		return Await
	}
	return outcome
}

func (s *State) outcome() Action {
	switch {
	case !s.mayHaveRun:
		return ReportNotRun
	case s.class.Kind != Read && s.lost: // that a replay is turned away says nothing of the attempt before it
		return ReportUnknown
	case s.class.Kind == Read && s.otherwise != Deliver:
		return ReportFailed
	}
	return s.otherwise
}
