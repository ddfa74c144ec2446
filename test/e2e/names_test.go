package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const geminiFile = ".gemini/settings.json"

// byHand writes a host's file with one entry of the name "greeter".
func byHand(home *rig.Home, file string, env map[string]string, args ...string) string {
	content, _ := json.Marshal(rig.Object{"mcpServers": rig.Object{"greeter": rig.Object{"command": "mcp-tether", "args": args, "env": env}}})
	return home.WriteFile(file, string(content))
}

func filesWith(t *testing.T, home *rig.Home, secret string) (found []string) {
	t.Helper()
	rig.Check(t, filepath.WalkDir(home.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasSuffix(path, ".lock") && strings.Contains(contentOf(t, path), secret) {
			found = append(found, path)
		}
		return err
	}))
	return found
}

func TestCommandsTakeAnEntryThatWasWrittenByHand(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, keyedGreeter("k3y"))
	byHand(home, cursorFile, map[string]string{"KEY": "k3y"}, "${env:ADDRESS}", "--header", "X-Key: ${KEY}", "--no-oauth")
	rig.Mentions(t, expectExit(t, home, 2, "doctor", "greeter"), "${env:ADDRESS}")
	home.Env = append(home.Env, "ADDRESS="+url)
	for command, want := range map[string]string{
		"call greeter greet": "hello", "tools greeter": "Not replayed", "login greeter": "Connected", "doctor greeter": "X-Key",
		"doctor": "1 tool", "list": "header", "logout greeter": "Not signed in", "completion bash -- doctor gr": "greeter",
	} {
		rig.Mentions(t, expectExit(t, home, 0, strings.Fields(command)...), want)
	}
	rig.Mentions(t, expectExit(t, home, 0, "status"), "greeter: http://")
	rig.Mentions(t, expectExit(t, home, 0, "logs", "-n", "50", "--", "greeter"), "greet: answered")
	rig.Mentions(t, expectExit(t, home, 2, "status", "greteer", "--json"), "did you mean greeter", `"ok": false`)
	rig.Mentions(t, expectExit(t, home, 1, "tools", "greeter", "--header", "X-Key: wrong"), "401")

	rig.Mentions(t, expectExit(t, home, 0, "status", "greeter", "--forget"), "Forgotten")
	rig.Mentions(t, expectExit(t, home, 0, "status"), "Nothing is on record")
}

func TestEntriesOfOneNameThatDifferNeedAHost(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, greeter())
	byHand(home, cursorFile, nil, url)
	byHand(home, ".kiro/settings/mcp.json", nil, url)
	rig.Mentions(t, expectExit(t, home, 0, "list"), "cursor, kiro")
	byHand(home, geminiFile, nil, "http://"+rig.FreeAddress(t))
	rig.Mentions(t, expectExit(t, home, 2, "tools", "greeter"), "cursor and kiro; gemini", "--client")
	expectExit(t, home, 0, "tools", "greeter", "--client", "kiro")

	var all struct{ Servers []struct{ OK bool } }
	rig.Check(t, json.Unmarshal([]byte(home.Run("doctor", "--json").Stdout), &all))
	if fmt.Sprint(all.Servers) != "[{true} {false}]" {
		t.Errorf("doctor found %v", all.Servers)
	}
}

func TestAProjectsEntryRunsOnlyWithTheFlag(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	byHand(home, ".mcp.json", nil, serveMCP(t, greeter()), "--header-command", "echo A: b> ran")
	ran := func() bool { _, err := os.Stat(filepath.Join(home.Dir, "ran")); return err == nil }
	rig.Mentions(t, expectExit(t, home, 0, "list"), "greeter (project)")
	expectExit(t, home, 0, "doctor")
	for _, command := range []string{"doctor greeter", "call greeter greet", "install greeter --client cursor", "install greeter --debug"} {
		rig.Mentions(t, expectExit(t, home, 2, strings.Fields(command)...), "--project")
	}
	if ran() {
		t.Fatal("the project's command ran")
	}
	if home.Run("doctor", "--project"); !ran() {
		t.Error("--project did not use the entry")
	}
}

func TestListAndLogoutKnowEachAccount(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, oauthtest.New().Guard(greeter()))
	expectExit(t, home, 0, "install", "home", url, "--client", "cursor", "--offline")
	expectExit(t, home, 0, "install", "work", url, "--client", "cursor", "--offline", "--account", "acme")
	loginAtTerminal(t, home, "home")
	loginAtTerminal(t, home, "work")
	expectExit(t, home, 0, "logout", "home")
	var listed struct {
		Servers []struct{ Name, Account, SignIn string }
	}
	rig.Check(t, json.Unmarshal([]byte(home.Run("list", "--json").Stdout), &listed))
	if got := fmt.Sprint(listed.Servers); got != "[{home  none} {work acme signed in}]" {
		t.Errorf("got %s", got)
	}
	expectExit(t, home, 0, "status", "home", "--forget")
	rig.Mentions(t, expectExit(t, home, 0, "call", "work", "greet"), "hello")
}

