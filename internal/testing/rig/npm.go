package rig

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var installing sync.Mutex

// NPM installs the packages that a folder's package-lock.json pins, unless they are there already,
// and returns the folder's absolute path. Only tests with the build tag interop may call it.
func NPM(tb testing.TB, folder string) string {
	tb.Helper()
	installing.Lock()
	defer installing.Unlock()
	folder, err := filepath.Abs(folder)
	Check(tb, err)
	lock, err := os.ReadFile(filepath.Join(folder, "package-lock.json"))
	Check(tb, err)
	stamp := filepath.Join(folder, "node_modules", ".installed-lock.json")
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, lock) {
		return folder
	}
	cmd := exec.Command("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	cmd.Dir = folder
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("npm ci in %s: %v\n%s", folder, err, output)
	}
	Check(tb, os.WriteFile(stamp, lock, 0o600))
	return folder
}
