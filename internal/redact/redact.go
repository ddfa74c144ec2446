// Package redact keeps known secrets out of text that is shown or logged.
package redact

import (
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

const (
	// Shorter values would match ordinary words, and are too short to be keys.
	shortestSecret = 4
	// A piece of a secret is blanked from this length on, so a text may be cut or wrapped anywhere.
	shortestPiece = 8
	// Encoders nest: a URL in JSON, quoted in JSON by a gateway, on an HTML page.
	maxLayers = 4
)

// Text replaces the secrets in s with Mark: whole or in pieces, in any case, and in any mix of
// the escapes that JSON, URL and HTML encoders write.
func Text(s string, secrets ...string) string {
	known := piecesOf(secrets)
	var hidden []bool
	for _, layer := range layersOf(s) {
		known.find(fold(layer.text), func(from, to int) {
			if hidden == nil {
				hidden = make([]bool, len(s))
			}
			for i := layer.origin[from]; i < layer.origin[to]; i++ {
				hidden[i] = true
			}
		})
	}
	if hidden == nil {
		return s
	}
	var shown strings.Builder
	for i := range len(s) {
		switch {
		case !hidden[i]:
			shown.WriteByte(s[i])
		case i == 0 || !hidden[i-1]:
			shown.WriteString(Mark)
		}
	}
	return shown.String()
}

// pieces holds, by length, the short secrets and every shortest piece of the longer ones.
type pieces map[int]map[string]bool

func piecesOf(secrets []string) pieces {
	known := pieces{}
	for _, secret := range secrets {
		// A secret may hold what looks like an escape, which is then undone in the text too.
		for _, layer := range layersOf(secret) {
			folded := fold(layer.text)
			length := max(min(len(folded), shortestPiece), shortestSecret)
			for i := 0; i+length <= len(folded); i++ {
				if known[length] == nil {
					known[length] = map[string]bool{}
				}
				known[length][folded[i:i+length]] = true
			}
		}
	}
	return known
}

func (p pieces) find(text string, found func(from, to int)) {
	for length, known := range p {
		for i := 0; i+length <= len(text); i++ {
			if known[text[i:i+length]] {
				found(i, i+length)
			}
		}
	}
}

// fold keeps every byte's position. A form spells a space as a plus sign.
func fold(s string) string {
	folded := []byte(s)
	for i, b := range folded {
		switch {
		case 'A' <= b && b <= 'Z':
			folded[i] += 'a' - 'A'
		case b == '+':
			folded[i] = ' '
		}
	}
	return string(folded)
}

// A layer is a text with some rounds of escaping undone.
type layer struct {
	text   string
	origin []int // where each byte, and the end, stood in the original
}

func layersOf(s string) []layer {
	last := layer{s, make([]int, len(s)+1)}
	for i := range last.origin {
		last.origin[i] = i
	}
	layers := []layer{last}
	for range maxLayers {
		next := last.unescaped()
		if next.text == last.text {
			break
		}
		layers, last = append(layers, next), next
	}
	return layers
}

func (l layer) unescaped() layer {
	var text strings.Builder
	origin := make([]int, 0, len(l.origin))
	for i := 0; i < len(l.text); {
		meaning, length := unescape(l.text[i:])
		text.WriteString(meaning)
		for range len(meaning) {
			origin = append(origin, l.origin[i])
		}
		i += length
	}
	return layer{text.String(), slices.Concat(origin, l.origin[len(l.text):])}
}

// unescape reads the escape that s starts with, or else one byte.
func unescape(s string) (meaning string, length int) {
	switch s[0] {
	case '%':
		if plain, err := url.PathUnescape(s[:min(len(s), 3)]); err == nil {
			return plain, 3
		}
	case '&':
		const longestEntity = len("&DiacriticalGrave;")
		if end := strings.IndexByte(s[:min(len(s), longestEntity)], ';'); end > 0 && !strings.Contains(s[1:end], "&") {
			if plain := html.UnescapeString(s[:end+1]); plain != s[:end+1] {
				return plain, end + 1
			}
		}
	case '\\':
		return unescapeBackslash(s)
	}
	return s[:1], 1
}

func unescapeBackslash(s string) (meaning string, length int) {
	if first, ok := codeUnit(s); ok {
		if second, ok := codeUnit(s[6:]); ok && utf16.IsSurrogate(first) {
			return string(utf16.DecodeRune(first, second)), 12
		}
		return string(first), 6
	}
	if len(s) > 1 && (s[1] == '/' || s[1] == '\'') {
		return s[1:2], 2
	}
	if plain, _, rest, err := strconv.UnquoteChar(s, '"'); err == nil {
		return string(plain), len(s) - len(rest)
	}
	return s[:1], 1
}

// codeUnit reads \uXXXX, which strconv refuses for half of a surrogate pair.
func codeUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(unit), err == nil
}
