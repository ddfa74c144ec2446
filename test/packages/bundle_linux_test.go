//go:build interop

package packages

import (
	"debug/macho"
	"debug/pe"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A bundle has been unpacked by a host that loses the execute bit.
type bundle struct {
	*testing.T
	home          *rig.Home
	folder, tools string
}

func unpackBundle(t *testing.T) bundle {
	b := bundle{T: t, home: rig.NewHome(t), tools: rig.NPM(t, "testdata/mcpb")}
	b.folder = filepath.Join(b.home.Dir, "Claude Extensions", "mcp-tether")
	b.mcpb("unpack", built(t, "*.mcpb")[0], b.folder)
	mustRun(t, exec.Command("find", b.folder, "-type", "f", "-exec", "chmod", "644", "{}", "+"))
	return b
}

func (b bundle) mcpb(args ...string) {
	mustRun(b.T, b.home.Program(filepath.Join(b.tools, "node_modules/.bin/mcpb"), args...))
}

// command is what a host on a platform starts, given the user's settings.
func (b bundle) command(platform string, settings rig.Object) *exec.Cmd {
	encoded, err := json.Marshal(settings)
	rig.Check(b, err)
	var config struct {
		Command string
		Args    []string
		Env     map[string]string
	}
	rig.Check(b, json.Unmarshal([]byte(mustRun(b.T, b.home.Program("node", filepath.Join(b.tools, "resolve.js"), b.folder, platform, string(encoded)))), &config))
	cmd := b.home.Program(config.Command, config.Args...)
	for name, value := range config.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func TestBundle(t *testing.T) {
	b, url := unpackBundle(t), serveWhoAmI(t)+"?a=1&b=2"
	b.mcpb("validate", filepath.Join(b.folder, "manifest.json"))

	host := expectRelay(t, b.command("linux", rig.Object{"url": url}), "")
	expectPrograms(t, host, "mcp-tether")
	host.Close()
	expectRelay(t, b.command("linux", rig.Object{"url": url, "key": "k3y"}), "Bearer k3y").Close()

	// What cannot run here must at least be in the place where it is looked for.
	windows := b.command("win32", rig.Object{"url": url, "key": "k3y"})
	exe, err := pe.Open(windows.Path)
	rig.Check(t, err)
	defer exe.Close()
	windows.Path = rig.Binary(t)
	expectRelay(t, windows, "Bearer k3y").Close()
	for platform, want := range map[string]macho.Cpu{"darwin-arm64": macho.CpuArm64, "darwin-x64": macho.CpuAmd64} {
		file, err := os.Open(filepath.Join(b.folder, "server", platform, "mcp-tether"))
		rig.Check(t, err)
		if binary, err := macho.NewFile(file); err != nil || binary.Cpu != want {
			t.Errorf("the binary for %s is not for %v: %v", platform, want, err)
		}
		rig.Check(t, file.Close())
	}
}
