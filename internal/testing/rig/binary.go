// Package rig runs the built mcp-tether binary for tests and benchmarks: in a scratch home,
// behind a raw stdio host, and beside servers that are processes of their own.
package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

var (
	buildDir string
	built    = sync.OnceValues(build)
)

// Main runs a package's tests and then removes the binary. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(buildDir)
}

// Binary returns the path of mcp-tether, which is built once for all tests. Where there is no
// compiler, as under Wine, the variable MCP_TETHER_TEST_BINARY names one that is built already.
func Binary(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv("MCP_TETHER_TEST_BINARY"); path != "" {
		return path
	}
	path, err := built()
	Check(tb, err)
	return path
}

func build() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := visitSources(root); err != nil {
		return "", err
	}
	if buildDir, err = os.MkdirTemp("", "mcp-tether-build"); err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "mcp-tether")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, ".")
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
}

// visitSources lists the module's folders. go test notes what a test opens, so an edit to the
// program then voids the cached result of tests that do not import it.
func visitSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name() == "node_modules" || entry.Name() == "dist" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		return err
	})
}

func moduleRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
}
