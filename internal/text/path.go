package text

import (
	"regexp"
	"strings"
)

// shortestKey is the length from which a random-looking name may be a key.
const shortestKey = 20

// MayBeSecret reports whether a value that should be a path looks like what the file would hold:
// a key, JSON, a header or a token. A short or wordy secret cannot be told from a file's name.
func MayBeSecret(path string) bool {
	const (
		document = `[\r\n]|-----BEGIN|\{\s*\\?["']`
		// Base64 can start with a slash too, but hardly with a plain word between two.
		rooted    = `^["']?(?:(?:[A-Za-z]:|~|\.\.?|\\|\$\{[\w:]+\}|%\w+%)(?:[/\\]|$)|/[A-Z]?[a-z0-9_.-]+(?:/|$))`
		header    = `:|(?i)^(?:bearer|basic) `
		extension = `\.[a-z][a-z0-9]{1,4}$`
		// Names change between small letters, capitals and digits once or twice, and random text all the time.
		random = `(?:(?:[0-9][A-Za-z]|[a-z][A-Z]|[A-Z][0-9]|[0-9]{6}).*){3}`
	)
	path = strings.TrimSpace(path)
	matches := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(path) }
	switch {
	case matches(document):
		return true
	case matches(rooted):
		return false
	}
	return matches(header) || len(path) >= shortestKey && !matches(extension) && matches(random)
}
