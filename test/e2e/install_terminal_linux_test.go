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

// startAtTerminal starts mcp-tether with a terminal for stdin. What is written to keyboard is typed there.
func startAtTerminal(t *testing.T, home *rig.Home, args ...string) (process *rig.Process, keyboard *os.File) {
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
	cmd := home.Command(args...)
	cmd.Stdin = terminal
	return rig.Start(t, cmd), keyboard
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
		process, keyboard := startAtTerminal(t, home, "install", "a", "https://a.example", "--offline")
		_, err := keyboard.WriteString(typed)
		rig.Check(t, err)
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

func TestAHeadersValueIsAskedForWithoutEcho(t *testing.T) {
	for _, interrupts := range []bool{false, true} {
		home := rig.NewHome(t)
		process, keyboard := startAtTerminal(t, home, "install", "a", "https://a.example", "--offline", "--client", "cursor", "--ask-header", "X-Key")
		echoes := func() bool {
			mode, err := unix.IoctlGetTermios(int(keyboard.Fd()), unix.TCGETS)
			rig.Check(t, err)
			return mode.Lflag&unix.ECHO != 0
		}
		rig.Eventually(t, "the echo to stop", func() bool { return !echoes() })
		if interrupts {
			rig.Check(t, process.Cmd.Process.Signal(os.Interrupt))
		} else {
			_, err := keyboard.WriteString("made-up-k3y\n")
			rig.Check(t, err)
		}
		if code, stored := process.Wait(), filesWith(t, home, "made-up-k3y"); !echoes() || interrupts != (code != 0) || interrupts != (stored == nil) {
			t.Errorf("exit status %d, echo %t, stored in %v", code, echoes(), stored)
		}
	}
}
