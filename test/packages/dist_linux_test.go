//go:build interop

package packages

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

var build = sync.OnceValues(func() ([]byte, error) { return exec.Command("../../packaging/build").CombinedOutput() })

// built returns the absolute paths of the files in dist/ that match a pattern.
func built(t *testing.T, pattern string) []string {
	t.Helper()
	if output, err := build(); err != nil {
		t.Fatalf("packaging/build: %v\n%s", err, output)
	}
	pattern, err := filepath.Abs(filepath.Join("../../dist", pattern))
	rig.Check(t, err)
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatal("nothing matches", pattern)
	}
	return paths
}

// serveWhoAmI starts a server whose one tool answers with the request's Authorization header.
func serveWhoAmI(t *testing.T) (url string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "whoami", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(_ context.Context, call *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(call.Extra.Header.Values("Authorization"))}}}, nil, nil
	})
	return new(rig.Site).Serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)).URL()
}

// expectRelay starts a command as a host would, and requires that a call arrives with this authorization.
func expectRelay(t *testing.T, cmd *exec.Cmd, authorization string) *rig.Host {
	t.Helper()
	host := rig.StartHost(t, cmd)
	host.Initialize()
	if got := host.MustCall("tools/call", rig.Tool("whoami", nil)).Text(); got != "["+authorization+"]" {
		t.Errorf("the server got the authorization %s, want [%s]", got, authorization)
	}
	return host
}

func mustRun(t *testing.T, cmd *exec.Cmd) (stdout string) {
	t.Helper()
	outcome := rig.Run(t, cmd)
	if outcome.Code != 0 {
		t.Fatalf("%s: exit status %d\n%s", cmd, outcome.Code, outcome.Stdout)
	}
	return outcome.Stdout
}

// programs lists the names of a process and of its descendants.
func programs(pid string) (names []string) {
	path, _ := os.Readlink("/proc/" + pid + "/exe")
	names = append(names, filepath.Base(path))
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for child := range strings.FieldsSeq(string(children)) {
			names = append(names, programs(child)...)
		}
	}
	return names
}

func expectPrograms(t *testing.T, host *rig.Host, want string) {
	t.Helper()
	if got := strings.Join(programs(fmt.Sprint(host.Cmd.Process.Pid)), " "); got != want {
		t.Errorf("the processes are %q, want %q", got, want)
	}
}
