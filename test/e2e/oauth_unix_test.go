//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestOAuthSuspendedCopyBlocksNoLogin(t *testing.T) {
	t.Parallel()
	issuer := oauthtest.New()
	url, home := serveMCP(t, guardCalls(issuer, greeter())), rig.NewHome(t)
	port := strings.TrimPrefix(rig.FreeAddress(t), "127.0.0.1:")
	host := home.Connect(url, port)
	call := sendGreeting(host)
	awaitSignInAddress(t, host.Process)
	rig.Check(t, host.Cmd.Process.Signal(syscall.SIGSTOP))
	loginAtTerminal(t, home, url, port)
	rig.Check(t, host.Cmd.Process.Signal(syscall.SIGCONT))
	expectGreeting(t, call)
	expectOneSignIn(t, issuer, 0)
}
