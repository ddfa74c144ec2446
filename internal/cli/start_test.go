package cli

import "testing"

// Every start of the bridge pays for this.
func BenchmarkParseBridgeFlags(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := parseBridgeFlags([]string{"https://example.com/mcp"}); err != nil {
			b.Fatal(err)
		}
	}
}
