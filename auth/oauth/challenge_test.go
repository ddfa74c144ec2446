package oauth

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func parse(values ...string) challenge {
	return parseChallenge(http.Header{"Www-Authenticate": values})
}

func TestParseChallenge(t *testing.T) {
	const want = "{e [a b] https://h/m?x=1 false}"
	for _, values := range [][]string{
		{`Bearer error="e", scope="a b", resource_metadata="https://h/m?x=1"`},
		{`bearer ERROR = e,Scope="a  b" resource_metadata=https://h/m?x=1`},
		{`error="e", scope="a b", resource_metadata="https://h/m?x=1`},
		{`Basic realm="x", scope="no", Bearer realm="say \"hi\", scope=no", error="\e", scope="a b", resource_metadata="https://h/m?x=1"`},
		{`Negotiate YWJj==, Bearer error=e`, `Bearer error=later, scope="a b", resource_metadata="https://h/m?x=1"`},
	} {
		if got := fmt.Sprint(parse(values...)); got != want {
			t.Errorf("%q: got %s", values, got)
		}
	}
	if !parse(`Bearer, DPoP algs="ES256"`).dpop || parse(`Bearer realm="a, DPoP"`).dpop {
		t.Error("the DPoP scheme was misread")
	}
}

// Whatever a quoted value holds, it comes back whole and disturbs no other parameter.
func FuzzParseChallenge(f *testing.F) {
	for _, seed := range []string{"", `a", scope="b`, `\`, `, DPoP x=`, "Bearer ===,,\t", `Bearer scope="`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
		got := parse(`Basic realm=` + quoted + `, Bearer resource_metadata=` + quoted + `, scope="a b"`)
		if got.resourceMetadata != value || !slices.Equal(got.scopes, []string{"a", "b"}) || got.dpop || got.problem != "" {
			t.Errorf("got %#v", got)
		}
		if raw := parse(value); len(raw.problem)+len(raw.resourceMetadata)+len(strings.Join(raw.scopes, "")) > len(value) {
			t.Errorf("more came out than went in: %#v", raw)
		}
	})
}
