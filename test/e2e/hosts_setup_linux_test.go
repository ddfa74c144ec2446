//go:build interop

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/pelletier/go-toml/v2"

	"github.com/mcp-tether/mcp-tether/internal/testing/modeltest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const (
	entryName = "tickets"
	prompt    = "go"
	fakeKey   = "not-a-key"
)

// A realHost is a coding agent from testdata/hosts. ARCH in its program stands for the processor.
type realHost struct {
	name, program string
	configure     func(*conversation) // writes its settings, with telemetry and updates off
	headless      string              // the argument that makes it answer one prompt and end
}

var realHosts = []realHost{
	{"claude", "@anthropic-ai/claude-code-linux-ARCH/claude", configureClaude, "--print"},
	{"codex", ".bin/codex", configureCodex, "exec"},
	{"gemini", ".bin/gemini", configureGemini, "--prompt"},
	{"opencode", "opencode-linux-ARCH/bin/opencode", configureOpencode, "run"},
}

// A conversation is a real host between a scripted model and the bridge, in a home of its own.
type conversation struct {
	*testing.T
	host    realHost
	program string
	home    *rig.Home
	model   *modeltest.Model
	server  *sdkServer

	bridge  []string      // the entry's command line
	timeout time.Duration // the host's limit on a tool call
}

// eachRealHost runs a test for each host, where none can reach anything but loopback.
func eachRealHost(t *testing.T, test func(*conversation)) {
	modules := filepath.Join(rig.NPM(t, "testdata/hosts"), "node_modules")
	if !withLoopbackOnly(t) {
		return
	}
	for _, host := range realHosts {
		t.Run(host.name, func(t *testing.T) {
			program := strings.Replace(host.program, "ARCH", strings.Replace(runtime.GOARCH, "amd64", "x64", 1), 1)
			c := &conversation{
				T: t, host: host, program: filepath.Join(modules, program), timeout: 2 * rig.Patience,
				home: rig.NewHome(t), model: modeltest.Serve(t, entryName), server: serveSDK(t, sdkStateful),
			}
			c.bridge = []string{rig.Binary(t), c.server.URL()}
			c.setenv("DO_NOT_TRACK=1", "LANG=C.UTF-8", "TMPDIR="+t.TempDir())
			c.Cleanup(c.endChildren)
			c.server.pageSize = mcp.DefaultPageSize // Gemini CLI reads only the first page
			c.server.restart()
			test(c)
		})
	}
}

// startHeadless starts the host with no person to ask.
func (c *conversation) startHeadless() {
	c.host.configure(c)
	rig.Start(c, c.home.Program(c.program, c.host.headless, prompt))
}

// startOnATerminal starts the host in tmux, and returns a function that presses keys.
func (c *conversation) startOnATerminal() (press func(keys ...string)) {
	c.host.configure(c)
	tmux := func(args ...string) string {
		return rig.Run(c, c.home.Program("tmux", append([]string{"-f", os.DevNull, "-S", "tmux.socket"}, args...)...)).Stdout
	}
	tmux("new-session", "-d", "-x120", "-y40", c.program)
	c.Cleanup(func() {
		if c.Failed() {
			c.Log("the screen:\n", tmux("capture-pane", "-p"))
		}
		tmux("kill-server")
	})
	return func(keys ...string) { tmux(append([]string{"send-keys"}, keys...)...) }
}

// endChildren kills what the host has started, which would go on writing into the home while that
// is removed. Hosts give their children process groups of their own, but leave them in the home.
func (c *conversation) endChildren() {
	rig.Eventually(c, "the host's children to end", func() bool {
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		links = slices.DeleteFunc(links, func(link string) bool {
			folder, _ := os.Readlink(link)
			return folder != c.home.Dir
		})
		for _, link := range links {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended meanwhile
		}
		return len(links) == 0
	})
}

func (c *conversation) setenv(variables ...string) { c.home.Env = append(c.home.Env, variables...) }

