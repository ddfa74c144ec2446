//go:build unix

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A limit on file size fails writes as a full disk does, the last one in the middle of a line.
func TestStatusAfterTheDiskFilledUp(t *testing.T) {
	t.Parallel()
	server, home := serveSDK(t, sdkStateful), rig.NewHome(t)
	host := rig.StartHost(t, home.Program("sh", "-c", `ulimit -f 2; exec "$@"`, "sh", rig.Binary(t), server.URL()))
	host.Initialize()
	for i := range 20 {
		host.MustCall("tools/call", rig.Tool("write", rig.Object{"key": strconv.Itoa(i)}))
	}
	host.Close()
	if warnings := strings.Count(host.Stderr(), "cannot write the journal"); warnings != 1 {
		t.Errorf("%d warnings", warnings)
	}
	expectFinding(t, runStatus(t, home).Findings, "ok Writes")
}
