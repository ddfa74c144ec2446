package redact

import (
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
)

func eachRune(spell func(rune) string) func(string) string {
	return func(s string) string {
		var spelled strings.Builder
		for _, r := range s {
			spelled.WriteString(spell(r))
		}
		return spelled.String()
	}
}

var encoders = []func(string) string{
	func(s string) string { return s },
	func(s string) string { quoted, _ := json.Marshal(s); return string(quoted[1 : len(quoted)-1]) },
	func(s string) string { quoted := strconv.QuoteToASCII(s); return quoted[1 : len(quoted)-1] },
	strings.NewReplacer(`\`, `\\`, `/`, `\/`, `"`, `\"`).Replace, // PHP
	url.QueryEscape,
	url.PathEscape,
	html.EscapeString,
	strings.NewReplacer("&", "&amp;", "/", "&sol;", "+", "&plus;", "=", "&#x3D;").Replace,
	eachRune(func(r rune) string { return fmt.Sprintf("&#%d;", r) }),
	eachRune(func(r rune) (spelled string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			spelled += fmt.Sprintf(`\u%04X`, unit)
		}
		return spelled
	}),
}

func TestNoEscapingDefeatsIt(t *testing.T) {
	for _, secret := range []string{"madeUp/K7M+bPxRfiCYz==", `a"b\c`, "p&ss <w'rd>", "50%41/&amp;é😀", "a/b+"} {
		for i, inner := range encoders {
			for j, outer := range encoders {
				if got := Text("bad key: "+outer(inner(secret))+".", secret); got != "bad key: "+Mark+"." {
					t.Errorf("%q through encoders %d and %d: %s", secret, i, j, got)
				}
			}
		}
	}
}

func TestNoCutDefeatsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/=-_"
		secret := make([]byte, shortestPiece+random.IntN(200))
		for i := range secret {
			secret[i] = alphabet[random.IntN(len(alphabet))]
		}
		from := random.IntN(len(secret) - shortestPiece + 1)
		piece := string(secret[from : from+shortestPiece+random.IntN(len(secret)-from-shortestPiece+1)])
		if got := Text("("+encoders[random.IntN(len(encoders))](piece)+"…)", string(secret)); got != "("+Mark+"…)" {
			t.Fatalf("%s of %s: %s", piece, secret, got)
		}
	}
}

func TestOtherWordsStayAsTheyAre(t *testing.T) {
	const words = `100% of a\/b &amp; &c \u12 \ud83d %zz \`
	if got := Text(words, "", "a", "100", "madeUpMadeUp"); got != words {
		t.Errorf("got %s", got)
	}
}

func TestSecretsOfARequest(t *testing.T) {
	u, _ := url.Parse("https://ada:pw%2F12@mcp.test/v1/inThePath4242/mcp?api_key=in%2Bquery&bareKey1==")
	secrets := append(InURL(u), InHeader(http.Header{
		"Authorization": {"Bearer tok4", "Basic Ym9iOmh1c2g=", "AWS4-HMAC-SHA256 Credential=ID/1/eu-west-1/bedrock-agentcore/aws4_request, Signature=f00d"},
		"Cookie":        {"session=crumb; theme=darker"},
		"X-Api-Key":     {"Key own1"},
		"Accept":        {"application/json"},
	})...)
	const public = "Bearer token for ada: api_key, session, application/json, eu-west-1, bedrock-agentcore"
	if got := Text(public, secrets...); got != public {
		t.Errorf("got %s", got)
	}
	for secret := range strings.FieldsSeq("pw/12 inThePath4242 in+query bareKey1 tok4 TOK4 hush Ym9iOmh1c2g= f00d crumb darker own1") {
		if got := Text(secret, secrets...); got != Mark {
			t.Errorf("%s became %s", secret, got)
		}
	}
}
