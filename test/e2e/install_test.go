package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const cursorFile = ".cursor/mcp.json"

type hostEntry struct {
	Command string
	Args    []string
	Env     map[string]string
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Check(t, err)
	return string(content)
}

func entryIn(t *testing.T, config, name string) hostEntry {
	t.Helper()
	var file struct{ MCPServers map[string]hostEntry }
	rig.Check(t, json.Unmarshal([]byte(config), &file))
	return file.MCPServers[name]
}

// startGreeterEntry runs the entry "greeter" of Cursor's file as a host does.
func startGreeterEntry(t *testing.T, home *rig.Home) *rig.Host {
	t.Helper()
	entry := entryIn(t, contentOf(t, filepath.Join(home.Dir, cursorFile)), "greeter")
	cmd := home.Program(entry.Command, entry.Args...)
	cmd.Dir = t.TempDir()
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	host := rig.StartHost(t, cmd)
	host.Initialize()
	return host
}

// expectExit runs mcp-tether and returns all that it wrote.
func expectExit(t *testing.T, home *rig.Home, code int, args ...string) string {
	t.Helper()
	outcome := home.Run(args...)
	if outcome.Code != code {
		t.Fatalf("%v: exit status %d, want %d\n%s%s", args, outcome.Code, code, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout + outcome.Stderr
}

func expectContent(t *testing.T, path, want string) {
	t.Helper()
	if got := contentOf(t, path); got != want {
		t.Errorf("%s holds\n%s\nwant\n%s", path, got, want)
	}
}

func keyedGreeter(key string) http.Handler {
	open := greeter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != key {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	})
}

func TestInstallSignsInSoThatTheHostNeedNot(t *testing.T) {
	issuer, home := oauthtest.New(), rig.NewHome(t)
	const original = "{\r\n\t\"mcpServers\": { }\r\n}"
	path := home.WriteFile(cursorFile, original)
	installing := rig.Start(t, home.Command("install", "greeter", serveMCP(t, issuer.Guard(greeter())), "--client", "cursor"))
	approveSignIn(t, installing)
	if code := installing.Wait(); code != 0 {
		t.Fatalf("install exited with %d", code)
	}
	expectGreeting(t, sendGreeting(startGreeterEntry(t, home)))
	expectOneSignIn(t, issuer, 0)

	rig.Mentions(t, expectExit(t, home, 0, "uninstall", "greeter"), "Restart Cursor", "backup")
	expectContent(t, path, original)
}

func TestInstallFillsTheRememberedLists(t *testing.T) {
	site, home := new(rig.Site).Serve(t, greeter()), rig.NewHome(t)
	expectExit(t, home, 0, "install", "greeter", site.URL(), "--client", "cursor")
	site.Crash()
	rig.Mentions(t, string(startGreeterEntry(t, home).MustCall("tools/list", nil).Result), `"greet"`)
}

func TestInstallCarriesTheShellsSettings(t *testing.T) {
	home := rig.NewHome(t)
	certificate := home.Certificate("server", "127.0.0.1")
	site := (&rig.Site{TLS: certificate.Config()}).Serve(t, keyedGreeter("k3y"))
	home.WriteFile("headers.txt", "X-Key: ${KEY}\n")
	bare := home.Env
	home.Env = append(home.Env, "NODE_EXTRA_CA_CERTS="+certificate.File, "KEY=k3y")
	expectExit(t, home, 0, "install", "greeter", site.URL(), "--client", "cursor", "--env", "KEY", "--", "--header-file", "headers.txt")
	home.Env = bare
	expectGreeting(t, sendGreeting(startGreeterEntry(t, home)))
}

func TestInstallWritesNothingUnlessAllIsWell(t *testing.T) {
	away := "http://" + rig.FreeAddress(t) + "/mcp"
	const original = `{"mcpServers": {"taken": {"command": "other"}}}`
	for name, c := range map[string]struct {
		args  string
		code  int
		words []string
	}{
		"no client and no terminal":  {"a URL --offline", 2, []string{"cursor", "--client"}},
		"an unknown client":          {"a URL --client emacs", 2, []string{"emacs", "claude-desktop"}},
		"the URL first":              {"URL a --client cursor", 2, []string{"name comes first"}},
		"a bad bridge flag":          {"a URL --client cursor --offline -- --retry-for soon", 2, []string{"--retry-for"}},
		"a bad header":               {"a URL --client cursor --offline -- --header ${UNSET}", 2, []string{"--header"}},
		"a missing file":             {"a URL --client cursor --offline -- --ca-file none.pem", 2, []string{"none.pem"}},
		"a server that is away":      {"a URL --client cursor -- --retry-for 0.1", 1, []string{"cannot connect", "--offline"}},
		"a host's own placeholder":   {"a URL --client cursor -- --header A:${input:key}", 1, []string{"${input:key}", "--offline"}},
		"another entry of the name":  {"taken URL --client cursor --offline", 1, []string{"--yes", "other"}},
		"a secret for a project":     {"a URL --client cursor --project --offline -- --header X-Key:k3y", 1, []string{"secret", "X-Key"}},
		"a placeholder nobody fills": {"a URL?k=${K} --client claude-desktop --offline", 1, []string{"Claude Desktop", "${K}"}},
		"a dry run":                  {"a URL --client cursor --dry-run", 0, []string{"\n+", away}},
		"a snippet":                  {"a URL --client codex --print", 0, []string{"[mcp_servers.a]", away}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := rig.NewHome(t)
			path := home.WriteFile(cursorFile, original)
			rig.Mentions(t, expectExit(t, home, c.code, strings.Fields("install "+strings.Replace(c.args, "URL", away, 1))...), c.words...)
			expectContent(t, path, original)
		})
	}
}

