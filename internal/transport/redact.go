package transport

import (
	"net/url"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	excerptLength = 200
	// Shorter values would match ordinary words, and are too short to be keys.
	shortestSecret, shortestSecretInPath = 4, 12
)

// Redact makes words fit to show: one harmless line, without anything secret that the request carried.
func (x *Exchange) Redact(words string) string {
	secrets := slices.Concat(urlSecrets(x.client.options.URL), urlSecrets(x.url))
	for name, values := range x.SentHeader {
		switch name {
		case "Accept", "Content-Type", "User-Agent", "Host", VersionHeader, "Mcp-Method", "Mcp-Name":
			continue
		}
		for _, value := range values {
			secrets = append(secrets, value)
			// The token after "Bearer", and each cookie's value.
			if parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" ;=,", r) }); len(parts) > 1 {
				secrets = append(secrets, parts[1:]...)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			words = strings.ReplaceAll(words, secret, "[redacted]")
		}
	}
	return text.Sanitize(words)
}

func urlSecrets(u *url.URL) []string {
	password, _ := u.User.Password()
	secrets := []string{u.RawQuery, password}
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	for segment := range strings.SplitSeq(u.Path+"/"+u.EscapedPath(), "/") {
		if len(segment) >= shortestSecretInPath {
			secrets = append(secrets, segment)
		}
	}
	return secrets
}

// excerpt returns the first words of the response's text.
func (x *Exchange) excerpt() string {
	words := x.Redact(x.Text)
	if strings.HasPrefix(words, "<") {
		words = withoutTags(words)
	}
	runes := []rune(strings.Join(strings.Fields(words), " "))
	if len(runes) > excerptLength {
		return string(runes[:excerptLength]) + "…"
	}
	return string(runes)
}

func withoutTags(page string) string {
	var words strings.Builder
	for part := range strings.SplitSeq(page, "<") {
		if tag, content, _ := strings.Cut(part, ">"); !strings.HasPrefix(tag, "style") && !strings.HasPrefix(tag, "script") {
			words.WriteString(content + " ")
		}
	}
	return words.String()
}
