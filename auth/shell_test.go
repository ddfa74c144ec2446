package auth

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const childAddress = "MCP_TETHER_TEST_CHILD"

func TestCommandNeedsNoVariableToFindTheShell(t *testing.T) {
	t.Setenv("ComSpec", "")
	t.Setenv("SHELL", "")
	t.Setenv("PATH", "")
	if got := authorized(t, NewCommand("echo Key: one&& echo Other: two", "", time.Minute)); got.Get("Key") != "one" || got.Get("Other") != "two" {
		t.Errorf("got %v", got)
	}
}

// The shell's child is this test again. It holds a connection, which closes when it is killed.
func TestStoppingACommandEndsItsChildren(t *testing.T) {
	if address := os.Getenv(childAddress); address != "" {
		parent, err := net.Dial("tcp", address)
		rig.Check(t, err)
		_, _ = io.Copy(io.Discard, parent)
		return
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Check(t, err)
	defer listener.Close()
	t.Setenv(childAddress, listener.Addr().String())
	self, err := os.Executable()
	rig.Check(t, err)
	command := NewCommand(fmt.Sprintf(`"%s" -test.run %s && echo Key: late`, self, t.Name()), "", time.Hour)
	ended := make(chan error, 1)
	go func() {
		ended <- command.Authorize(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	}()

	rig.Check(t, listener.SetDeadline(time.Now().Add(rig.Patience)))
	child, err := listener.Accept()
	rig.Check(t, err)
	defer child.Close()
	rig.Check(t, command.Close())
	if rig.Receive(t, "the command to end", ended) == nil {
		t.Error("a stopped command gave headers")
	}
	rig.Check(t, child.SetDeadline(time.Now().Add(rig.Patience)))
	if _, err := child.Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the child still runs")
	}
}
