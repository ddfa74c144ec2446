package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// entryFor writes a file whose one entry runs the words.
func entryFor(words ...string) string {
	command, _ := json.Marshal(words[0])
	args, _ := json.Marshal(words[1:])
	return `{"mcpServers": {"a": {"command": ` + string(command) + `, "args": ` + string(args) + `, "timeout": 1.50}}}`
}

func TestMigrateKnowsEveryLauncher(t *testing.T) {
	own := []string{"https://a.example/sse?x=%C3%A9", "3334", "--header", "Authorization:${AUTH}"}
	for _, launcher := range [][]string{
		{"npx", "mcp-remote"},
		{" npx ", "mcp-remote"},
		{"npx", "-y", "mcp-remote@latest"},
		{"/opt/node/bin/npx", "--yes", "--registry", "https://npm.example", "mcp-remote@0.1.38"},
		{`C:\Program Files\nodejs\npx.cmd`, "-y", "mcp-remote@^0.18"},
		{"npx", "-p", "mcp-remote@latest", "mcp-remote"},
		{"npx", "--package=mcp-remote", "--", "mcp-remote"},
		{"npm", "exec", "--yes", "mcp-remote", "--"},
		{"npx", "-p", "node@22", "--package=mcp-remote@1", "--registry=https://npm.example", "mcp-remote"},
		{"bunx", "--bun", "mcp-remote"},
		{"bun", "x", "mcp-remote"},
		{"pnpm", "dlx", "mcp-remote"},
		{"pnpx", "mcp-remote"},
		{"yarn", "dlx", "-q", "mcp-remote"},
		{"deno", "run", "-A", "npm:mcp-remote@0.18.3"},
		{"cmd", "/c", "npx", "-y", "mcp-remote"},
		{`C:\Windows\System32\CMD.EXE`, "/d", "/s", "/C", "mcp-remote"},
		{"mcp-remote"},
		{"/usr/local/bin/mcp-remote"},
		{`C:\Users\a\AppData\Roaming\npm\mcp-remote.cmd`},
		{"node", "/usr/lib/node_modules/mcp-remote/dist/proxy.js"},
		{"/usr/lib/node_modules/mcp-remote/dist/proxy.js"},
		{"node", `C:\src\mcp-remote\dist\proxy.js`},
		{"/nvm/bin/node", "/nvm/bin/npx", "-y", "mcp-remote"},
	} {
		s, file := userFile(t, "cursor", entryFor(append(launcher, own...)...))
		s.Getenv = func(name string) string { return map[string]string{"AUTH": "a"}[name] }
		migrate(t, s, file)
		if got, want := read(t, file.Path), entryFor(append([]string{tether}, own...)...); got != want {
			t.Errorf("%q: got %s", launcher, got)
		}
		if again := migrate(t, s, file); !again.Empty() || len(again.Skipped) > 0 {
			t.Errorf("%q: a second run finds %v and %v", launcher, again.Old, again.Skipped)
		}
	}
}

