package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// JSON prints a value over several lines.
func JSON(out io.Writer, value any) error { return printJSON(out, value, "  ") }

// JSONLine prints a value on one line.
func JSONLine(out io.Writer, value any) error { return printJSON(out, value, "") }

// printJSON also escapes the characters that JSON allows and a terminal obeys.
func printJSON(out io.Writer, value any, indent string) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	rest := bytes.ToValidUTF8(encoded.Bytes(), []byte("\uFFFD"))
	escaped := make([]byte, 0, len(rest))
	for i := bytes.IndexFunc(rest, text.Steers); i >= 0; i = bytes.IndexFunc(rest, text.Steers) {
		r, size := utf8.DecodeRune(rest[i:])
		escaped, rest = fmt.Appendf(append(escaped, rest[:i]...), `\u%04x`, r), rest[i+size:]
	}
	_, err := out.Write(append(escaped, rest...))
	return err
}
