//go:build interop

package packages

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// homeWithRegistry returns a home in which npm knows one registry, on loopback, with the built packages.
func homeWithRegistry(t *testing.T) (home *rig.Home, version string) {
	routes := http.NewServeMux()
	origin := new(rig.Site).Serve(t, routes).Origin()
	for _, tarball := range built(t, "npm/*.tgz") {
		var manifest rig.Object
		rig.Check(t, json.Unmarshal([]byte(mustRun(t, exec.Command("tar", "-xOf", tarball, "package/package.json"))), &manifest))
		name, file := manifest["name"].(string), "/"+filepath.Base(tarball)
		version, manifest["dist"] = manifest["version"].(string), rig.Object{"tarball": origin + file}
		packument := rig.Object{"name": name, "dist-tags": rig.Object{"latest": version}, "versions": rig.Object{version: manifest}}
		routes.HandleFunc("/"+name, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(packument) })
		routes.HandleFunc(file, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, tarball) })
	}
	home = rig.NewHome(t)
	home.WriteFile(".npmrc", "registry="+origin+"\naudit=false\nfund=false\nupdate-notifier=false\n")
	return home, version
}

// installGlobally returns the path of the command.
func installGlobally(t *testing.T, home *rig.Home, options ...string) string {
	prefix := filepath.Join(home.Dir, "a prefix")
	mustRun(t, home.Program("npm", append([]string{"install", "--global", "--prefix", prefix, "mcp-tether"}, options...)...))
	return filepath.Join(prefix, "bin", "mcp-tether")
}

func TestNpxTakesThePlaceOfMcpRemote(t *testing.T) {
	home, _ := homeWithRegistry(t)
	home.Env = append(home.Env, "TOKEN=k3y")
	host := expectRelay(t, home.Program("npx", "-y", "mcp-tether", serveWhoAmI(t), "--header", "Authorization: Bearer ${TOKEN}"), "Bearer k3y")
	if running := strings.Join(programs(strconv.Itoa(host.Cmd.Process.Pid)), " "); strings.Count(running, "node") != 1 {
		t.Errorf("the processes are %q, want no Node but npx itself", running)
	}
	host.Close()
}

func TestInstallThroughNpxOutlivesTheCache(t *testing.T) {
	for _, scripts := range []string{"--ignore-scripts=false", "--ignore-scripts"} {
		home, _ := homeWithRegistry(t)
		mustRun(t, home.Program("npx", "-y", scripts, "mcp-tether", "install", "whoami", serveWhoAmI(t), "--client", "cursor", "--yes"))
		rig.Check(t, os.RemoveAll(filepath.Join(home.Dir, ".npm")))

		var config struct {
			MCPServers map[string]struct {
				Command string
				Args    []string
			}
		}
		content, err := os.ReadFile(filepath.Join(home.Dir, ".cursor/mcp.json"))
		rig.Check(t, err)
		rig.Check(t, json.Unmarshal(content, &config))
		entry := config.MCPServers["whoami"]
		expectRelay(t, home.Program(entry.Command, entry.Args...), "").Close()
	}
}

func TestNpmInstallLeavesNoNodeInBetween(t *testing.T) {
	home, version := homeWithRegistry(t)
	command := installGlobally(t, home)
	home.Env = append(home.Env, "PATH=")
	rig.Mentions(t, mustRun(t, home.Program(command, "--version")), version)
	host := expectRelay(t, home.Program(command, serveWhoAmI(t)), "")
	expectPrograms(t, host, "mcp-tether")
	host.Close()
}

func TestNpmLauncherPassesSignalsAndExitCodes(t *testing.T) {
	home, _ := homeWithRegistry(t)
	command := installGlobally(t, home, "--ignore-scripts")
	expectExitCodeOfWrongUse(t, home, command)
	for signal, want := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGINT: 0, syscall.SIGHUP: 0, syscall.SIGKILL: -1} {
		// A server for each, since a signal right behind an answer guards that call against a repeat.
		host := expectRelay(t, home.Program(command, serveWhoAmI(t)), "")
		expectPrograms(t, host, "mcp-tether")
		rig.Check(t, host.Cmd.Process.Signal(signal))
		rig.Receive(t, "the bridge to close stdout", host.Drained)
		if code := host.Wait(); code != want {
			t.Errorf("%v: exit status %d, want %d", signal, code, want)
		}
	}
}

// Node is told that it runs on Windows, and finds the Linux binary under that platform's name.
func TestNpmLauncherWaitsForTheBinaryOnWindows(t *testing.T) {
	home, _ := homeWithRegistry(t)
	command := installGlobally(t, home, "--ignore-scripts")
	binaries, _ := filepath.Glob(filepath.Join(command, "../../lib/node_modules/mcp-tether/node_modules/mcp-tether-linux-*/bin/mcp-tether"))
	if len(binaries) != 1 {
		t.Fatalf("the installed binaries are %q, want one", binaries)
	}
	exe := strings.Replace(binaries[0], "mcp-tether-linux-", "mcp-tether-win32-", 1) + ".exe"
	rig.Check(t, os.MkdirAll(filepath.Dir(exe), 0o700))
	rig.Check(t, os.Rename(binaries[0], exe))
	home.Env = append(home.Env, "NODE_OPTIONS=--require "+home.WriteFile("windows.js", `Object.defineProperty(process, "platform", {value: "win32"})`))
	expectExitCodeOfWrongUse(t, home, command)

	cmd := home.Program(command, serveWhoAmI(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	host := expectRelay(t, cmd, "")
	expectPrograms(t, host, "node mcp-tether.exe")
	rig.Check(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)) // as a console does
	if code := host.Wait(); code != 0 {
		t.Errorf("exit status %d after Ctrl+C, want the binary's 0", code)
	}
}

func expectExitCodeOfWrongUse(t *testing.T, home *rig.Home, command string) {
	t.Helper()
	const wrong = "ftp://example.invalid"
	if got, want := rig.Run(t, home.Program(command, wrong)).Code, home.Run(wrong).Code; got != want || got == 0 {
		t.Errorf("exit status %d, want the binary's %d", got, want)
	}
}

func TestNpmLauncherNamesAMissingPlatformPackage(t *testing.T) {
	home, _ := homeWithRegistry(t)
	home.WriteFile("package.json", "{}")
	mustRun(t, home.Program("npm", "install", "--omit=optional", "mcp-tether"))
	outcome := rig.Run(t, home.Program(filepath.Join(home.Dir, "node_modules/.bin/mcp-tether"), "--version"))
	if rig.Mentions(t, outcome.Stderr, "mcp-tether-linux-", "optional dependencies"); outcome.Code != 1 {
		t.Errorf("exit status %d, want 1", outcome.Code)
	}
}
