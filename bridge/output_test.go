package bridge

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

func FuzzWriteLine(f *testing.F) {
	for _, seed := range []string{"", "plain ASCII, over eight bytes", "{\r\n\t\"a\u2028b\u2029\": \"é😀\ufffd\"}", "cut \xe2\x80", "\xff\xfe12345678\x7f"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, json []byte) {
		var got bytes.Buffer
		w := bufio.NewWriter(&got)
		writeLine(w, json)
		want := strings.NewReplacer("\r", "", "\n", "", "\u2028", `\u2028`, "\u2029", `\u2029`).Replace(strings.ToValidUTF8(string(json), "\ufffd"))
		if err := w.Flush(); err != nil || got.String() != want {
			t.Errorf("got %q, want %q", &got, want)
		}
	})
}

// BenchmarkText times the two passes over a large result's text.
func BenchmarkText(b *testing.B) {
	for name, unit := range map[string]string{
		"prose": "All work and no play. ", "code": `\tif (a == \"b\") {\n\t\treturn c;\n\t}\n`, "CJK": "日本語のテキスト、“引用”。", "escapes": `\"C:\\d\u00e9j\u00e0\" – 日本` + "\u2028",
	} {
		line := []byte(`{"jsonrpc":"2.0","id":1,"result":"` + strings.Repeat(unit, 4<<20/len(unit)) + `"}`)
		b.Run("parse/"+name, func(b *testing.B) {
			for b.SetBytes(int64(len(line))); b.Loop(); {
				if _, err := jsonrpc.Parse(line); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("write/"+name, func(b *testing.B) {
			w := bufio.NewWriterSize(io.Discard, outputBufferSize)
			for b.SetBytes(int64(len(line))); b.Loop(); {
				writeLine(w, line)
			}
		})
	}
}