func TestMigrateKeepsEachShape(t *testing.T) {
	for _, c := range []struct{ id, before, after string }{
		{"cursor", entryFor("cmd", "/c", "npx", "mcp-remote", "U", "--header", "A:%TOKEN%"), entryFor("cmd", "/c", tether, "U", "--header", "A:%TOKEN%")},
		{"cursor", entryFor("env", "A=b", "npx", "mcp-remote", "U"), entryFor("env", "A=b", tether, "U")},
		{"cursor", entryFor("cmd", "/c", "npx -y mcp-remote U"), entryFor(tether, "U")},
		{"cursor", entryFor("npx -y mcp-remote", "U"), entryFor(tether, "U")},
		{
			"cursor",
			`{"mcpServers": {"a": {"command": "npx mcp-remote U?a&b --header 'A: ${A}'", "env": {"A": "a"}}}}`,
			`{"mcpServers": {"a": {"command": "TETHER", "env": {"A": "a"}, "args": ["U?a&b", "--header", "A: ${A}"]}}}`,
		},
		{"claude-desktop", entryFor("npx -y mcp-remote", "U"), strings.Replace(entryFor(tether, "U"), `"U"`, `"U", "--answer-within", "50s"`, 1)},
		{"vscode", `{"mcp": {"servers": {"a": {"command": "mcp-remote", "args": ["U"]}}}}`, `{"mcp": {"servers": {"a": {"command": "TETHER", "args": ["U"]}}}}`},
		{"cursor", `{"mcpServers": {"a": {"command": "npx mcp-remote U --debug"}}}`, `{"mcpServers": {"a": {"command": "TETHER", "args": ["U", "--debug"]}}}`},
		{
			"vscode",
			"{\"servers\": {\"a\": {\n  \"command\": \"npx\", // why\n  \"args\": [\n    \"-y\",\n    // pinned\n    \"mcp-remote@1\",\n    \"${input:url}\",\n  ],\n}}}",
			"{\"servers\": {\"a\": {\n  \"command\": \"TETHER\", // why\n  \"args\": [\n    // pinned\n    \"${input:url}\",\n  ],\n}}}",
		},
		{
			"zed",
			`{"context_servers": {"a": {"source": "custom", "command": {"path": "npx", "args": ["mcp-remote", "U"], "env": null}}}}`,
			`{"context_servers": {"a": {"source": "custom", "command": {"path": "TETHER", "args": ["U"], "env": null}}}}`,
		},
		{
			"cline",
			`{"mcpServers": {"a": {"transport": {"type": "stdio", "command": "npx", "args": ["mcp-remote", "U"]}}}}`,
			`{"mcpServers": {"a": {"transport": {"type": "stdio", "command": "TETHER", "args": ["U"]}}}}`,
		},
		{
			"opencode",
			`{"mcp": {"a": {"command": ["npx", "-y", "mcp-remote", "U"]}, "servers": {"b": {"command": ["mcp-remote", "{env:U}"]}}}}`,
			`{"mcp": {"a": {"command": ["TETHER", "U"]}, "servers": {"b": {"command": ["TETHER", "{env:U}"]}}}}`,
		},
		{
			"claude-code",
			`{"projects": {"/a": {"mcpServers": {"a": {"command": "mcp-remote", "args": ["U"]}}}}}`,
			`{"projects": {"/a": {"mcpServers": {"a": {"command": "TETHER", "args": ["U"]}}}}}`,
		},
		{
			"codex",
			"[mcp_servers.a]\r\ncommand = 'npx' # why\r\nargs = [\r\n  '-y',\r\n  'mcp-remote',\r\n  'U',\r\n]\r\n[mcp_servers.a.env]\r\nA = 'b'",
			"[mcp_servers.a]\r\ncommand = \"TETHER\" # why\r\nargs = [\r\n  'U', \"--answer-within\", \"50s\",\r\n]\r\n[mcp_servers.a.env]\r\nA = 'b'",
		},
		{
			"goose",
			"extensions:\n  a:\n    args:\n    - -y\n    - mcp-remote\n    - U\n    - 3334\n    cmd: npx # why\n",
			"extensions:\n  a:\n    args:\n    - U\n    - 3334\n    cmd: \"TETHER\" # why\n",
		},
		{
			"continue",
			"mcpServers:\n  - name: é\n    command: 'npx'\n    args: [mcp-remote, '${{ secrets.U }}']\n  - uses: a/b\n",
			"mcpServers:\n  - name: é\n    command: \"TETHER\"\n    args: ['${{ secrets.U }}']\n  - uses: a/b\n",
		},
	} {
		s, file := userFile(t, c.id, c.before)
		migrate(t, s, file)
		if got, want := read(t, file.Path), strings.ReplaceAll(c.after, "TETHER", tether); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestMigrateGoesOnPastAnAnchoredEntry(t *testing.T) {
	const anchored = "extensions:\n  a: &a {cmd: mcp-remote, args: [U]}\n  b: {<<: *a}\n"
	s, file := userFile(t, "goose", anchored+"  c: {cmd: mcp-remote, args: [U]}\n")
	change := migrate(t, s, file)
	if got := read(t, file.Path); got != anchored+`  c: {cmd: "`+tether+"\", args: [U]}\n" || len(change.Skipped) != 1 || len(change.New) != 1 {
		t.Errorf("got %s, skipping %v", got, change.Skipped)
	}
}

func TestMigrateLeavesTheRestAlone(t *testing.T) {
	for content, reported := range map[string]bool{
		entryFor("docker", "run", "-i", "node", "npx", "mcp-remote", "U"):         true,
		entryFor("node", "/lib/node_modules/@fork/mcp-remote/dist/proxy.js", "U"): true,
		entryFor("npx mcp-remote U | tee log"):                                    true,
		entryFor("wsl", "npx", "mcp-remote", "U"):                                 true,
		entryFor("bash", "-c", "npx mcp-remote U --header \"A: $(pass a)\""):      true,
		entryFor("npx", "-p", "mcp-remote@latest", "mcp-remote-client", "U"):      true,
		entryFor("npx", "other-server", "mcp-remote", "U"):                        true,
		entryFor("sh", "-c", "npx mcp-remote U --header-file ~/h"):                true,
		entryFor("sh", "-c", "npx mcp-remote U # --debug"):                        true,
		entryFor("sh", "-c", "npx mcp-remote U\necho a b"):                        true,
		entryFor("npx", "-p", "@fork/mcp-remote", "mcp-remote", "U"):              true,
		entryFor("npx", "--package=github:a/fork", "mcp-remote", "U"):             true,
		entryFor("node", "--env-file=.env", "/bin/mcp-remote", "U"):               true,
		entryFor("deno", "run", "--env", "npm:mcp-remote", "U"):                   true,
		entryFor("npx", "--node-options=--require=a.js", "mcp-remote", "U"):       true,
		entryFor("npx", "mcp-remote"):                                             true,
		entryFor("npx", "mcp-remote", "U", "--objectionable"):                     true,
		entryFor("npx", "mcp-remote-desktop", "U"):                                false,
		entryFor("npx", "@fork/mcp-remote", "U"):                                  true,
		`{"mcpServers": {"mcp-remote": {"url": "https://a.example"}, "b": 1}}`:    false,
	} {
		s, file := userFile(t, "cursor", content)
		change, err := s.Migrate(file, Migration{Command: tether, Check: func(server Server) error {
			if len(server.Args) == 2 {
				return errors.New("unknown flag")
			}
			return nil
		}})
		if apply(t, change, err); read(t, file.Path) != content || (len(change.Skipped) == 1) != reported {
			t.Errorf("%s became %s, skipping %v", content, read(t, file.Path), change.Skipped)
		}
	}
}

func TestMigrateLeavesWhatWouldStopWorking(t *testing.T) {
	const header = `"args": ["https://a.example", "--header", "A: ${SHELLS}"]`
	for _, c := range []struct{ id, entry, want string }{
		{"cursor", `"args": ["https://a.example", "--proxy", "http://p"], "env": {"NODE_TLS_REJECT_UNAUTHORIZED": "0"}`, "--ca-file"},
		{"cursor", `"args": ["http://localhost"], "env": {"NODE_TLS_REJECT_UNAUTHORIZED": "0"}`, ""},
		{"cursor", `"args": ["https://a.example", "--header", "A: ${UNSET}"]`, "UNSET"},
		{"cursor", `"args": ["https://a.example", "--header", "A: ${env:UNSET}"]`, ""},
		{"claude-desktop", `"args": ["https://a.example", "--header", "A: ${env:SHELLS}"]`, "SHELLS"},
		{"claude-desktop", header, "SHELLS"},
		{"claude-desktop", header + `, "env": {"SHELLS": ""}`, ""},
		{"claude-code", header, ""},
	} {
		s, file := userFile(t, c.id, `{"mcpServers": {"a": {"command": "mcp-remote", `+c.entry+`}}}`)
		s.Getenv = func(name string) string { return map[string]string{"SHELLS": "set"}[name] }
		if change := migrate(t, s, file); change.Empty() != (c.want != "") || change.Empty() && !strings.Contains(change.Skipped[0].Reason, c.want) {
			t.Errorf("%s, %s: skipped %v", c.id, c.entry, change.Skipped)
		}
	}
}

func TestMigrateKeepsAQuoteFromFollowingCmd(t *testing.T) {
	const command = `C:\Program Files\mcp-tether.exe`
	s, file := userFile(t, "cursor", entryFor("cmd", "/c", "npx", "mcp-remote", "U?a^&b", "--header", "A: %TOKEN%"))
	s.Getenv = func(name string) string { return map[string]string{"TOKEN": "t"}[name] }
	change, err := s.Migrate(file, Migration{Command: command})
	apply(t, change, err)
	if got, want := strings.ReplaceAll(read(t, file.Path), " ", ""), `["/c","cd",".","&&","C:\\ProgramFiles\\mcp-tether.exe","U?a^&b",`; !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
	if got := strings.Join(change.Enabled[0].Args, "|"); got != "U?a&b|--header|A: ${TOKEN}" {
		t.Errorf("the sign-in gets %s", got)
	}
}

func TestMigrateReportsAScriptThatRunsMCPRemote(t *testing.T) {
	script := filepath.Join(t.TempDir(), "start")
	write(t, script, "#!/bin/sh\nexec npx mcp-remote U\n")
	s, file := userFile(t, "cursor", entryFor(script))
	if change := migrate(t, s, file); !change.Empty() || len(change.Skipped) != 1 {
		t.Errorf("skipped %v", change.Skipped)
	}
}

func TestMigrateNative(t *testing.T) {
	const url = "https://a.example"
	for _, c := range []struct{ id, before, want, kept string }{
		{"cursor", `{"mcpServers": {"a": {"url": "URL", "headers": {"X-Key": "k3y", "A": "b"}, "x": [{"y": null}]}}}`, `URL|--header|X-Key:${MCP_HEADER_X_KEY}|--header|A: b map[MCP_HEADER_X_KEY:k3y]`, `"x": [{"y": null}]`},
		{"claude-code", `{"mcpServers": {"a": {"type": "sse", "url": "http://lan/sse", "headersHelper": "h"}}}`, "http://lan/sse|--header-command|h|--allow-http map[]", `"type": "stdio"`},
		{"gemini", `{"mcpServers": {"a": {"httpUrl": "URL", "trust": true}}}`, "URL map[]", `"trust": true`},
		{"gemini", `{"mcpServers": {"a": {"httpUrl": "URL", "headers": {"A": "$K"}}}}`, "URL|--header|A:${MCP_HEADER_A} map[MCP_HEADER_A:${K}]", ""},
		{"vscode", `{"servers": {"a": {"url": "URL", "headers": {"A": "Bearer ${input:k}"}}}}`, "URL|--header|A:${MCP_HEADER_A} map[MCP_HEADER_A:Bearer ${input:k}]", ""},
		{"windsurf", `{"mcpServers": {"a": {"serverUrl": "URL", "disabled": true}}}`, "URL map[]", `"disabled": true`},
		{"cline", `{"mcpServers": {"a": {"transport": {"type": "sse", "url": "URL"}, "timeout": 5}}}`, "URL map[]", `"timeout": 5`},
		{"opencode", `{"mcp": {"a": {"type": "remote", "url": "URL", "oauth": false, "enabled": false}}}`, "URL|--no-oauth map[]", `"enabled": false`},
		{"codex", "[mcp_servers.a]\nurl = 'URL'\nbearer_token_env_var = 'T'\n[mcp_servers.a.http_headers]\nA = 'b'\n[z]\n", "URL|--header|A: b|--header|Authorization: Bearer ${T}|--answer-within|50s map[]", `env_vars = ["T"]`},
		{"codex", "[mcp_servers.a]\nurl = 'URL'\n# why\nx = 1\n\n[mcp_servers.a.tools.b]\nc = 'd' # so\n", "URL|--answer-within|50s map[]", "# why\nx = 1\ncommand = "},
		{"vscode", "{\"servers\": {\"a\": {\n  // why\n  \"type\": \"http\",\n  \"url\": \"URL\"\n}}}", "URL map[]", "// why"},
		{"continue", "mcpServers:\n  - url: URL\n    name: a # why\n", "URL map[]", "  - name: a # why"},
		{"goose", "extensions:\n  a:\n    type: streamable_http\n    uri: URL\n    timeout: 5\n    bundled: null\n", "URL map[]", "timeout: 5"},
		{"continue", "mcpServers:\n  - name: a\n    url: URL\n    requestOptions:\n      headers: {A: b}\n", "URL|--header|A: b map[]", "name: a"},
		{"cursor", entryFor("npx", "-y", "supergateway", "--streamableHttp", "URL", "--oauth2Bearer", "k3y"), "URL|--header|Authorization:${MCP_HEADER_AUTHORIZATION} map[MCP_HEADER_AUTHORIZATION:Bearer k3y]", "1.50"},
		{"cursor", entryFor("uvx", "mcp-proxy", "--transport=streamablehttp", "-H", "A", "b", "URL"), "URL|--header|A: b map[]", "1.50"},
	} {
		s, file := userFile(t, c.id, strings.ReplaceAll(c.before, "URL", url))
		s.Getenv = func(name string) string { return map[string]string{"T": "set"}[name] }
		if change := migrate(t, s, file); !change.Empty() || len(change.Native) != 1 {
			t.Errorf("%s: without Native, %v changed and %v are mentioned", c.before, change.Old, change.Native)
		}
		change, err := s.Migrate(file, Migration{Command: tether, Native: true})
		apply(t, change, err)
		entry := onlyEntry(t, s, file)
		if got := fmt.Sprint(strings.Join(entry.Args, "|"), " ", entry.Env); got != strings.ReplaceAll(c.want, "URL", url) || !strings.Contains(read(t, file.Path), c.kept) {
			t.Errorf("%s became %s", c.before, read(t, file.Path))
		}
	}
	for content, reported := range map[string]bool{
		`{"mcpServers": {"a": {"url": "https://a.example", "oauth": {"clientId": "c"}}}}`: true,
		entryFor("mcp-proxy", "https://a.example", "--verify-ssl", "false"):               true,
		entryFor("npx", "supergateway", "--stdio", "npx server"):                          false,
		entryFor("mcp-proxy", "--port", "80", "uvx", "server", "https://a.example"):       false,
	} {
		s, file := userFile(t, "cursor", content)
		change, err := s.Migrate(file, Migration{Command: tether, Native: true})
		if must(t, err); !change.Empty() || (len(change.Skipped) == 1) != reported {
			t.Errorf("%s: changed %v, skipped %v", content, change.New, change.Skipped)
		}
	}
}

func TestMigrateLeavesAHeaderThatCodexWouldLeaveOut(t *testing.T) {
	s, file := userFile(t, "codex", "[mcp_servers.a]\nurl = 'https://a.example'\nenv_http_headers = {A = 'UNSET'}\n")
	change, err := s.Migrate(file, Migration{Command: tether, Native: true})
	if must(t, err); !change.Empty() || !strings.Contains(change.Skipped[0].Reason, "UNSET") {
		t.Errorf("changed %v, skipped %v", change.New, change.Skipped)
	}
}
