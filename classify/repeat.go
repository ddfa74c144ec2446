package classify

import (
	"slices"
	"strings"
	"time"
)

// FreshFor is how long a result that no host has seen may answer a repeat of its call.
const FreshFor = time.Minute

// A Cancellation is why a host has cancelled a request.
type Cancellation uint8

// The reasons to cancel.
const (
	Wish    Cancellation = iota // a person's, for all that the bridge can tell
	TimeOut                     // the host's
	// BareAbort is JavaScript's abort without a reason. Before the answer it is a wish, and
	// after it routine: opencode sends one for every call.
	BareAbort
)

// CancellationOf reads the reason of a cancellation.
func CancellationOf(reason string) Cancellation {
	reason = strings.ToLower(reason)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(words string) bool { return strings.Contains(reason, words) })
	}
	switch {
	case says("timed out", "timed-out", "timeout", "time-out", "time out", "deadline exceeded"):
		return TimeOut
	case says("operation was aborted", "aborted without reason"):
		return BareAbort
	}
	return Wish
}

// An Earlier is a call that its host gave up waiting for, when the same call is made again.
type Earlier struct {
	Kind    Kind
	Running bool
	Age     time.Duration // since it ended
	// Overtaken means that another write was sent, or its session replaced, since it began.
	Overtaken bool
	// Promised means that the model was told that the same call again would collect it.
	Promised bool
}

// A Repeat says how the same call, made again, is served.
type Repeat uint8

// The ways to serve a repeat.
const (
	Hold    Repeat = iota // once, quoting the earlier result if there is one
	Join                  // wait for the earlier call to end, and decide again
	Collect               // answer with the earlier result
	RunAnew
)

// RepeatOf decides what a repeat gets.
func RepeatOf(e Earlier) Repeat {
	outdated := e.Overtaken || !e.Running && e.Age >= FreshFor
	switch {
	case outdated && e.Kind != Write:
		return RunAnew
	case e.Running && (!outdated || e.Promised):
		return Join
	case outdated:
		return Hold
	}
	return Collect
}

// IsCheck reports whether a call that succeeded may have shown the model what became of a write by
// another tool. Annotated says whether the server may mark its reads, so that no mark means a write.
func (p Policy) IsCheck(r Request, hints Hints, annotated bool) bool {
	kind, _ := p.Kind(r, hints)
	return kind == Read || kind == Write && !annotated && !p.NeverReplay.MatchFold(r.Tool) && !hasWord(r.Tool, destroys)
}
