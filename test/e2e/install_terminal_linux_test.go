package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// startTyping starts mcp-tether with a terminal for stdin, on which something has been typed.
func startTyping(t *testing.T, home *rig.Home, typed string, args ...string) *rig.Process {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	rig.Check(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	rig.Check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	rig.Check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Check(t, err)
	defer terminal.Close()
	_, err = keyboard.WriteString(typed)
	rig.Check(t, err)
	cmd := home.Command(args...)
	cmd.Stdin = terminal
	return rig.Start(t, cmd)
}

func TestInstallAtATerminal(t *testing.T) {
	const other = `{"mcpServers": {"a": {"command": "other"}}}`
	for typed, want := range map[string]string{
		"\ny\n":        "cursor gemini",
		"\n\n":         "gemini",
		"1\nyes\n":     "cursor",
		"2, gemini\n":  "gemini",
		"3\n":          "",
		"\x04":         "",
		"(interrupts)": "",
	} {
		home := rig.NewHome(t)
		home.WriteFile(cursorFile, other)
		home.WriteFile(".gemini/settings.json", "")
		process := startTyping(t, home, typed, "install", "a", "https://a.example", "--offline")
		if typed == "(interrupts)" {
			rig.Eventually(t, "the question", func() bool { return strings.Contains(process.Stderr(), "which?") })
			rig.Check(t, process.Cmd.Process.Signal(os.Interrupt))
		}
		process.Wait()
		var got []string
		for _, file := range []string{cursorFile, ".gemini/settings.json"} {
			if strings.Contains(contentOf(t, filepath.Join(home.Dir, file)), "a.example") {
				got = append(got, filepath.Dir(file)[1:])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("typing %q installed to %v, want %s", typed, got, want)
		}
	}
}
