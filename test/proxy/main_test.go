// Package proxy holds the built binary to its promises behind real nginx and HAProxy. A seeded run
// of faulted calls is set against a ledger of what the backend ran.
//
//	go test -tags interop ./test/proxy                                 # a short run
//	go test -tags endurance ./test/proxy -run Million -timeout 0 -v    # a million calls
package proxy

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
