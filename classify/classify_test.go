package classify

import "testing"

func TestKind(t *testing.T) {
	policy := Policy{
		ReadOnlyTools: Patterns{"search_*", "both"}, NeverReplay: Patterns{"*_Paid", "both"},
		IdempotencyKeys: []IdempotencyKey{{"charge*", "request_id"}},
	}
	call := func(tool string) Request { return Request{Method: "tools/call", Tool: tool} }
	readOnly, idempotent := Hints{ReadOnly: true}, Hints{Idempotent: true}
	for name, c := range map[string]struct {
		policy  Policy
		request Request
		hints   Hints
		want    Kind
	}{
		"a list":                     {request: Request{Method: "resources/templates/list"}, want: Read},
		"polling a task":             {request: Request{Method: "tasks/get"}, want: Read},
		"cancelling a task":          {request: Request{Method: "tasks/cancel"}, want: Write},
		"a vendor's list":            {request: Request{Method: "vendor/list"}, hints: readOnly, want: Write},
		"a read with state":          {request: Request{Method: "resources/read", HasState: true}, want: Write},
		"a harmless name":            {request: call("get_user"), want: Write},
		"readOnlyHint":               {request: call("x"), hints: readOnly, want: Read},
		"idempotentHint alone":       {request: call("x"), hints: idempotent, want: Write},
		"idempotentHint, trusted":    {Policy{ReplayIdempotent: true}, call("x"), idempotent, Keyed},
		"named as read-only":         {policy, call("search_web"), Hints{}, Read},
		"permits mind case":          {policy, call("Search_web"), Hints{}, Write},
		"forbids ignore case":        {policy, call("query_paid"), readOnly, Write},
		"never-replay beats a flag":  {policy, call("both"), Hints{}, Write},
		"a key that is present":      {policy, Request{Method: "tools/call", Tool: "charge", HasKey: true}, Hints{}, Keyed},
		"a key that is absent":       {policy, call("charge"), Hints{}, Write},
		"never-replay beats the key": {policy, Request{Method: "tools/call", Tool: "charge_paid", HasKey: true}, Hints{}, Write},
	} {
		if got, reason := c.policy.Kind(c.request, c.hints); got != c.want {
			t.Errorf("%s: %s (%s), want %s", name, got, reason, c.want)
		}
	}
	if got := policy.KeyArgument("charge_card") + "," + policy.KeyArgument("refund"); got != "request_id," {
		t.Errorf("key arguments: %q", got)
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"a", "a", true},
		{"a", "ab", false},
		{"*", "", true},
		{"a*", "a/b.c", true},
		{"*b", "abb", true},
		{"a*a", "a", false},
		{"a*b*c", "a-c-b-c", true},
		{"a*b*c", "a-c-b", false},
		{"a.c", "abc", false},
		{"[a]?", "[a]?", true},
	} {
		if got := (Patterns{c.pattern}).Match(c.name); got != c.want {
			t.Errorf("%q on %q: %t", c.pattern, c.name, got)
		}
	}
}

// rejected is an HTTP error in a session, with a JSON-RPC error that lacks the request's id.
func rejected(status int, text string) Attempt {
	return Attempt{Sent: true, Status: status, Text: text, RPCError: true, InSession: true}
}

func ownError(status int, text string) Attempt {
	a := rejected(status, text)
	a.Answered = true
	return a
}

func TestSignsOfSessionLossNeedAControl(t *testing.T) {
	alive := Attempt{Sent: true, Status: 200, Answered: true}
	for _, sign := range []Attempt{
		rejected(400, "Bad Request: No valid session ID provided"),
		rejected(400, "Bad Request: Server not initialized"),
		rejected(400, "The Mcp-Session-Id header is not supported in stateless mode"),
		rejected(401, "Unauthorized: Session not found"),
		rejected(403, "session user mismatch"),
		rejected(500, "SSE connection not established"),
		rejected(503, "No active SSE connection for session 1"),
		ownError(404, "Session not found"),
	} {
		if !NeedsControl(sign) {
			t.Errorf("%d %q is taken on trust", sign.Status, sign.Text)
		}
		if got := Judge(sign, sign); got != (Verdict{Fate: Refused, Cause: Session}) {
			t.Errorf("%d %q, confirmed: %+v", sign.Status, sign.Text, got)
		}
		if got := Judge(sign, alive); got.Cause == Session {
			t.Errorf("%d %q ends a session that lives", sign.Status, sign.Text)
		}
	}
}

