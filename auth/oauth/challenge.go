package oauth

import (
	"net/http"
	"strings"
)

// A challenge is what a WWW-Authenticate header says in its Bearer and DPoP schemes.
type challenge struct {
	problem          string // the "error" parameter
	scopes           []string
	resourceMetadata string
	dpop             bool // the DPoP scheme is offered
}

// parseChallenge follows RFC 9110, section 11.6.1, and bears what servers get wrong: URLs without
// quotes, parameters without commas, no scheme. Of two values for a parameter, the first stands.
func parseChallenge(header http.Header) challenge {
	var c challenge
	params := map[string]string{}
	for _, rest := range header.Values("WWW-Authenticate") {
		ours := true
		for rest = strings.TrimLeft(rest, separators); rest != ""; rest = strings.TrimLeft(rest, separators) {
			var word string
			word, rest = cutAny(rest, separators+"=")
			word, rest = strings.ToLower(word), strings.TrimLeft(rest, " \t")
			if !strings.HasPrefix(rest, "=") {
				ours = word == "bearer" || word == "dpop"
				c.dpop = c.dpop || word == "dpop"
				continue
			}
			var value string
			value, rest = cutValue(strings.TrimLeft(rest[1:], " \t"))
			if ours && params[word] == "" {
				params[word] = value
			}
		}
	}
	c.problem, c.scopes, c.resourceMetadata = params["error"], strings.Fields(params["scope"]), params["resource_metadata"]
	return c
}

const separators = ", \t"

func cutAny(s, chars string) (before, rest string) {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func cutValue(s string) (value, rest string) {
	if !strings.HasPrefix(s, `"`) {
		return cutAny(s, separators)
	}
	var unquoted strings.Builder
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '"':
			return unquoted.String(), s[i+1:]
		case s[i] == '\\' && i+1 < len(s):
			i++
		}
		unquoted.WriteByte(s[i])
	}
	return unquoted.String(), ""
}