func TestInstallGoesOnPastABrokenFile(t *testing.T) {
	home := rig.NewHome(t)
	broken := home.WriteFile(".codex/config.toml", "a = 1\nb = ?\n")
	path := home.WriteFile(cursorFile, `{"mcpServers": {"a": {"command": "other"}}}`)
	output := expectExit(t, home, 1, "install", "a", "https://a.example", "--client", "codex,cursor", "--offline", "--yes", "--command", "bin/bridge")
	rig.Mentions(t, output, "config.toml: line 2, column 5", "Restart Cursor")
	expectContent(t, broken, "a = 1\nb = ?\n")
	if entry := entryIn(t, contentOf(t, path), "a"); !filepath.IsAbs(entry.Command) || filepath.Base(entry.Command) != "bridge" || fmt.Sprint(entry.Args) != "[https://a.example]" {
		t.Errorf("the entry is %v", entry)
	}
}

func TestInstallSaysThatAnEntryIsSwitchedOff(t *testing.T) {
	home := rig.NewHome(t)
	home.WriteFile(cursorFile, `{"mcpServers": {"a": {"command": "mcp-tether", "args": ["https://a.example"], "disabled": true}}}`)
	output := expectExit(t, home, 0, "install", "a", "https://a.example", "--client", "cursor", "--offline", "--command", "mcp-tether")
	rig.Mentions(t, output, "switched off")
}

func TestInstallConnectsFromAnotherFolderAsAHostDoes(t *testing.T) {
	home, url := rig.NewHome(t), serveMCP(t, keyedGreeter("k3y"))
	folder := filepath.Dir(home.WriteFile("work/key", "X-Key: k3y"))
	show := "cat key"
	if runtime.GOOS == "windows" {
		show = "type key"
	}
	for flag, want := range map[string]int{"--project": 0, "--yes": 1} {
		cmd := home.Command("install", "a", url, "--client", "cursor", flag, "--", "--no-oauth", "--header-command", show)
		cmd.Dir = folder
		if code := rig.Start(t, cmd).Wait(); code != want {
			t.Errorf("%s: exit status %d, want %d", flag, code, want)
		}
	}
}

