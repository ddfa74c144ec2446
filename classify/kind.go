// Package classify is the replay policy, as pure functions: what kind of request this is (Kind),
// how far an attempt got (Judge), and what happens next (Next). It does no I/O and keeps no state.
// Where evidence is missing, the answer is the one that cannot run a write twice.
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
	StrictWrites     bool // do not assume that servers refuse before they act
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
type Hints struct{ ReadOnly, Idempotent, Destructive bool }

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
