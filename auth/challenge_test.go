package auth

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func parse(values ...string) Challenge {
	return ParseChallenge(http.Header{"Www-Authenticate": values})
}

func TestParseChallenge(t *testing.T) {
	const want = "{true e [a b] https://h/m?x=1 false}"
	for _, values := range [][]string{
		{`Bearer error="e", scope="a b", resource_metadata="https://h/m?x=1"`},
		{`bearer ERROR = e,Scope="a  b" resource_metadata=https://h/m?x=1`},
		{`error="e", scope="a b", resource_metadata="https://h/m?x=1`},
		{`Basic realm="x", scope="no", Bearer realm="say \"hi\", scope=no", error="\e", scope="a b", resource_metadata="https://h/m?x=1"`},
		{`Cloudflare-Access error=e, scope="a b", resource_metadata="https://h/m?x=1"`},
		{`Gate resource_metadata="https://later"`, `Bearer error=e, scope="a b", resource_metadata="https://h/m?x=1"`},
		{`Negotiate YWJj==, Bearer error=e`, `Bearer error=later, scope="a b", resource_metadata="https://h/m?x=1"`},
	} {
		if got := fmt.Sprint(parse(values...)); got != want {
			t.Errorf("%q: got %s", values, got)
		}
	}
	if !parse(`Bearer, DPoP algs="ES256"`).DPoP || parse(`Bearer realm="a, DPoP"`).DPoP {
		t.Error("the DPoP scheme was misread")
	}
}

func TestRejects(t *testing.T) {
	const named = `Bearer resource_metadata="https://h/m"`
	for _, c := range []struct {
		status      int
		name, value string
		want        bool
	}{
		{401, "", "", true},
		{403, "", "", true},
		{302, "Www-Authenticate", named, true},
		{307, "X-Amzn-Remapped-Www-Authenticate", named, true},
		{302, "Www-Authenticate", "Bearer", false},
		{200, "Www-Authenticate", named, false},
	} {
		if Rejects(c.status, http.Header{c.name: {c.value}}) != c.want {
			t.Errorf("%+v", c)
		}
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
		if got.ResourceMetadata != value || !slices.Equal(got.Scopes, []string{"a", "b"}) || got.DPoP || got.Problem != "" {
			t.Errorf("got %#v", got)
		}
		if raw := parse(value); len(raw.Problem)+len(raw.ResourceMetadata)+len(strings.Join(raw.Scopes, "")) > len(value) {
			t.Errorf("more came out than went in: %#v", raw)
		}
	})
}