func TestInstallIntoAProject(t *testing.T) {
	home := rig.NewHome(t)
	home.Env = append(home.Env, "HTTPS_PROXY=http://me:pw@127.0.0.1:1", "TOKEN=s3cret")
	output := expectExit(t, home, 0, "install", "a", "https://a.example", "--client", "claude-code,copilot", "--project", "--offline", "--", "--header", "X-Key: ${TOKEN}")
	rig.Mentions(t, output, "Copilot CLI reads the same file")
	path := filepath.Join(home.Dir, ".mcp.json")
	if got := fmt.Sprint(entryIn(t, contentOf(t, path), "a")); got != "{mcp-tether [https://a.example --header X-Key: ${TOKEN}] map[]}" {
		t.Errorf("the entry is %s", got)
	}
	rig.Mentions(t, expectExit(t, home, 0, "uninstall", "a"), "--project")
	expectExit(t, home, 0, "uninstall", "a", "--project")
	if _, err := os.Stat(path); err == nil {
		t.Error("the file that install made is still there")
	}
}

func TestUninstallLeavesAnotherProgramsEntry(t *testing.T) {
	home := rig.NewHome(t)
	const original = `{"mcpServers": {"a": {"command": "other"}}}`
	path := home.WriteFile(cursorFile, original)
	rig.Mentions(t, expectExit(t, home, 0, "uninstall", "a", "--yes"), "does not run mcp-tether")
	rig.Mentions(t, expectExit(t, home, 1, "uninstall", "a", "--client", "cursor"), "--yes")
	expectContent(t, path, original)
	expectExit(t, home, 0, "uninstall", "a", "--client", "cursor", "--yes")
	expectContent(t, path, `{"mcpServers": {}}`)
}

func TestInstallOpensNoBrowserForAServerThatWorksWithoutOne(t *testing.T) {
	issuer, routes := oauthtest.New(), http.NewServeMux()
	routes.Handle("/", issuer.Guard(nil))
	routes.Handle("/mcp", keyedGreeter("k3y"))
	output := expectExit(t, rig.NewHome(t), 0, "install", "a", serveMCP(t, routes), "--client", "cursor", "--", "--header", "X-Key: k3y", "--auth-timeout", "1")
	if strings.Contains(output, "To sign in") {
		t.Error(output)
	}
}

func TestMigrate(t *testing.T) {
	home, url := rig.NewHome(t), serveMCP(t, keyedGreeter("k3y!"))
	original := fmt.Sprintf(`{"mcpServers": {
  "away": {"command": "npx", "args": ["mcp-remote", "http://%s/mcp", "--retry-for", "0.1"]},
  "off": {"command": "npx", "args": ["mcp-remote", "%[2]s/off"], "disabled": true},
  "odd": {"command": "npx", "args": ["mcp-remote", "%[2]s", "--transport", "http"]},
  "greeter": {"command": "npx", "args": ["-y", "mcp-remote@latest", "%[2]s", "--header", "X-Key:${KEY}"], "env": {"KEY": "k3y!"}}
}}`, rig.FreeAddress(t), url)
	path := home.WriteFile(cursorFile, original)
	project := home.WriteFile(".mcp.json", `{"mcpServers": {"cloned": {"command": "mcp-remote", "args": ["`+url+`", "--header-command", "echo ran > ran"]}}}`)

	if diff := expectExit(t, home, 0, "migrate", "--dry-run"); strings.Contains(diff, "k3y!") || !strings.Contains(diff, "\n-  \"greeter\"") {
		t.Errorf("the diff is\n%s", diff)
	}
	rig.Mentions(t, expectExit(t, home, 1, "migrate"), "--yes")
	expectContent(t, path, original)

	output := expectExit(t, home, 0, "migrate", "--yes")
	rig.Mentions(t, output, "away is migrated, but", "Left odd", "--transport", `"greeter", revision`, "Restart Cursor, Claude Code")
	if _, err := os.Stat(filepath.Join(home.Dir, "ran")); err == nil || strings.Contains(output, "Connecting to off") {
		t.Errorf("a project's command ran, or a disabled server was contacted:\n%s", output)
	}
	if odd, cloned := entryIn(t, contentOf(t, path), "odd"), entryIn(t, contentOf(t, project), "cloned"); odd.Command != "npx" || cloned.Command != "mcp-tether" {
		t.Errorf("got %v and %v", odd, cloned)
	}
	expectGreeting(t, sendGreeting(startGreeterEntry(t, home)))
	rig.Mentions(t, expectExit(t, home, 0, "migrate", "--yes"), "0 migrated, 1 left")
}
