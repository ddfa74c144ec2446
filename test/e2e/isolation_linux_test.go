//go:build interop

package e2e

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// withLoopbackOnly runs the test again in a network namespace of its own, from which a real host
// cannot call home. It returns true in there.
func withLoopbackOnly(t *testing.T) bool {
	const marker = "MCP_TETHER_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		rig.Check(t, err)
		loopback, err := unix.NewIfreq("lo")
		rig.Check(t, err)
		loopback.SetUint16(unix.IFF_UP)
		rig.Check(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
		rig.Check(t, unix.Close(socket))
		return true
	}
	var output strings.Builder
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	again := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$/"+subtests)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), marker+"=1", "MCP_TETHER_TEST_BINARY="+rig.Binary(t)), &output, &output
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := again.Start(); err != nil {
		t.Skip("this system allows no network namespace:", err)
	}
	err := again.Wait()
	t.Log(output.String())
	rig.Check(t, err)
	return false
}
