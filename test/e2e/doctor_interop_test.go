//go:build interop && unix

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestDoctorOnTypeScriptServers(t *testing.T) {
	t.Parallel()
	peers := rig.NPM(t, "testdata/peers")
	for _, server := range nodeServers {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			home, address := rig.NewHome(t), rig.FreeAddress(t)
			_, port, _ := net.SplitHostPort(address)
			home.Env = append(home.Env, "PORT="+port)
			rig.Serve(t, home.Program("node", filepath.Join(peers, server.script), server.transport), address)
			expectFinding(t, runDoctor(t, home, "http://"+address+server.path).Findings, "ok Tools", "would be sent again")
		})
	}
}

// inTerminal runs a shell command in an 80-column tmux, and returns the screen with its colours.
// Lines that the terminal had to fold are joined again.
func inTerminal(t *testing.T, home *rig.Home, command string) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "tmux") //nolint:usetesting // a socket's path must be short
	rig.Check(t, err)
	defer os.RemoveAll(folder)
	tmux := func(args ...string) string {
		return rig.Run(t, home.Program("tmux", append([]string{"-S", filepath.Join(folder, "socket"), "-f", os.DevNull}, args...)...)).Stdout
	}
	tmux("new-session", "-d", "-x", "80", "-y", "100", command+"; echo exit=$?; cat")
	defer tmux("kill-server")
	var screen string
	rig.Eventually(t, "the command to end", func() bool {
		screen = tmux("capture-pane", "-p", "-e", "-J")
		return strings.Contains(screen, "exit=")
	})
	return screen
}

func TestDoctorAndStatusInATerminal(t *testing.T) {
	t.Parallel()
	server, home := serveSDK(t, sdkStateful), rig.NewHome(t)
	host := home.Connect(server.URL())
	sendHeldWrite(t, host, server, "payload")
	host.Kill()
	for command, words := range map[string][]string{
		"doctor " + server.URL(): {"readOnlyHint", "All is well", "exit=0"},
		"status":                 {"(bridge killed)", "exit=1"},
	} {
		if screen := inTerminal(t, home, rig.Binary(t)+" "+command); !strings.Contains(screen, "\x1b[32mok") {
			t.Errorf("no colour in %q", screen)
		}
		screen := inTerminal(t, home, "NO_COLOR=1 "+rig.Binary(t)+" "+command)
		rig.Mentions(t, screen, words...)
		for line := range strings.Lines(screen) {
			if len([]rune(strings.TrimSpace("|"+line))) > 81 || strings.Contains(line, "\x1b") || strings.HasPrefix(line, "...") {
				t.Errorf("too wide, coloured or left over from progress: %q", line)
			}
		}
	}
}