func TestWhatHappensNext(t *testing.T) {
	gone := rejected(404, "Session not found")
	with := func(a Attempt, change func(*Attempt)) Attempt { change(&a); return a }
	resume := func(a Attempt) Attempt { a.Purpose, a.EventID = Resuming, true; return a }
	modern := func(a Attempt, code int) Attempt { a.Modern, a.InSession, a.Code = true, false, code; return a }
	stream := Attempt{Sent: true, Status: 200, Streamed: true}
	for name, c := range map[string]struct {
		attempt, control    Attempt
		read, write, strict Action
	}{
		"no connection":          {read: Send, write: Send, strict: Send},
		"404":                    {attempt: gone, read: Send, write: Send, strict: Deliver},
		"a gateway's 404":        {attempt: Attempt{Sent: true, Status: 404}, read: Send, write: Send, strict: Deliver},
		"401":                    {attempt: rejected(401, ""), read: Send, write: Send, strict: Deliver},
		"429 naming the session": {rejected(429, "session limit"), gone, Send, Send, Deliver},
		"a tool's own 401":       {attempt: ownError(401, "upstream"), read: Replay, write: Deliver, strict: Deliver},
		"a 401 with a challenge": {attempt: with(ownError(401, ""), func(a *Attempt) { a.Challenge = true }), read: Send, write: Send, strict: Deliver},
		"a result on a 401":      {attempt: Attempt{Sent: true, Status: 401, Answered: true, Challenge: true}, read: Deliver, write: Deliver, strict: Deliver},
		"a tool's own session":   {ownError(400, "checkout session expired"), gone, Replay, Deliver, Deliver},
		"the same without an id": {rejected(400, "checkout session expired"), gone, Replay, Deliver, Deliver},
		"in-band, session gone":  {ownError(200, "Invalid request parameters"), ownError(200, "Invalid request parameters"), Replay, Deliver, Deliver},
		"413":                    {attempt: rejected(413, ""), read: Deliver, write: Deliver, strict: Deliver},
		"an error on a 500":      {attempt: ownError(500, "boom"), read: Deliver, write: Deliver, strict: Deliver},
		"reset":                  {attempt: Attempt{Sent: true}, read: Replay},
		"408":                    {attempt: rejected(408, "session timed out"), read: Replay},
		"a 500 about a session":  {rejected(500, "session not found"), gone, Replay, ReportUnknown, ReportUnknown},
		"302":                    {attempt: Attempt{Sent: true, Status: 302}, read: Replay},
		"an empty stream":        {attempt: stream, read: Replay},
		"a stream with an id":    {attempt: with(stream, func(a *Attempt) { a.EventID = true }), read: Resume, write: Resume, strict: Resume},
		"the same in 2026-07-28": {attempt: modern(with(stream, func(a *Attempt) { a.EventID = true }), 0), read: Replay},
		"a resume meets 404":     {attempt: resume(gone), read: Replay},
		"a resume meets a page":  {attempt: resume(Attempt{Sent: true, Status: 200}), read: Replay},
		"a resume meets 401":     {attempt: resume(rejected(401, "")), read: Resume, write: Resume, strict: Resume},
		"a resume loses its id":  {attempt: Attempt{Purpose: Resuming, Sent: true, Status: 503}, read: Replay},
		"a resume is not sent":   {attempt: resume(Attempt{}), read: Resume, write: Resume, strict: Resume},
		"a header mismatch":      {attempt: modern(ownError(400, ""), CodeHeaderMismatch), read: Send, write: Send, strict: Deliver},
		"an unknown method":      {attempt: modern(ownError(404, ""), -32601), read: Deliver, write: Deliver, strict: Deliver},
		"a rollback to legacy":   {modern(rejected(400, "no"), 0), modern(rejected(400, "no"), 0), Send, Send, Deliver},
	} {
		verdict := Judge(c.attempt, c.control)
		got := [...]Action{Policy{}.Next(Read, verdict), Policy{}.Next(Keyed, verdict), Policy{}.Next(Write, verdict), Policy{StrictWrites: true}.Next(Write, verdict)}
		if want := [...]Action{c.read, c.read, c.write, c.strict}; got != want {
			t.Errorf("%s: %+v gives %v, want %v", name, verdict, got, want)
		}
	}
}
