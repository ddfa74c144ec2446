package report

import (
	"bufio"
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

// RawJSON is JSON for a text that may be huge, of which it makes one copy.
func RawJSON(out io.Writer, raw []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, raw, "", "  "); err != nil {
		return err
	}
	indented.WriteByte('\n')
	_, err := indented.WriteTo(escaper{out})
	return err
}

func printJSON(out io.Writer, value any, indent string) error {
	encoder := json.NewEncoder(escaper{out})
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// An escaper is given a whole JSON text. It escapes what JSON allows and a terminal obeys, and replaces what is not UTF-8.
type escaper struct{ out io.Writer }

func (e escaper) Write(encoded []byte) (int, error) {
	unsafe := func(r rune) bool { return r == utf8.RuneError || text.Steers(r) }
	out, rest := bufio.NewWriter(e.out), encoded
	for i := bytes.IndexFunc(rest, unsafe); i >= 0; i = bytes.IndexFunc(rest, unsafe) {
		r, size := utf8.DecodeRune(rest[i:])
		_, _ = out.Write(rest[:i]) // Flush reports a failure
		if rest = rest[i+size:]; r == utf8.RuneError {
			_, _ = out.WriteRune(r)
		} else {
			fmt.Fprintf(out, `\u%04x`, r)
		}
	}
	_, _ = out.Write(rest)
	return len(encoded), out.Flush()
}
