// Package bench puts the built binary under load, on Linux, and reads its CPU time and memory
// from outside.
//
//	# oversized input, and a short soak
//	go test ./test/bench
//	# the benchmarks, and the same as ratios to mcp-remote
//	go test ./test/bench -run '^$' -bench Bridge
//	go test ./test/bench -run '^$' -bench Against -tags interop
//	# the full soak
//	go test ./test/bench -v -run Soak -timeout 1h -soak.calls 1000000
//	# idling, packet loss and partitions; needs root, iproute2 and nftables
//	go test ./test/bench -v -run 'Idle|Network' -tags endurance -parallel 10
package bench

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
