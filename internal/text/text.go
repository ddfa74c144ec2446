// Package text makes words from servers and files fit to show a person.
package text

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sanitize turns text into one line that cannot steer a terminal.
func Sanitize(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Capitalized makes a clause start like a sentence, unless it starts with an address.
func Capitalized(clause string) string {
	word, _, _ := strings.Cut(clause, " ")
	if word == "" || strings.Contains(word, "://") {
		return clause
	}
	first, size := utf8.DecodeRuneInString(clause)
	return string(unicode.ToUpper(first)) + clause[size:]
}

// Origin names a server without its path, query or user, any of which may hold a key.
func Origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// IsToken reports whether s can be the name of an HTTP header (RFC 9110, section 5.6.2).
func IsToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}
