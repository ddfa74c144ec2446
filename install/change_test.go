package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestLinksAndModesSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege, and there are no modes")
	}
	s, file := userFile(t, "cursor", "{}\n")
	dotfile := filepath.Join(s.Home, "dotfiles", "mcp.json")
	must(t, os.Remove(file.Path))
	must(t, os.Symlink("../dotfiles/mcp.json", file.Path))

	install(t, s, file, example())
	if !strings.Contains(read(t, dotfile), "notes") {
		t.Error("a dangling link was not followed")
	}
	must(t, os.Chmod(dotfile, 0o640))
	second := example()
	second.Name = "second"
	install(t, s, file, second)
	if info, _ := os.Stat(dotfile); info.Mode() != 0o640 || !strings.Contains(read(t, dotfile), "second") {
		t.Errorf("mode %v, content %s", info.Mode(), read(t, dotfile))
	}
	uninstall(t, s, file, "notes")
	uninstall(t, s, file, "second")
	if _, err := os.Readlink(file.Path); err != nil || exists(dotfile) {
		t.Errorf("the link is gone (%v), or the file that install made is not", err)
	}
}

func TestAReadOnlyFileIsLeftAlone(t *testing.T) {
	s, file := userFile(t, "cursor", "{}")
	must(t, os.Chmod(file.Path, 0o444))
	change, err := s.Install(file, example())
	must(t, err)
	if _, err := change.Apply(t.Context()); err == nil || !strings.Contains(err.Error(), "read-only") || read(t, file.Path) != "{}" {
		t.Errorf("got %v, and the file holds %s", err, read(t, file.Path))
	}
}

