//go:build interop

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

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
			expectExit(t, home, 0, "install", "greeter", url, "--client", host.client, "--env", "TOKEN=k3y", "--header", "X-Key: ${TOKEN}", "--header", "X-Other-Key: k3y")
			rig.Mentions(t, list(), append(host.shows, "greeter")...)
			expectExit(t, home, 0, "uninstall", "greeter")
			if strings.Contains(list(), "greeter") {
				t.Error("the host still lists the server")
			}
		})
	}
}