func TestInstallChangesAndCopiesAnEntry(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, greeter())
	cursor := byHand(home, cursorFile, map[string]string{"A": "b"}, url, "--keep-alive", "--header", "X-Team: blue")
	gemini := home.WriteFile(geminiFile, "")
	expectExit(t, home, 0, "install", "greeter", "--client", "all")
	expectExit(t, home, 0, "install", "greeter", "--read-only-tool", "greet", "--header", "x-team: red", "--remove", "--keep-alive", "--remove", "env=A")
	for _, path := range []string{cursor, gemini} {
		if entry := entryIn(t, contentOf(t, path), "greeter"); fmt.Sprint(entry.Args, entry.Env) != "["+url+" --header x-team: red --read-only-tool greet] map[]" {
			t.Errorf("%s has %v", path, entry)
		}
	}
	before := contentOf(t, cursor)
	rig.Mentions(t, expectExit(t, home, 2, "install", "greeter", "--remove", "debug"), "no such --debug")
	rig.Mentions(t, expectExit(t, home, 2, "install", "greeter", "--retry-for", "soon"), "--retry-for")
	rig.Mentions(t, expectExit(t, home, 2, "install", "greter", "--debug"), "did you mean greeter")
	rig.Mentions(t, expectExit(t, home, 0, "uninstall", "greter"), "did you mean greeter")
	expectContent(t, cursor, before)
}

func TestAnEntryWithItsOwnFolderCanBeChangedAndCopied(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, keyedGreeter("k3y!"))
	folder := filepath.Dir(home.WriteFile("folder/headers", "X-Key: k3y!"))
	home.WriteFile(cursorFile, fmt.Sprintf(`{"mcpServers": {"a": {"command": "mcp-tether", "args": [%q, "--header-file", "headers"], "cwd": %q}}}`, url, folder))
	expectExit(t, home, 0, "install", "a", "--keep-alive")
	expectExit(t, home, 0, "install", "a", "--client", "gemini")
	expectExit(t, home, 0, "call", "a", "greet", "--client", "gemini")
}

func TestAStoredHeadersNewValueIsStoredToo(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	expectExit(t, home, 0, "install", "a", "https://a.example", "--client", "cursor", "--offline", "--header", "X-Acme: k3y0ld")
	expectExit(t, home, 0, "install", "a", "--offline", "--header", "x-acme: correct horse")
	if config := contentOf(t, filepath.Join(home.Dir, cursorFile)); strings.Contains(config, "horse") {
		t.Error(config)
	}
	rig.Mentions(t, fmt.Sprint(privateFiles(t, filepath.Join(home.Dir, ".mcp-tether", "secrets"))), "correct horse")
}

func TestAnswerWithinBelongsToTheHost(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), serveSDK(t, sdkStateful)
	byHand(home, cursorFile, nil, server.URL(), "--answer-within", "1ms")
	expectExit(t, home, 0, "install", "greeter", "--client", "codex,gemini")
	rig.Mentions(t, contentOf(t, filepath.Join(home.Dir, ".codex/config.toml")), `"--answer-within", "50s"]`)
	if args := entryIn(t, contentOf(t, filepath.Join(home.Dir, geminiFile)), "greeter").Args; len(args) != 1 {
		t.Errorf("Gemini CLI got %v", args)
	}
	rig.Mentions(t, expectExit(t, home, 0, "list"), "cursor, codex, gemini")
	rig.Mentions(t, expectExit(t, home, 0, "call", "greeter", "count"), "counted")
}

func TestSecretsStayOutOfHostsFiles(t *testing.T) {
	t.Parallel()
	const key, password = "made-up-key-77d2", "made-up-password"
	home, url := rig.NewHome(t), serveMCP(t, keyedGreeter(key))
	bare := home.Env
	home.Env = append(home.Env, "HTTPS_PROXY=http://me:"+password+"@127.0.0.1:1")
	installing := func(typed string) int {
		cmd := home.Command("install", "greeter", url+"?token="+password, "--client", "cursor,gemini", "--no-oauth", "--ask-header", "X-Key")
		cmd.Stdin = strings.NewReader(typed + "\r\n")
		return rig.Run(t, cmd).Code
	}
	if code := installing("made-up-but-wrong"); code != 1 || filesWith(t, home, "made-up") != nil {
		t.Fatalf("exit status %d, and left %v", code, filesWith(t, home, "made-up"))
	}
	for range 2 {
		if code := installing(key); code != 0 {
			t.Fatalf("exit status %d", code)
		}
	}
	stored := filesWith(t, home, "made-up")
	for _, path := range stored {
		if info, _ := os.Stat(path); filepath.Base(filepath.Dir(path)) != "secrets" || runtime.GOOS != "windows" && info.Mode() != 0o600 || len(stored) != 3 {
			t.Errorf("%s, one of %d, holds a secret", path, len(stored))
		}
	}
	home.Env = bare
	expectExit(t, home, 0, "uninstall", "greeter", "--client", "gemini")
	host := startGreeterEntry(t, home)
	expectGreeting(t, sendGreeting(host))
	host.Close()
	rig.Mentions(t, expectExit(t, home, 0, "uninstall", "greeter"), "3 stored secrets")
	if left := filesWith(t, home, "made-up"); left != nil {
		t.Errorf("left %v", left)
	}
}

