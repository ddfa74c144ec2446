//go:build interop && unix

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const (
	unbuffered = "proxy_buffering off; proxy_http_version 1.1;"
	idleLimit  = unbuffered + "proxy_read_timeout 2s;"
)

// serveNginx puts nginx before some servers, and returns its URL for /mcp.
func serveNginx(t *testing.T, upstream, location string, servers ...*rig.Site) string {
	home, address := rig.NewHome(t), rig.FreeAddress(t)
	for _, server := range servers {
		upstream += "server " + server.Address + ";"
	}
	home.Nginx(address, fmt.Sprintf(`upstream servers { %s }
		server { listen %s; location / { proxy_pass http://servers; proxy_set_header Host $http_host; %s } }`, upstream, address, location))
	return "http://" + address + "/mcp"
}

func TestNginxBuffering(t *testing.T) {
	t.Parallel()
	for topic, server := range map[string]http.Handler{"warn GET stream": statefulHandler(t), "warn Listen": modernHandler(t), "fail Transport": oldSSEHandler(t)} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			site, home := serveAt(t, "/mcp", server), rig.NewHome(t)
			for _, settings := range []string{"", "gzip on; gzip_types *; gzip_min_length 0;"} {
				settings += "proxy_ignore_headers X-Accel-Buffering;"
				expectFinding(t, runDoctor(t, home, serveNginx(t, "", settings, site)).Findings, topic+" buffered", "proxy_buffering off")
				expectFinding(t, runDoctor(t, home, serveNginx(t, "", settings+"proxy_buffering off;", site)).Findings, "ok Tools")
			}
		})
	}
}

func TestNginxRoundRobin(t *testing.T) {
	t.Parallel()
	home, one, other := rig.NewHome(t), serveAt(t, "/mcp", statefulHandler(t)), serveAt(t, "/mcp", statefulHandler(t))
	expectFinding(t, runDoctor(t, home, serveNginx(t, "", unbuffered, one, other)).Findings, "fail Session session-not-kept", "ip_hash")
	expectFinding(t, runDoctor(t, home, serveNginx(t, "ip_hash;", unbuffered, one, other)).Findings, "ok Session")
}

func TestNginxIdleCutIsDiagnosed(t *testing.T) {
	t.Parallel()
	beating := divert(statefulHandler(t), isGET, scriptedStream(eventStreamType, "", 500*time.Millisecond, 0))
	for name, test := range map[string]struct {
		server      http.Handler
		want, words string
	}{
		"stateful":   {statefulHandler(t), "warn Idle idle-cut", "proxy_read_timeout"},
		"modern":     {modernHandler(t), "warn Idle idle-cut", "No heartbeats arrived"},
		"HTTP+SSE":   {oldSSEHandler(t), "warn Idle idle-cut", "s after its last byte"},
		"heartbeats": {beating, "ok Idle", "heartbeats arrived"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := serveNginx(t, "", idleLimit, serveAt(t, "/mcp", test.server))
			expectFinding(t, runDoctor(t, rig.NewHome(t), url, "--idle", "4s").Findings, test.want, test.words)
		})
	}
}

// expectAnnouncement adds a tool, and waits for the host to hear of it.
func expectAnnouncement(t *testing.T, host *rig.Host, server *sdkServer, tool string) {
	t.Helper()
	host.MustCall("tools/list", nil)
	for len(host.Unasked) > 0 {
		<-host.Unasked
	}
	rig.Eventually(t, "list_changed", func() bool { // again and again: a server drops what it cannot send between two streams
		mcp.AddTool(server.mcp, &mcp.Tool{Name: tool}, countToThree)
		select {
		case m := <-host.Unasked:
			return m.Method == "notifications/tools/list_changed"
		case <-time.After(time.Second):
			return false
		}
	})
}

func TestNginxIdleCutAndRestartAreSurvived(t *testing.T) {
	t.Parallel()
	for _, flavour := range []sdkFlavour{sdkStateful, sdkModern, sdkOldSSE} {
		t.Run(flavour.name, func(t *testing.T) {
			t.Parallel()
			server, home := serveSDK(t, flavour), rig.NewHome(t)
			host := home.Connect(serveNginx(t, "", idleLimit, server.Site))
			expectRelay(t, host)
			var findings []report.Finding
			rig.Eventually(t, "status to see a pattern", func() bool {
				time.Sleep(time.Second)
				findings = runStatus(t, home).Findings
				return slices.ContainsFunc(findings, report.Finding.NeedsAction)
			})
			expectFinding(t, findings, "warn Disconnects idle-cut", "s after their last byte: an idle time-out on the path", "proxy_read_timeout")
			expectAnnouncement(t, host, server, "after-the-cuts")

			// nginx cuts both of these, since neither sends a byte.
			rig.Mentions(t, sendHeldWrite(t, host, server, "silent write").Wait().Text(), "outcome unknown")
			host.MustCall("tools/call", rig.Tool("read", rig.Object{"key": "silent read", "hold": true}))
			rig.Receive(t, "the read's first run", server.held)
			server.expectRuns("silent read", 2)

			read := host.Send("tools/call", rig.Tool("read", rig.Object{"key": "restart", "hold": true}))
			rig.Receive(t, "the read to begin", server.held)
			server.restart()
			if answer := read.Wait(); !strings.HasPrefix(answer.Text(), "restart") {
				t.Errorf("across the restart, the read got %s", answer)
			}
			host.MustCall("tools/call", rig.Tool("write", rig.Object{"key": "after"}))
			expectAnnouncement(t, host, server, "after-the-restart")
			host.Close()
			server.expectRuns("silent write", 1)
			server.expectRuns("after", 1)
		})
	}
}
