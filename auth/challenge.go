package auth

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A Challenge is what a response says about the credentials that it wants.
type Challenge struct {
	Present          bool   // there is one, of any scheme
	Problem          string // the "error" parameter
	Scopes           []string
	ResourceMetadata string
	DPoP             bool // that scheme is offered
}

const challengeHeader = "Www-Authenticate"

// challengeValues includes those of a header that a gateway has renamed with a prefix, as Amazon's
// API Gateway does.
func challengeValues(header http.Header) []string {
	values := header[challengeHeader]
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if strings.HasSuffix(name, "-"+challengeHeader) {
			values = slices.Concat(values, header[name])
		}
	}
	return values
}

// Rejects reports whether a response is for Source.Refresh: a 401, a 403, or a gateway's redirect
// to its sign-in page that names the server's resource metadata.
func Rejects(status int, header http.Header) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden ||
		status/100 == 3 && ParseChallenge(header).ResourceMetadata != ""
}

// ParseChallenge follows RFC 9110, section 11.6.1, and bears what servers get wrong: URLs without
// quotes, parameters without commas, no scheme. Of two values for a parameter, the first stands.
// It reads the Bearer and DPoP schemes, and a gateway's own if that names resource metadata.
func ParseChallenge(header http.Header) Challenge {
	var standard, others []scheme
	for _, value := range challengeValues(header) {
		for _, s := range parseSchemes(value) {
			if s.name == "" || s.name == "bearer" || s.name == "dpop" {
				standard = append(standard, s)
			} else {
				others = append(others, s)
			}
		}
	}
	c := Challenge{Present: len(standard)+len(others) > 0}
	others = slices.DeleteFunc(others, func(s scheme) bool { return s.params["resource_metadata"] == "" })
	var scope string
	for _, s := range slices.Concat(standard, others) {
		c.Problem, c.ResourceMetadata = cmp.Or(c.Problem, s.params["error"]), cmp.Or(c.ResourceMetadata, s.params["resource_metadata"])
		scope, c.DPoP = cmp.Or(scope, s.params["scope"]), c.DPoP || s.name == "dpop"
	}
	c.Scopes = strings.Fields(scope)
	return c
}

// A scheme is one challenge of a header, with its names in lower case.
type scheme struct {
	name   string
	params map[string]string
}

func parseSchemes(rest string) (schemes []scheme) {
	for rest = strings.TrimLeft(rest, separators); rest != ""; rest = strings.TrimLeft(rest, separators) {
		var word, value string
		word, rest = cutAny(rest, separators+"=")
		word, rest = strings.ToLower(word), strings.TrimLeft(rest, " \t")
		if !strings.HasPrefix(rest, "=") {
			schemes = append(schemes, scheme{word, map[string]string{}})
			continue
		}
		if schemes == nil {
			schemes = []scheme{{"", map[string]string{}}}
		}
		value, rest = cutValue(strings.TrimLeft(rest[1:], " \t"))
		params := schemes[len(schemes)-1].params
		params[word] = cmp.Or(params[word], value)
	}
	return schemes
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