func (c *conversation) writeSettings(file string, encode func(any) ([]byte, error), settings rig.Object) {
	encoded, err := encode(settings)
	rig.Check(c, err)
	c.home.WriteFile(file, string(encoded))
}

func configureClaude(c *conversation) {
	c.writeSettings(".claude.json", json.Marshal, rig.Object{
		"hasCompletedOnboarding": true,
		"customApiKeyResponses":  rig.Object{"approved": []string{fakeKey}},
		"projects":               rig.Object{c.home.Dir: rig.Object{"hasTrustDialogAccepted": true}},
		"mcpServers":             rig.Object{entryName: rig.Object{"command": c.bridge[0], "args": c.bridge[1:]}},
	})
	c.writeSettings(".claude/settings.json", json.Marshal, rig.Object{
		"permissions": rig.Object{"defaultMode": "default", "allow": []string{"mcp__" + entryName}},
	})
	c.setenv("ANTHROPIC_BASE_URL="+c.model.Origin, "ANTHROPIC_API_KEY="+fakeKey, "ENABLE_TOOL_SEARCH=false",
		"MCP_TOOL_TIMEOUT="+strconv.FormatInt(c.timeout.Milliseconds(), 10),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_TELEMETRY=1")
}

func configureCodex(c *conversation) {
	c.home.WriteFile(".git/HEAD", "") // without a person, it works only in a repository
	off := rig.Object{"enabled": false}
	c.writeSettings(".codex/config.toml", toml.Marshal, rig.Object{
		"check_for_update_on_startup": false, "analytics": off, "feedback": off,
		"features": rig.Object{"apps": false, "plugins": false},
		"projects": rig.Object{c.home.Dir: rig.Object{"trust_level": "trusted"}},
		"model":    "scripted", "model_provider": "scripted",
		"model_providers": rig.Object{"scripted": rig.Object{"name": "scripted", "wire_api": "responses", "base_url": c.model.Origin}},
		"mcp_servers": rig.Object{entryName: rig.Object{
			"command": c.bridge[0], "args": c.bridge[1:], "tool_timeout_sec": c.timeout.Seconds(),
			"required": true, "default_tools_approval_mode": "approve",
		}},
	})
}

func configureGemini(c *conversation) {
	c.writeSettings(".gemini/settings.json", json.Marshal, rig.Object{
		"general":   rig.Object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy":   rig.Object{"usageStatisticsEnabled": false},
		"telemetry": rig.Object{"enabled": false},
		"security":  rig.Object{"folderTrust": rig.Object{"enabled": false}, "auth": rig.Object{"selectedType": "gemini-api-key"}},
		"model":     rig.Object{"name": "gemini-2.5-flash"},
		"mcpServers": rig.Object{entryName: rig.Object{
			"command": c.bridge[0], "args": c.bridge[1:], "timeout": c.timeout.Milliseconds(), "trust": true,
		}},
	})
	c.setenv("GOOGLE_GEMINI_BASE_URL="+c.model.Origin, "GEMINI_API_KEY="+fakeKey, "GEMINI_CLI_NO_RELAUNCH=true")
}

func configureOpencode(c *conversation) {
	c.writeSettings(".config/opencode/opencode.json", json.Marshal, rig.Object{
		"autoupdate": false, "share": "disabled",
		"model": "scripted/model", "small_model": "scripted/model", "enabled_providers": []string{"scripted"},
		"provider": rig.Object{"scripted": rig.Object{
			"npm": "@ai-sdk/openai-compatible", "models": rig.Object{"model": rig.Object{}},
			"options": rig.Object{"baseURL": c.model.Origin, "apiKey": fakeKey},
		}},
		"mcp": rig.Object{entryName: rig.Object{"type": "local", "command": c.bridge, "timeout": c.timeout.Milliseconds()}},
	})
	c.setenv("OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_MODELS_FETCH=1")
}
