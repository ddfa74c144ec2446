package e2e

import (
	"strconv"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// The system knows of the close before net/http's reader does, and must be asked on every platform.
func TestAWriteIsNotSentOnAConnectionThatTheServerHasClosed(t *testing.T) {
	t.Parallel()
	server := serveSDK(t, sdkModern)
	host := rig.NewHome(t).Connect(server.URL())
	for i := range 200 {
		key := strconv.Itoa(i)
		host.MustCall("tools/call", rig.Tool("write", rig.Object{"key": key}))
		server.expectRuns(key, 1)
		server.CloseIdle()
	}
}
