//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func endsSession(r *http.Request) bool {
	return r.Method == http.MethodDelete && r.Header.Get("Mcp-Session-Id") != ""
}

func holdWrite(t *testing.T, host *rig.Host, server *sdkServer) rig.Pending {
	t.Helper()
	write := host.Send("tools/call", rig.Tool("write", rig.Object{"key": "in flight", "hold": true}))
	rig.Receive(t, "the write to start", server.held)
	return write
}

func expectCleanEnd(t *testing.T, host *rig.Host, server *sdkServer) {
	t.Helper()
	if code := host.Wait(); code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
	rig.Eventually(t, "the session's DELETE", func() bool { return server.saw(endsSession) })
}

func TestClosedStdinLetsCallsFinish(t *testing.T) {
	t.Parallel()
	server := serveSDK(t, sdkStateful)
	host := rig.NewHome(t).Connect(server.URL())
	write := holdWrite(t, host, server)
	host.Stdin.Close()
	server.release <- struct{}{}
	if answer := write.Wait(); answer.Text() != "in flight" {
		t.Errorf("the answer is %s, want the tool's own", answer)
	}
	expectCleanEnd(t, host, server)
}

func TestStoppingAnswersUnfinishedCalls(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*rig.Host) error{
		"closed stdin": func(h *rig.Host) error { return h.Stdin.Close() },
		"SIGTERM":      func(h *rig.Host) error { return h.Cmd.Process.Signal(syscall.SIGTERM) },
		"SIGINT":       func(h *rig.Host) error { return h.Cmd.Process.Signal(syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := serveSDK(t, sdkStateful)
			host := rig.NewHome(t).Connect(server.URL())
			write := holdWrite(t, host, server)
			read := host.Send("tools/call", rig.Tool("read", rig.Object{"key": "unfinished", "hold": true}))
			rig.Receive(t, "the read to start", server.held)
			rig.Check(t, stop(host))

			rig.Mentions(t, write.Wait().Text(), "outcome unknown")
			if answer := read.Wait(); !answer.Failed() {
				t.Errorf("the unfinished read got %s, want a failure", answer)
			}
			expectCleanEnd(t, host, server)
		})
	}
}

func TestClosedStdoutEndsTheBridge(t *testing.T) {
	t.Parallel()
	server := serveSDK(t, sdkStateful)
	host := rig.NewHome(t).Connect(server.URL())
	expectRelay(t, host)
	host.Stdout.Close()
	host.Send("ping", nil)
	expectCleanEnd(t, host, server)
}

func TestClosedStderrIsHarmless(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	// The reader of the log is gone before the bridge starts.
	script := `mkfifo log; (exec <log) & exec 2>log; wait; exec "$0" "$@"`
	host := rig.StartHost(t, home.Program("sh", "-c", script, rig.Binary(t), serveSDK(t, sdkStateful).URL(), "--debug"))
	host.Initialize()
	expectRelay(t, host)
	host.Close()
}

// A host that is killed can leave stdin open, because its other children inherited the pipe.
func TestDeadParentEndsTheBridge(t *testing.T) {
	t.Parallel()
	server := serveSDK(t, sdkStateful)
	alive, inherited := pipe(t)
	parent := rig.NewHome(t).Program("sh", "-c", `"$0" "$@"; exit`, rig.Binary(t), server.URL())
	parent.ExtraFiles = []*os.File{inherited}
	host := hostOnFiles(t, parent, pipe)
	inherited.Close()
	host.Initialize()
	write := holdWrite(t, host, server)

	host.Kill()
	rig.Mentions(t, write.Wait().Text(), "outcome unknown")
	ended := make(chan error)
	go func() { _, err := io.Copy(io.Discard, alive); ended <- err }()
	rig.Check(t, rig.Receive(t, "the orphan's exit", ended))
	rig.Eventually(t, "the session's DELETE", func() bool { return server.saw(endsSession) })
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	rig.Check(t, err)
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return reader, writer
}

// socketPair is what Node, and so most hosts, give a child in place of a pipe.
func socketPair(t *testing.T) (reader, writer *os.File) {
	syscall.ForkLock.RLock() // no other test's child may inherit the pair
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	rig.Check(t, err)
	open := func(descriptor int) *os.File {
		unix.CloseOnExec(descriptor)
		rig.Check(t, unix.SetNonblock(descriptor, true)) // so that Close interrupts a Read
		file := os.NewFile(uintptr(descriptor), "socket")
		t.Cleanup(func() { file.Close() })
		return file
	}
	return open(pair[0]), open(pair[1])
}

// hostOnFiles leaves the child's ends open in this process too, as cmd.Stdin and cmd.Stdout.
func hostOnFiles(t *testing.T, cmd *exec.Cmd, connect func(*testing.T) (reader, writer *os.File)) *rig.Host {
	childStdin, stdin := connect(t)
	stdout, childStdout := connect(t)
	cmd.Stdin, cmd.Stdout = childStdin, childStdout
	return rig.Attach(rig.Start(t, cmd), stdin, stdout)
}

