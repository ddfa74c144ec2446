// Package classify is the whole policy, as pure functions with no clock and no I/O: what kind of
// request this is (Policy.Kind), what a response is a sign of (SignOf), what a call does next
// (State.Step), which protocol to speak (ChooseProtocol), and which calls to hold after a session
// was lost (Policy.Holds). Where evidence is missing, the answer is the one that cannot run a write twice.
package classify

// Kind says whether a request may run twice.
type Kind int

const (
	// Write is the default: it is never sent again once it may have run.
	Write Kind = iota
	// Read changes nothing, so it may be replayed.
	Read
	// Keyed is a write that the server runs once however often it arrives. It is replayed like a read.
	Keyed
)

func (k Kind) String() string { return [...]string{"write", "read", "keyed"}[k] }

// Policy is what the user has said about the server's tools. The zero value trusts annotations only.
type Policy struct {
	ReadOnlyTools    Patterns
	NeverReplay      Patterns
	IdempotencyKeys  []IdempotencyKey
	ReplayIdempotent bool // trust idempotentHint
	StrictWrites     bool // accept no proof but that a write never left
	SessionState     SessionState
}

// An IdempotencyKey names the argument by which a server recognizes a repeated call of a tool.
type IdempotencyKey struct{ Tool, Argument string }

// Request is what matters about a request.
type Request struct {
	Method   string
	Tool     string // of a tools/call
	HasKey   bool   // the tool's KeyArgument is present
	HasState bool   // it carries requestState, which a server may accept only once
}

// Hints are a tool's annotations, as the live server lists them.
type Hints struct {
	ReadOnly, Idempotent bool
	Writes               bool // readOnlyHint is false, not just absent
	Destructive          bool // destructiveHint is true
	Additive             bool // destructiveHint is false, not just absent
}

// Kind classifies a request, and says why. A tool's name is never evidence.
func (p Policy) Kind(r Request, hints Hints) (kind Kind, reason string) {
	switch {
	case r.HasState:
		return Write, "carries requestState"
	case readsOnly(r.Method):
		return Read, "the method changes nothing"
	case r.Method != "tools/call":
		return Write, "the method is not known to be harmless"
	case p.NeverReplay.MatchFold(r.Tool):
		return Write, "--never-replay"
	case p.ReadOnlyTools.Match(r.Tool):
		return Read, "--read-only-tool"
	case hints.ReadOnly:
		return Read, "readOnlyHint"
	case r.HasKey:
		return Keyed, "--idempotency-key"
	case hints.Idempotent && p.ReplayIdempotent:
		return Keyed, "idempotentHint and --replay-idempotent"
	}
	return Write, "not marked read-only"
}

// Classify is Kind for State.Step. Listed says whether the hints come from a list at all.
func (p Policy) Classify(r Request, hints Hints, listed bool) Class {
	kind, _ := p.Kind(r, hints)
	without, _ := p.Kind(r, Hints{})
	if !listed {
		best, _ := p.Kind(r, Hints{ReadOnly: true})
		return Class{Kind: kind, Hinted: without == Write && best != Write}
	}
	return Class{Kind: kind, Hinted: without == Write && kind != Write}
}

// A Class is the kind of a call, by what is known when it is sent.
type Class struct {
	Kind Kind
	// Hinted means that only annotations, which a deploy can change, make the call safe to replay;
	// or, of a Write, that its tool's annotations are not known yet.
	Hinted bool
}

// KeyArgument returns the name of the tool's idempotency key, or "".
func (p Policy) KeyArgument(tool string) string {
	for _, key := range p.IdempotencyKeys {
		if matches(key.Tool, tool) {
			return key.Argument
		}
	}
	return ""
}

func readsOnly(method string) bool {
	switch method {
	case "initialize", "ping", "server/discover",
		"tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list",
		"resources/read", "prompts/get", "completion/complete", "tasks/get", "tasks/result",
		"resources/subscribe", "resources/unsubscribe", "subscriptions/listen", "logging/setLevel":
		return true
	}
	return false
}
