package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func TestNoLiteralSecretGoesIntoAProjectFile(t *testing.T) {
	const url = "https://a.example/mcp"
	s := scratch(t, "linux", nil)
	file, err := s.Target(hostCalled("cursor"), true)
	must(t, err)
	try := func(line string) error {
		server := Server{Name: "a", Command: Program, Args: strings.Split(line, "|")}
		if name, value, found := strings.Cut(strings.TrimPrefix(line, "env "), "="); found && strings.HasPrefix(line, "env ") {
			server.Args, server.Env = []string{url}, map[string]string{name: value}
		}
		_, err := s.Install(file, server)
		return err
	}
	for _, line := range []string{
		url + "|--header|Authorization: Bearer hunter2",
		url + "|--header=x-api-key:hunter2",
		url + "|--header|X-Acme: hunter2",
		url + "|--header|Cookie: a=${A}; b=hunter2hunter2hunter2",
		url + "|--header|Authorization: Bearer ${TOKEN:-hunter2}",
		url + "|--header-command|echo Authorization: Bearer hunter2",
		url + `|--static-oauth-client-info|{"client_id": "a", "client_secret": "hunter2"}`,
		url + "|--header-command|curl -s http://me:hunter2@idp.example/t",
		url + "|--header-command|curl 'https://idp.example/t?sig=hunter2'",
		url + `|--header-command|echo '{"X-Api-Key":"hunter2"}'`,
		url + `|--header-command|echo "{\"X-Acme-Key\": \"hunter2\"}"`,
		url + "|--header-command|MY_SECRET='!hunter2' get-token",
		url + "|--header-command|get --db-password hunter2",
		url + `|--header-command|curl -d '{"password":"hunter2"}' idp.example`,
		url + `|--static-oauth-client-info|{"client_id": "a", "registration_access_token": "hunter2"}`,
		url + "|--proxy|http://me:hunter2@proxy.example",
		url + "|--idp-client-secret|hunter2",
		url + "?api_key=hunter2",
		url + "?a=${A}&token=hunter2",
		"https://me:hunter2@a.example",
		"https://a.example/s/hunter2ZjQ4NzA5YjMtYWJj/mcp",
		url + "/83920174659301827465",
		"env API_TOKEN=hunter2",
		"env AWS_SECRET_ACCESS_KEY=/hunter2ZjQ4NzA5YjMtYWJj",
		"env API_KEY=/hunter2+9xQ/Lm2=",
		`env PASSWORD=ab\hunter2`,
		"env DATABASE=Server=db;Password=hunter2;",
		"env HTTPS_PROXY=http://me:hunter2@proxy.example",
	} {
		if err := try(line); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", line, err)
		}
	}
	for _, line := range []string{
		url + "?toolsets=issues,repos|--debug|--ignore-tool|delete*",
		url + "|--header|Authorization: Bearer ${TOKEN}",
		url + "|--header|X-Api-Key:${env:KEY}|--header|X-Tenant: acme|--header|X-Api-Version: 2024-01-01",
		url + "|--header-file|secrets/token.txt|--header-command|vault read token",
		url + `|--static-oauth-client-info|{"client_id": "0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f", "client_secret": "${SECRET}"}`,
		"https://a.example/a-rather-long-path-to-the-v2-server?key=${KEY}",
		"env TOKEN=${TOKEN}",
		"env SSH_AUTH_SOCK=/run/agent",
		"env TOKEN_CACHE=/var/cache/mcp",
		`env KEY_FILE=%USERPROFILE%\key.pem`,
		url + `|--header-command|echo "Cookie: session=$SID; b=$(get-cookie)"`,
		url + `|--header-command|node -p "JSON.stringify({'X-Api-Key': process.env.KEY})"`,
		url + "|--header-command|aws secretsmanager list-secrets --filters Key=name,Values=mcp",
		url + "|--header-command|curl https://idp.example/t?token=`cat t`",
		"env GOOGLE_APPLICATION_CREDENTIALS=/etc/keys/a.json",
		`env CLIENT_KEY=C:\keys\a.pem`,
		url + `|--header-command|curl -u "me:$PW" "https://$USER:$PW@idp.example/t?token=$T&key=$(cat k)"`,
		url + "|--header-command|gcloud secrets versions access latest --secret=mcp-header",
		url + "|--header-command|KEY=~/.ssh/id sign --key=client.pem --token-file token.txt",
		url + `|--header-command|t=$(az account get-access-token --resource api://APP --query accessToken -o tsv) && echo "Authorization: Bearer $t"`,
		url + `|--header-command|jq -n --arg t "$T" '{"X-Api-Key": $t}'`,
		url + `|--static-oauth-client-metadata|{"token_endpoint_auth_method": "client_secret_post"}`,
	} {
		if err := try(line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAUsersEntryCarriesTheShellsSettings(t *testing.T) {
	s := scratch(t, "linux", nil)
	s.Getenv = func(name string) string {
		return map[string]string{"https_proxy": "http://p", "NO_PROXY": "a", "no_proxy": "b", "SSL_CERT_FILE": "ca.pem", "MCP_REMOTE_CONFIG_DIR": "work", "TOKEN": "x"}[name]
	}
	got := Server{
		Args: s.AbsoluteArgs([]string{"U", "--header-file", "h.txt", "--ca-file=~/ca.pem", "--static-oauth-client-info", "@c.json", "--client-key", "${userHome}/k"}),
		Env:  s.ShellSettings(),
	}
	in := func(name string) string { return filepath.Join(s.Project, name) }
	want := Server{
		Args: []string{"U", "--header-file", in("h.txt"), "--ca-file=" + filepath.Join(s.Home, "ca.pem"), "--static-oauth-client-info", "@" + in("c.json"), "--client-key", "${userHome}/k"},
		Env:  map[string]string{"https_proxy": "http://p", "NO_PROXY": "a", "SSL_CERT_FILE": in("ca.pem"), "MCP_REMOTE_CONFIG_DIR": "work"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestARelativeHeaderCommandIsFoundFromAnywhere(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the script needs sh")
	}
	s := scratch(t, "linux", nil)
	s.Project = filepath.Join(s.Project, "it's $here")
	write(t, filepath.Join(s.Project, "token"), "#!/bin/sh\necho got $1")
	must(t, os.Chmod(filepath.Join(s.Project, "token"), 0o700))
	command := s.AbsoluteArgs([]string{"--header-command", "./token it"})[1]
	if out, err := exec.CommandContext(t.Context(), "sh", "-c", command).Output(); string(out) != "got it\n" {
		t.Errorf("%s printed %q (%v)", command, out, err)
	}
}

func TestPlaceholdersAreWrittenAsTheHostReadsThem(t *testing.T) {
	for _, c := range []struct{ id, args, env, want string }{
		{"claude-code", "U?${env:A}&${B:-b}", "{env:C}", "U?${A}&${B:-b} ${C}"},
		{"vscode", "U?${A} --header A:${A} --ca-file ${userHome}/${input:a}", "${C}", "U?${env:A} --header A:${A} --ca-file ${userHome}/${input:a} ${env:C}"},
		{"cursor", "U --header A:${env:A}", "$c", "U --header A:${env:A} $c"},
		{"opencode", "U?${env:A}", "${C}", "U?{env:A} {env:C}"},
		{"codex", "U --header A:${env:A}${V} --header-command=${B:-b}", "v", "U --header A:${A}${V} --header-command=${B:-b} v"},
		{"claude-desktop", "U?${A}", "v", "Claude Desktop is not known to fill in ${A}"},
		{"codex", "U", "${C}", "Codex is not known to fill in ${C}"},
		{"cursor", "U --header A:${A:-a}", "v", "Cursor is not known to fill in a default for ${A}"},
		{"claude-code", "U?${V}", "v", "hosts do not take ${V} from the entry's own variables"},
		{"gemini", "U", "http://me:pa$word@proxy", "Gemini CLI would not take the value of V literally"},
		{"oh-my-pi", "U", "!boom", "oh-my-pi would not take the value of V literally"},
	} {
		s, file := userFile(t, c.id, "")
		change, err := s.Install(file, Server{Name: "a", Command: tether, Args: strings.Fields(c.args), Env: map[string]string{"V": c.env}})
		if err != nil {
			if !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("%s, %s: got %v, want %s", c.id, c.args, err, c.want)
			}
		} else if got := strings.Join(append(change.New[0].Args, change.New[0].Env["V"]), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.id, got, c.want)
		}
	}
}

func TestResolve(t *testing.T) {
	server := Server{Args: []string{"${A} ${env:B} {env:B} ${C:-c}", "${input:key} ${D} ${userHome}", "--header", "${A} ${env:B}"}, Env: map[string]string{"A": "a${B}"}}
	resolved, unknown := System{Home: "/h", Flags: grammar(), Getenv: func(name string) string { return map[string]string{"B": "b"}[name] }}.Resolve(server)
	if resolved.Args[0] != "ab b b c" || resolved.Args[3] != "${A} b" || strings.Join(unknown, " ") != "${D} ${input:key}" {
		t.Errorf("got %q, and unknown %q", resolved.Args, unknown)
	}
	if got := strings.Join(server.Inherited(), " "); got != "B C D" {
		t.Errorf("inherits %s", got)
	}
}

func TestStableCommandSurvivesAnUpgrade(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	for _, c := range []struct{ name, binary, link, to, want string }{
		{"formula", "Cellar/mcp-tether/1.0/bin/mcp-tether", "bin/mcp-tether", "Cellar/mcp-tether/1.0/bin/mcp-tether", "bin/mcp-tether"},
		{"unlinked formula", "Cellar/mcp-tether/1.0/bin/mcp-tether", "opt/mcp-tether", "Cellar/mcp-tether/1.0", "opt/mcp-tether/bin/mcp-tether"},
		{"cask", "Caskroom/mcp-tether/1.0/mcp-tether", "bin/mcp-tether", "Caskroom/mcp-tether/1.0/mcp-tether", "bin/mcp-tether"},
		{"Scoop", "scoop/apps/mcp-tether/1.0/mcp-tether", "scoop/apps/mcp-tether/current", "scoop/apps/mcp-tether/1.0", "scoop/apps/mcp-tether/current/mcp-tether"},
		{"a link on PATH", "store/1.0/mcp-tether", "path/mcp-tether", "store/1.0/mcp-tether", "path/mcp-tether"},
		{"another program on PATH", "store/1.0/mcp-tether", "path/mcp-tether", "other", "store/1.0/mcp-tether"},
	} {
		root, err := filepath.EvalSymlinks(t.TempDir())
		must(t, err)
		t.Setenv("PATH", filepath.Join(root, "path"))
		for _, program := range []string{c.binary, "other"} {
			write(t, filepath.Join(root, program), "")
			must(t, os.Chmod(filepath.Join(root, program), 0o755))
		}
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, c.link)), 0o700))
		must(t, os.Symlink(filepath.Join(root, c.to), filepath.Join(root, c.link)))
		if got := StableCommand(filepath.Join(root, c.binary)); got != filepath.Join(root, c.want) {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}