// nonBlocking reads the mode that a file shares with every process that inherited it, and first
// sets it if one is given.
func nonBlocking(t *testing.T, file *os.File, set ...bool) bool {
	raw, err := file.SyscallConn()
	rig.Check(t, err)
	var flags int
	rig.Check(t, raw.Control(func(descriptor uintptr) {
		for _, mode := range set {
			rig.Check(t, unix.SetNonblock(int(descriptor), mode))
		}
		flags, err = unix.FcntlInt(descriptor, unix.F_GETFL, 0)
	}))
	rig.Check(t, err)
	return flags&unix.O_NONBLOCK != 0
}

func TestInheritedDescriptorsAreLeftAsFound(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*testing.T) (reader, writer *os.File){"pipe": pipe, "socket": socketPair} {
		for _, mode := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/non-blocking=%t", name, mode), func(t *testing.T) {
				t.Parallel()
				// Starting a command makes its files blocking, so the shell waits while the mode is set.
				cmd := rig.NewHome(t).Program("sh", "-c", `mkfifo go; echo ready >&2; : <go; exec "$0" "$@"`, rig.Binary(t), serveSDK(t, sdkStateful).URL())
				host := hostOnFiles(t, cmd, connect)
				shared := map[string]*os.File{"stdin": cmd.Stdin.(*os.File), "stdout": cmd.Stdout.(*os.File)}
				for _, file := range shared {
					nonBlocking(t, file, mode)
				}
				rig.Eventually(t, "the shell", func() bool { return host.Stderr() != "" })
				rig.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "go"), nil, 0o600))

				host.Initialize()
				large := strings.Repeat("x", 1<<20) // more than either kind buffers
				if answer := host.MustCall("tools/call", rig.Tool("read", rig.Object{"key": large})); answer.Text() != large {
					t.Errorf("the large answer is damaged: %s", answer)
				}
				host.Close()
				for stream, file := range shared {
					if nonBlocking(t, file) != mode {
						t.Errorf("%s was left with non-blocking=%t", stream, !mode)
					}
				}
			})
		}
	}
}

func TestFilesAsStdinAndStdout(t *testing.T) {
	t.Parallel()
	server, home := serveSDK(t, sdkStateful), rig.NewHome(t)
	hello, err := json.Marshal(rig.Object{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": rig.Hello()})
	rig.Check(t, err)
	// As Notepad saves it: a byte order mark, CRLF, and no line end after the last line.
	home.WriteFile("in", "\ufeff"+string(hello)+"\r\n"+
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\r\n\r\n"+
		`{"jsonrpc":"2.0","id":"last","method":"tools/call","params":{"name":"write","arguments":{"key":"from a file"}}}`)
	out := home.WriteFile("out", "kept\n")
	if outcome := rig.Run(t, home.Program("sh", "-c", `exec "$0" "$@" <in >>out`, rig.Binary(t), server.URL())); outcome.Code != 0 {
		t.Errorf("exit code %d, want 0", outcome.Code)
	}
	written, err := os.ReadFile(out)
	rig.Check(t, err)
	lines := strings.Split(strings.TrimSpace(string(written)), "\n")
	if len(lines) != 3 || lines[0] != "kept" {
		t.Fatalf("the file holds %q, want its first line and two answers", lines)
	}
	rig.Mentions(t, string(written), `"last"`, "from a file")
	server.expectRuns("from a file", 1)
}

func TestEmptyStdinEndsQuietly(t *testing.T) {
	t.Parallel()
	if outcome := rig.NewHome(t).Run(serveSDK(t, sdkStateful).URL()); outcome.Code != 0 || outcome.Stdout != "" {
		t.Errorf("got %+v, want exit code 0 and no output", outcome)
	}
}

func TestRelaysWithoutAWritableHome(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*testing.T, *rig.Home){
		"read-only": func(t *testing.T, home *rig.Home) {
			if os.Geteuid() == 0 {
				t.Skip("root writes anywhere; the next case covers it")
			}
			rig.Check(t, os.Chmod(home.Dir, 0o500))
		},
		"a file in its place": func(_ *testing.T, home *rig.Home) { home.Env = append(home.Env, "HOME="+home.WriteFile("file", "")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, home := serveSDK(t, sdkStateful), rig.NewHome(t)
			spoil(t, home)
			host := home.Connect(server.URL())
			host.MustCall("tools/list", nil)
			host.MustCall("tools/call", rig.Tool("write", rig.Object{"key": "unrecorded"}))
			server.restart()
			expectRelay(t, host)
			host.Close()
			server.expectRuns("unrecorded", 1)
		})
	}
}
