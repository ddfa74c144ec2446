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
