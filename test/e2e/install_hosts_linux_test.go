//go:build interop

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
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
	again := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), marker+"=1"), &output, &output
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

func TestInstallIsAcceptedByRealHosts(t *testing.T) {
	modules := filepath.Join(rig.NPM(t, "testdata/hosts"), "node_modules")
	if !withLoopbackOnly(t) {
		return
	}
	url, project := serveMCP(t, keyedGreeter("k3y")), t.TempDir()
	for _, host := range []struct {
		client, script, file, content string
		shows                         []string
	}{
		{
			"claude-code", "@anthropic-ai/claude-code/cli-wrapper.cjs", ".claude.json",
			`{"projects": {"` + project + `": {"hasTrustDialogAccepted": true}}}`,
			[]string{" Connected"},
		},
		{
			"gemini", ".bin/gemini", ".gemini/settings.json",
			`{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}, // quiet` + "\n" +
				`"security": {"folderTrust": {"enabled": false}}}`,
			[]string{" Connected"},
		},
		// Codex only reads the entry.
		{"codex", ".bin/codex", ".codex/config.toml", "check_for_update_on_startup = false\n[analytics]\nenabled = false\n", []string{url, "enabled"}},
	} {
		t.Run(host.client, func(t *testing.T) {
			home := rig.NewHome(t)
			home.Env = append(home.Env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "NO_COLOR=1")
			home.WriteFile(host.file, host.content)
			list := func() string {
				cmd := home.Program("node", filepath.Join(modules, host.script), "mcp", "list")
				cmd.Dir = project
				outcome := rig.Run(t, cmd)
				if t.Log(outcome.Stdout, outcome.Stderr); outcome.Code != 0 {
					t.Errorf("exit status %d", outcome.Code)
				}
				return outcome.Stdout + outcome.Stderr
			}
			expectExit(t, home, 0, "install", "greeter", url, "--client", host.client, "--env", "SETTING=k3y", "--", "--header", "X-Key: ${SETTING}")
			rig.Mentions(t, list(), append(host.shows, "greeter")...)
			expectExit(t, home, 0, "uninstall", "greeter")
			if strings.Contains(list(), "greeter") {
				t.Error("the host still lists the server")
			}
		})
	}
}