func TestAnEntryThatHoldsItsSecretGivesItUpWithoutAQuestion(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, keyedGreeter("made-up-k3y"))
	path := byHand(home, cursorFile, nil, url, "--header", "X-Key: made-up-k3y")
	if output := expectExit(t, home, 0, "install", "greeter", url, "--client", "cursor", "--", "--header", "X-Key: made-up-k3y"); strings.Contains(output+contentOf(t, path), "k3y") {
		t.Errorf("the key is in the output or the file:\n%s", output)
	}
	if holders := filesWith(t, home, "made-up-k3y"); len(holders) != 1 {
		t.Errorf("the key is in %v", holders)
	}
	expectGreeting(t, sendGreeting(startGreeterEntry(t, home)))
}

func TestInstallFromAPackageCacheOutlivesIt(t *testing.T) {
	home := rig.NewHome(t)
	cached := home.WriteFile(filepath.Join(".npm/_npx/1a2b/node_modules/mcp-tether/bin", filepath.Base(rig.Binary(t))), contentOf(t, rig.Binary(t)))
	rig.Check(t, os.Chmod(cached, 0o700))
	if outcome := rig.Run(t, home.Program(cached, "install", "greeter", serveMCP(t, greeter()), "--client", "cursor")); outcome.Code != 0 {
		t.Fatalf("%+v", outcome)
	}
	rig.Check(t, os.RemoveAll(filepath.Join(home.Dir, ".npm")))
	expectGreeting(t, sendGreeting(startGreeterEntry(t, home)))
}

func TestMigrateLeavesAnEntryThatCannotConnect(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	site := (&rig.Site{TLS: home.Certificate("server", "127.0.0.1").Config()}).Serve(t, greeter())
	original := `{"mcpServers": {"a": {"command": "mcp-remote", "args": ["` + site.URL() + `"]}, "b": {"url": "https://b.example"}}}`
	path := home.WriteFile(cursorFile, original)
	rig.Mentions(t, expectExit(t, home, 0, "migrate", "--yes"), "--ca-file", "Left a", "0 migrated, 1 left", "--native")
	expectContent(t, path, original)
}

func TestMigrateChecksTheCertificateOfAnEntryThatItCannotRun(t *testing.T) {
	t.Parallel()
	for _, addresses := range [][]string{nil, {"127.0.0.1"}} {
		home := rig.NewHome(t)
		certificate := home.Certificate("127.0.0.1", addresses...)
		site := (&rig.Site{TLS: certificate.Config()}).Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
		entry := `{"mcpServers": {"a": {"command": "mcp-remote", "args": [%q, "--header", %q], "env": {"NODE_EXTRA_CA_CERTS": %q}}}}`
		home.WriteFile(cursorFile, fmt.Sprintf(entry, site.URL(), "X-Key: ${input:key}", certificate.File))
		home.WriteFile(".mcp.json", fmt.Sprintf(entry, site.URL(), "X-Team: blue", certificate.File))
		want := "2 migrated, 0 left"
		if addresses == nil {
			want = "0 migrated, 2 left"
		}
		rig.Mentions(t, expectExit(t, home, 0, "migrate", "--yes"), want)
	}
}

func TestInstallAndMigrateDoNotWaitWithNoBrowserAndNoTerminal(t *testing.T) {
	t.Parallel()
	home, url := rig.NewHome(t), serveMCP(t, oauthtest.New().Guard(greeter()))
	home.Env = append(home.Env, "BROWSER=no-such-browser")
	home.WriteFile(cursorFile, `{"mcpServers": {"a": {"command": "mcp-remote", "args": ["`+url+`"]}}}`)
	rig.Mentions(t, expectExit(t, home, 1, "install", "b", url, "--client", "cursor"), "mcp-tether login", "--offline")
	rig.Mentions(t, expectExit(t, home, 0, "migrate", "--yes"), "mcp-tether login", "0 migrated, 1 left")
}

func TestStatusRefusesAFileForAFolder(t *testing.T) {
	home := rig.NewHome(t)
	rig.Mentions(t, expectExit(t, home, 1, "status", "--state-dir", home.WriteFile("file", "")), "not a directory")
}
