package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestAMigratedCmdEntryStarts(t *testing.T) {
	var requests atomic.Int32
	server := keyedGreeter("a k3y")
	url := serveMCP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/mcp" && r.URL.RawQuery != "a=1&b=2" {
			t.Errorf("the query is %q", r.URL.RawQuery)
		}
		server.ServeHTTP(w, r)
	}))
	home := rig.NewHome(t)
	home.Env = append(home.Env, "KEY=k3y")
	program := home.WriteFile(`Program Files\mcp-tether.exe`, contentOf(t, rig.Binary(t)))
	config, err := json.Marshal(rig.Object{"mcpServers": rig.Object{"greeter": rig.Object{
		"command": "cmd", "args": []string{"/c", "npx", "-y", "mcp-remote", url + "?a=1^&b=2", "--header", "X-Key: a %KEY%"},
	}}})
	rig.Check(t, err)
	home.WriteFile(cursorFile, string(config))

	if outcome := rig.Run(t, home.Program(program, "migrate", "--yes")); outcome.Code != 0 || requests.Load() == 0 {
		t.Fatalf("after %d requests, migrate ended with %+v", requests.Load(), outcome)
	}
	expectGreeting(t, sendGreeting(startGreeterEntry(t, home)))
}

func TestInstallResolvesWindowsPaths(t *testing.T) {
	home := rig.NewHome(t)
	inHome, onDrive := home.WriteFile(`keys\one`, "A: 1"), home.WriteFile(`keys\two`, "B: 2")
	cmd := home.Command("install", "a", "https://a.example", "--client", "cursor", "--offline", "--",
		"--header-file", `~\keys\one`, "--header-file", strings.TrimPrefix(onDrive, filepath.VolumeName(onDrive)))
	cmd.Dir = t.TempDir()
	if outcome := rig.Run(t, cmd); outcome.Code != 0 {
		t.Fatalf("install ended with %+v", outcome)
	}
	if args := entryIn(t, contentOf(t, filepath.Join(home.Dir, cursorFile)), "a").Args; !slices.Contains(args, inHome) || !slices.Contains(args, onDrive) {
		t.Errorf("the arguments are %q, want %s and %s", args, inHome, onDrive)
	}
}

func TestInstallExplainsAFileThatIsHeldOpen(t *testing.T) {
	home := rig.NewHome(t)
	path := home.WriteFile(cursorFile, "{}")
	held, err := os.Open(path)
	rig.Check(t, err)
	defer held.Close()
	rig.Mentions(t, expectExit(t, home, 1, "install", "a", "https://a.example", "--client", "cursor", "--offline"), "holding the file open", "quit")
	expectContent(t, path, "{}")
}
