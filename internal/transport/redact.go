package transport

import (
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

const excerptLength = 200

// Redact makes words fit to show: one harmless line, without anything secret that the request carried.
func (x *Exchange) Redact(words string) string {
	secrets := slices.Concat(redact.InURL(x.client.options.URL), redact.InURL(x.URL), redact.InHeader(x.SentHeader))
	return text.Sanitize(redact.Text(words, secrets...))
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
