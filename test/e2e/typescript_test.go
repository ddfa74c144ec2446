//go:build interop

package e2e

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A nodeServer is a script in testdata/peers that serves the tools of server-everything.
type nodeServer struct {
	name, script, transport, path string

	endlessWrite rig.Object // reports progress once when it runs, and never finishes
	asksTheHost  bool       // endlessWrite waits for the host's answer
}

var (
	unansweredSample = rig.Tool("trigger-sampling-request", rig.Object{"prompt": "never answer"})

	nodeServers = []nodeServer{
		{"everything", "everything.mjs", "streamableHttp", "/mcp", unansweredSample, true},
		{"everything over HTTP+SSE", "everything.mjs", "sse", "/sse", unansweredSample, true},
		{"modern only", "modern.mjs", "", "/mcp", rig.Tool("endless-write", nil), false},
	}
)

// A typeScriptPairing is the official TypeScript client, the bridge, and a TypeScript server.
type typeScriptPairing struct {
	*testing.T
	server  nodeServer
	host    *rig.Host
	restart func() // SIGKILL, then a new process
}

func TestTypeScriptClientAndServers(t *testing.T) {
	t.Parallel()
	peers := rig.NPM(t, "testdata/peers")
	for _, major := range []string{"1", "2"} {
		for _, server := range nodeServers {
			t.Run("client "+major+"/"+server.name, func(t *testing.T) {
				t.Parallel()
				home, address := rig.NewHome(t), rig.FreeAddress(t)
				_, port, _ := net.SplitHostPort(address)
				home.Env = append(home.Env, "PORT="+port)
				start := func() *rig.Process {
					return rig.Serve(t, home.Program("node", filepath.Join(peers, server.script), server.transport), address)
				}
				process := start()
				p := typeScriptPairing{T: t, server: server, restart: func() { process.Kill(); process = start() }}
				p.host = rig.StartHost(t, home.Program("node", filepath.Join(peers, "host.mjs"), major, rig.Binary(t), "http://"+address+server.path))

				p.useEverything()
				p.restart()
				p.useEverything()
				p.restartDuringWrite()
				p.restartDuringRead()
				p.host.Close()
			})
		}
	}
}

func (p typeScriptPairing) expect(tool string, arguments rig.Object, want string) {
	p.Helper()
	rig.Mentions(p, p.host.MustCall("tools/call", rig.Tool(tool, arguments)).Text(), want)
}

// reports takes what the client has reported so far and counts it by kind.
func (p typeScriptPairing) reports() map[string]int {
	counts := map[string]int{}
	for len(p.host.Unasked) > 0 {
		counts[(<-p.host.Unasked).Method]++
	}
	return counts
}

// useEverything begins with a write, which must go through though the session may be gone.
func (p typeScriptPairing) useEverything() {
	p.expect("trigger-sampling-request", rig.Object{"prompt": "say"}, "a sample")
	p.expect("trigger-elicitation-request", nil, "a name")
	p.expect("get-roots-list", nil, "file:///project")
	p.expect("echo", rig.Object{"message": " Grüße\u2028🙂 "}, "Echo:  Grüße\u2028🙂 ")
	p.reports()
}

func (p typeScriptPairing) restartDuringWrite() {
	write := p.host.Send("tools/call", p.server.endlessWrite)
	rig.Receive(p, "the write to start", p.host.Unasked)
	p.restart()
	rig.Mentions(p, write.Wait().Text(), "outcome unknown")
	p.expect("echo", rig.Object{"message": "after"}, "Echo: after")
	reports := p.reports()
	if reports["progress"] > 0 {
		p.Error("the write ran again")
	}
	if p.server.asksTheHost && reports["withdrawn"] != 1 {
		p.Error("the dead server's question was not cancelled at the host")
	}
}

func (p typeScriptPairing) restartDuringRead() {
	const steps = 4
	read := p.host.Send("tools/call", rig.Tool("trigger-long-running-operation", rig.Object{"duration": 2, "steps": steps}))
	rig.Receive(p, "the first step", p.host.Unasked)
	p.restart()
	rig.Mentions(p, read.Wait().Text(), "operation completed")
	if seen := 1 + p.reports()["progress"]; seen > steps {
		p.Errorf("the host saw %d steps of %d: the replay's progress went backwards", seen, steps)
	}
}
