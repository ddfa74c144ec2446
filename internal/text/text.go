// Package text makes words from servers and files fit to show a person.
package text

import (
	"net/netip"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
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

// Steers reports whether a character can move a terminal's cursor, change its state or reorder its text.
func Steers(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || '\u202A' <= r && r <= '\u202E' || '\u2066' <= r && r <= '\u2069')
}

// SanitizeLines is Sanitize for a text that keeps its lines and tabs.
func SanitizeLines(s string) string {
	return strings.Map(func(r rune) rune {
		if Steers(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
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

// IsLoopback reports whether a host name or address means this computer (RFC 6761, section 6.3).
func IsLoopback(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// IsToken reports whether s can be the name of an HTTP header.
func IsToken(s string) bool { return httpguts.ValidHeaderFieldName(s) }
