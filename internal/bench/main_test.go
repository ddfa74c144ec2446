// Package bench puts the built binary under load, on Linux, and reads its CPU time and memory
// from outside.
//
//	go test ./internal/bench                                        # oversized input, and a short soak
//	go test ./internal/bench -run '^$' -bench Bridge                # the benchmarks
//	go test ./internal/bench -run '^$' -bench Against -tags interop # the same, as ratios to mcp-remote
//	go test ./internal/bench -v -run Soak -soak.calls 1000000       # the full soak
//	go test ./internal/bench -v -run 'Network|Idle' -tags endurance # needs root, iproute2 and nftables
package bench

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
