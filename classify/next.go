package classify

// Action is what happens after an attempt.
type Action int

const (
	// ReportUnknown tells the host that nobody knows whether the write ran.
	ReportUnknown Action = iota
	// Deliver gives the host the server's response.
	Deliver
	// Send mends the cause, waits and sends. The request never ran, so this is no replay.
	Send
	// Resume continues the broken stream. The request is not sent again.
	Resume
	// Replay sends a request that may already have run.
	Replay
)

// Next is the whole replay policy.
func (p Policy) Next(kind Kind, v Verdict) Action {
	switch {
	case v.Fate == NotSent:
		return Send
	case v.Fate == Refused && !v.Doubtful && (kind != Write || !p.StrictWrites):
		return Send // on the assumption that servers refuse before they act
	case v.Fate == Answered:
		return Deliver
	case v.Resumable:
		return Resume
	case kind != Write:
		return Replay
	case v.Fate == Refused:
		return Deliver
	}
	return ReportUnknown
}