func TestAWriteGivesWayToAHostUntilTheLastMoment(t *testing.T) {
	s, file := userFile(t, "cursor", "{}")
	change, err := s.Install(file, example())
	must(t, err)
	write(t, file.Path, `{"theirs": 1}`)
	if _, err := change.write(); !errors.Is(err, errOvertaken) || read(t, file.Path) != `{"theirs": 1}` {
		t.Errorf("got %v, and the file holds %s", err, read(t, file.Path))
	}
	if left := tree(t, filepath.Dir(file.Path)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestBackupsKeepTheFirstAndTheLatest(t *testing.T) {
	s, file := userFile(t, "cursor", "{} // first")
	var backups []string
	for i := range 8 {
		before, server := read(t, file.Path), example()
		server.Name = fmt.Sprint("s", i)
		change, err := s.Install(file, server)
		must(t, err)
		backup, err := change.Apply(t.Context())
		must(t, err)
		if info, _ := os.Stat(backup); read(t, backup) != before || runtime.GOOS != "windows" && info.Mode() != 0o600 {
			t.Fatalf("backup %d has mode %v and holds %q", i, info.Mode(), read(t, backup))
		}
		backups = append(backups, backup)
	}
	for i, backup := range backups {
		if want := i == 0 || i >= 4; exists(backup) != want {
			t.Errorf("backup %d: kept is %v", i, !want)
		}
	}
}

func TestASecretIsBlankedInBackupsHoweverItIsSpelled(t *testing.T) {
	for _, spelled := range []string{`a\"b\\&/hunter2`, `a\"b\\\u0026/hunter2`, `a\"b\\&\/hunter2`} {
		s, file := userFile(t, "cursor", `{"mcpServers": {"a": {"command": "mcp-tether", "args": ["U", "--header", "X-Key: `+spelled+`"]}}}`)
		change, err := s.Uninstall(file, "a", false, s.RunsTether)
		must(t, err)
		backup, err := change.Apply(t.Context())
		must(t, err)
		if must(t, s.ScrubBackups(change.Old[0])); !strings.Contains(read(t, backup), `"X-Key: REDACTED"`) {
			t.Error(read(t, backup))
		}
	}
}

func TestSecretOfALauncherIsBlankedInTheBackups(t *testing.T) {
	for _, before := range []string{entryFor("env", "TOKEN=hunter2hunter2", Program, "U"), entryFor("sh", "-c", Program+" U --header X-Key:hunter2hunter2")} {
		s, file := userFile(t, "cursor", before)
		change, err := s.Uninstall(file, "a", false, s.RunsTether)
		must(t, err)
		backup, err := change.Apply(t.Context())
		must(t, err)
		if must(t, s.ScrubBackups(change.Old[0])); strings.Contains(read(t, backup), "hunter2") {
			t.Error(read(t, backup))
		}
	}
}

func TestWhatAHostWritesAfterThePlanIsKept(t *testing.T) {
	s, file := userFile(t, "claude-code", `{"n": 1}`)
	change, err := s.Install(file, example())
	write(t, file.Path, `{"n": 2}`)
	apply(t, change, err)
	if got := read(t, file.Path); !strings.HasPrefix(got, `{"n": 2, "mcpServers": {"notes"`) {
		t.Errorf("got %s", got)
	}

	write(t, file.Path, `{}`)
	change, err = s.Install(file, example())
	must(t, err)
	theirs := `{"mcpServers": {"notes": {"command": "theirs"}}}`
	write(t, file.Path, theirs)
	if _, err := change.Apply(t.Context()); err == nil || read(t, file.Path) != theirs {
		t.Errorf("an entry that nobody was asked about was replaced (%v)", err)
	}
}

func TestConcurrentInstallsAllLand(t *testing.T) {
	s, file := userFile(t, "codex", "")
	var group sync.WaitGroup
	for i := range 6 {
		server := example()
		server.Name = fmt.Sprint("s", i)
		change, err := s.Install(file, server)
		must(t, err)
		group.Go(func() {
			if _, err := change.Apply(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := read(t, file.Path); strings.Count(got, "[mcp_servers.") != 6 {
		t.Errorf("got %s", got)
	}
}

func TestUninstallInAnyOrderRemovesTheFileThatInstallMade(t *testing.T) {
	for _, id := range []string{"cursor", "codex", "goose", "continue"} {
		s := scratch(t, "linux", nil)
		file, err := s.Target(hostCalled(id), false)
		must(t, err)
		for _, name := range []string{"a", "b", "c"} {
			install(t, s, file, Server{Name: name, Command: tether, Args: []string{"U"}})
		}
		for _, name := range []string{"b", "a", "c"} {
			uninstall(t, s, file, name)
		}
		if left := tree(t, s.Home); len(left) > 0 {
			t.Errorf("%s: uninstall left %v", id, left)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ id, name, content, want string }{
		{"cursor", "notes", "{\n  \"a\" 1}", "mcp.json: line 2, column 7: expected a colon"},
		{"cursor", "notes", `{"mcpServers": []}`, "line 1, column 2: mcpServers does not hold servers"},
		{"continue", "notes", "a: 1\nmcpServers: x", "line 2, column 1: mcpServers does not hold servers"},
		{"goose", "notes", "base: &b\n  extensions: {a: {cmd: x}}\n<<: *b\n", "a YAML anchor"},
		{"goose", "notes", "a: &a {notes: {cmd: x}}\nb: &b {<<: *a}\nextensions:\n  <<: [*b]\n", "a YAML anchor"},
		{"cursor", "my notes", "{}", "use letters, digits and hyphens"},
		{"claude-code", "workspace", "{}", "keeps the name"},
	} {
		s, file := userFile(t, c.id, c.content)
		server := example()
		server.Name = c.name
		if _, err := s.Install(file, server); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.content, err, c.want)
		}
	}

	s, file := userFile(t, "continue", "")
	must(t, os.Rename(file.Path, filepath.Join(filepath.Dir(file.Path), "config.json")))
	if _, err := s.Install(file, example()); err == nil || !strings.Contains(err.Error(), "would stop reading") {
		t.Errorf("a new config.yaml would hide config.json: got %v", err)
	}
}

func TestAFileKeepsItsShape(t *testing.T) {
	const args = `"https://notes.example/mcp"]`
	for _, c := range []struct{ id, before, after string }{
		{"opencode", `{"mcp": {"servers": {}}}`, `{"mcp": {"servers": {"notes": {"type": "local", "command": ["` + tether + `", ` + args + `, "disabled": false}}}}`},
		{"opencode", `{"mcp": {"servers": {"type": "remote"}}}`, `{"mcp": {"servers": {"type": "remote"}, "notes": {"type": "local", "command": ["` + tether + `", ` + args + `, "enabled": true}}}`},
		{"claude-code", `{"a": {"command": "x"}}`, `{"a": {"command": "x"}, "notes": {"type": "stdio", "command": "` + tether + `", "args": [` + args + `}}`},
	} {
		s, file := userFile(t, c.id, c.before)
		if c.id == "claude-code" {
			file.Shared = true
		}
		if install(t, s, file, example()); read(t, file.Path) != c.after {
			t.Errorf("got  %s\nwant %s", read(t, file.Path), c.after)
		}
	}
	s, file := userFile(t, "claude-code", `{"oauthAccount": {"type": "team"}}`)
	if install(t, s, file, example()); !strings.Contains(read(t, file.Path), "mcpServers") {
		t.Errorf("a user's file was taken for a bare one: %s", read(t, file.Path))
	}
}

func TestAnEntryThatRunsTheSameKeepsItsOtherKeys(t *testing.T) {
	s, file := userFile(t, "cline", `{"mcpServers": {"notes": {"autoApprove": ["a"], "args": ["https://notes.example/mcp"], "command": "`+tether+`"}}}`)
	if change := install(t, s, file, example()); !change.Empty() {
		t.Error(change.Diff())
	}
}

func TestUninstallTakesOnlyOurEntriesInTheScopeAskedFor(t *testing.T) {
	s, file := userFile(t, "claude-code", "")
	ours, theirs := `"notes": {"command": "mcp-tether"}`, `"notes": {"command": "x", "args": ["/src/mcp-tether"]}`
	content := func(user, local string) string {
		return fmt.Sprintf(`{"mcpServers": {%s}, "projects": {%q: {"mcpServers": {%s}}, "/other": {"mcpServers": {%s}}}}`, user, s.Project, local, ours)
	}
	write(t, file.Path, content(theirs+", "+ours, ours))
	if change := uninstall(t, s, file, "notes"); read(t, file.Path) != content(theirs, ours) || len(change.Skipped) != 1 {
		t.Errorf("got %s, skipping %v", read(t, file.Path), change.Skipped)
	}
	change, err := s.Uninstall(file, "notes", true, func(Server) bool { return true })
	if apply(t, change, err); read(t, file.Path) != content(theirs, "") {
		t.Errorf("got %s", read(t, file.Path))
	}
}

func TestDiffShowsTheChangeAndNoSecrets(t *testing.T) {
	s, file := userFile(t, "cursor", "{\"mcpServers\": {\n"+
		"  \"a\": {\"url\": \"https://a.example?key=first\", \"headers\": {\"X-Key\": \"second\"}, \"env\": {\"TOKEN\": \"third\"}} // \x1b[2J\n}}")
	server := example()
	server.Args = append(server.Args, "--header", "Authorization: Bearer fourth")
	change, err := s.Install(file, server)
	must(t, err)
	const line = `  "a": {"url": "https://a.example?key=[redacted]", "headers": {"X-Key": "[redacted]"}, "env": {"TOKEN": "[redacted]"}}`
	want := "--- " + file.Path + "\n+++ " + file.Path + "\n@@ -2,1 +2,5 @@\n-" + line + " // \uFFFD[2J\n+" + line + ", // \uFFFD[2J\n" + `+  "notes": {
+    "command": "/opt/bin/mcp-tether",
+    "args": ["https://notes.example/mcp", "--header", "Authorization: Bearer [redacted]"]
+  }
`
	if got := change.Diff(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	write(t, file.Path, `{"history": "`+strings.Repeat("x", 5000)+`"}`)
	change, err = s.Install(file, example())
	must(t, err)
	if got := change.Diff(); strings.Contains(got, "xxx") || !strings.Contains(got, "notes.example") {
		t.Errorf("a long line is not cut to its change: %s", got)
	}

	const remote = `{"command": "mcp-remote", "args": ["U"]}`
	write(t, file.Path, `{"mcpServers": {"a": `+remote+`, "far": "`+strings.Repeat("x", 50000)+`", "b": `+remote+`}}`)
	if got := migrate(t, s, file).Diff(); len(got) > 3000 || strings.Count(got, "mcp-tether") != 2 {
		t.Errorf("two changes on a long line take %d bytes: %.2000s", len(got), got)
	}
}

func TestDiffHidesSecretsOutsideTheEntry(t *testing.T) {
	for content, id := range map[string]string{
		"{\n  \"primaryApiKey\": \"hunter2\"\n}":                                             "claude-code",
		`{"github": {"pat": "hunter2"}, "id": "hunter2ZjQ4NzA5YjMtYWJj"}`:                    "zed",
		`{"mcpServers": {"a": {"args": ["-y", "--api-key", "hunter2"]}}}`:                    "cursor",
		`{"mcpServers": {"a": {"args": ["-e", "DB_PASSWORD=hunter2"]}}}`:                     "cursor",
		`{"mcpServers": {"notes": {"httpUrl": "https://me:hunter2@a.example?key=hunter2"}}}`: "gemini",
		"[mcp_servers.notes]\nhttp_headers = { X-Acme = 'Bearer hunter2' }\n":                "codex",
		"extensions:\n  notes:\n    client_secret: hunter2\n":                                "goose",
	} {
		s, file := userFile(t, id, content)
		change, err := s.Install(file, example())
		must(t, err)
		if diff := change.Diff(); strings.Contains(diff, "hunter2") || !strings.Contains(diff, tether) {
			t.Errorf("got\n%s", diff)
		}
	}
}

// BenchmarkInstallIntoLargeClaudeFile plans, backs up and writes, for a file of 10 MiB of small tokens.
func BenchmarkInstallIntoLargeClaudeFile(b *testing.B) {
	var content strings.Builder
	content.WriteString("{\n  \"projects\": {\n")
	for i := 0; content.Len() < 10<<20; i++ {
		fmt.Fprintf(&content, "    \"/src/%d\": {\n      \"lastCost\": 0.25,\n      \"mcpServers\": {},\n      \"history\": [\n%s        {}\n      ]\n    },\n",
			i, strings.Repeat("        {\"display\": \"fix the \\\"test\\\"\", \"pasted\": {}, \"n\": 12345},\n", 20))
	}
	content.WriteString("    \"/\": {}\n  }\n}\n")
	s, file := userFile(b, "claude-code", "")
	for b.Loop() {
		b.StopTimer()
		write(b, file.Path, content.String())
		b.StartTimer()
		install(b, s, file, example())
	}
}
