package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A Home is a scratch home folder, with an environment as bare as the one that hosts give.
type Home struct {
	Dir string
	Env []string // append "NAME=value" to set a variable; the last of a name wins

	tb testing.TB
}

// NewHome makes an empty home that is removed when the test ends.
func NewHome(tb testing.TB) *Home {
	dir, err := filepath.EvalSymlinks(tb.TempDir()) // macOS reaches it through a link
	Check(tb, err)
	browser := "true" // seems to open, and is never the real one
	if runtime.GOOS == "windows" {
		browser = "cmd /d /c exit 0"
	}
	return &Home{tb: tb, Dir: dir, Env: []string{
		"HOME=" + dir,
		"USERPROFILE=" + dir,
		"APPDATA=" + filepath.Join(dir, "AppData", "Roaming"),
		"LOCALAPPDATA=" + filepath.Join(dir, "AppData", "Local"),
		"PATH=" + os.Getenv("PATH"),
		"BROWSER=" + browser,
	}}
}

// WriteFile puts a file in the home and returns its path.
func (h *Home) WriteFile(name, content string) string {
	h.tb.Helper()
	path := filepath.Join(h.Dir, name)
	Check(h.tb, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(h.tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Program prepares any program to run in the home.
func (h *Home) Program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = h.Dir, slices.Clone(h.Env)
	return cmd
}

// Command prepares mcp-tether to run in the home.
func (h *Home) Command(args ...string) *exec.Cmd {
	h.tb.Helper()
	return h.Program(Binary(h.tb), args...)
}

// An Outcome is what a finished command left behind.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs mcp-tether to its end, with an empty stdin.
func (h *Home) Run(args ...string) Outcome {
	h.tb.Helper()
	return Run(h.tb, h.Command(args...))
}

// Run runs any command to its end.
func Run(tb testing.TB, cmd *exec.Cmd) Outcome {
	tb.Helper()
	var stdout strings.Builder
	cmd.Stdout = &stdout
	process := Start(tb, cmd)
	code := process.Wait()
	return Outcome{Stdout: stdout.String(), Stderr: process.Stderr(), Code: code}
}

// Start starts mcp-tether behind a host that has said nothing yet.
func (h *Home) Start(args ...string) *Host {
	h.tb.Helper()
	return StartHost(h.tb, h.Command(args...))
}

// Connect starts mcp-tether behind a host that has finished the handshake.
func (h *Home) Connect(args ...string) *Host {
	h.tb.Helper()
	host := h.Start(args...)
	host.Initialize()
	return host
}
