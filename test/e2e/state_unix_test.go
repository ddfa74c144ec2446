//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// Named pipes stand in for a network home that hangs.
func TestTheBridgeGoesOnWhenStateFilesNeverAnswer(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, greeter())
	expectExit(t, home, 0, "login", url)
	rig.Check(t, filepath.WalkDir(home.Dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".json" && os.Remove(path) == nil {
			return syscall.Mkfifo(path, 0o600)
		}
		return err
	}))
	host := home.Connect(url)
	expectGreeting(t, sendGreeting(host))
	if host.Close(); strings.Count(host.Stderr(), "does not answer") != 1 {
		t.Errorf("the bridge said:\n%s", host.Stderr())
	}
}
