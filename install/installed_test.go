package install

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func onlyEntry(t *testing.T, s System, file File) Installed {
	t.Helper()
	ours, _, err := s.Read(file)
	if err != nil || len(ours) != 1 {
		t.Fatalf("%s has the entries %v (%v)", read(t, file.Path), ours, err)
	}
	return ours[0]
}

func TestReadFindsTheBridgeBehindAnyLauncher(t *testing.T) {
	for content, want := range map[string]string{
		entryFor(tether, "U", "--debug"):                                          `["U" "--debug"] map[]`,
		entryFor("npx", "-y", "mcp-tether@1.2", "U"):                              `["U"] map[]`,
		entryFor("env", "A=b", "mcp-tether", "U"):                                 `["U"] map["A":"b"]`,
		entryFor("mcp-tether U --header 'A: b'"):                                  `["U" "--header" "A: b"] map[]`,
		entryFor("cmd", "/c", "cd", ".", "&&", `C:\a b\mcp-tether.exe`, "U?a^&b"): `["U?a&b"] map[]`,
		entryFor("cmd", "/c", "mcp-tether", "U/%C3%A9%SET%", "a ^ %UNSET%"):       `["U/%C3%A9${SET}" "a ^ %UNSET%"] map[]`,
	} {
		s, file := userFile(t, "cursor", content)
		s.Getenv = func(name string) string { return map[string]string{"SET": "x"}[name] }
		if entry := onlyEntry(t, s, file); fmt.Sprintf("%q %q", entry.Args, entry.Env) != want {
			t.Errorf("%s: got %q and %q", content, entry.Args, entry.Env)
		}
	}
}

func TestReadPrefersThisProjectsLocalEntry(t *testing.T) {
	s, file := userFile(t, "claude-code", "")
	entry := func(url string) string {
		return `{"mcpServers": {"a": {"command": "mcp-tether", "args": ["` + url + `"]}}`
	}
	write(t, file.Path, fmt.Sprintf(`%s, "projects": {%q: %s}, "/other": %s}}}`, entry("user"), s.Project, entry("local"), entry("other")))
	if got := onlyEntry(t, s, file); got.Args[0] != "local" || !got.Local {
		t.Errorf("got %+v", got)
	}
}

func TestKeyIgnoresWhatBelongsToTheHost(t *testing.T) {
	s := scratch(t, "linux", nil)
	key := func(line string) string { return s.Key(Server{Args: strings.Fields(line)}) }
	if key("U?${A} --debug --header=A:b --answer-within 5") != key("--header A:b U?{env:A} --debug") {
		t.Error("one bridge has two keys")
	}
	if key("U --header A:b --header A:c") == key("U --header A:c --header A:b") {
		t.Error("the later header wins, so the order counts")
	}
}

func TestAnswerWithinComesFromTheUserTheEntryOrTheTable(t *testing.T) {
	s := scratch(t, "linux", nil)
	for _, c := range []struct{ id, args, earlier, want string }{
		{"codex", "U", "", "U --answer-within 50s"},
		{"claude-desktop", "U", "V --answer-within=3m", "U --answer-within=3m"},
		{"claude-desktop", "U --answer-within 1", "V --answer-within 2", "U --answer-within 1"},
		{"claude-code", "U", "", "U"},
	} {
		got := s.ForHost(hostCalled(c.id), Server{Args: strings.Fields(c.args)}, Server{Args: strings.Fields(c.earlier)})
		if strings.Join(got.Args, " ") != c.want {
			t.Errorf("%+v: got %q", c, got.Args)
		}
	}
}

func TestMerge(t *testing.T) {
	g := grammar()
	split := func(line string) Arguments { return g.Split(strings.Fields(line)) }
	got := g.Merge(split("U --proxy a --header A:1 --ignore-tool x --header=a:2 --debug"), split("--proxy=b --header a:3 --header B:4 --ignore-tool x --ignore-tool y --debug"))
	if want := "U --proxy=b --header a:3 --ignore-tool x --debug --header B:4 --ignore-tool y"; strings.Join(got.Words(), " ") != want {
		t.Errorf("got %q", got.Words())
	}
}

// Each host's entry goes from no variables to two, to one other, and back.
func TestUpdateInEveryHost(t *testing.T) {
	for _, host := range Hosts() {
		s, file := userFile(t, host.ID, "")
		install(t, s, file, example())
		for _, env := range []map[string]string{{"A": "1", "B": "x y"}, {"B": "2"}, {}} {
			server := onlyEntry(t, s, file).Server
			server.Args, server.Env = []string{"U", "--header", fmt.Sprint("A: ${V", len(env), "}")}, env
			change, err := s.Update(file, server)
			apply(t, change, err)
			if got := onlyEntry(t, s, file); !slices.Equal(got.Args, server.Args) || !maps.Equal(got.Env, env) {
				t.Errorf("%s: got %s", host.ID, read(t, file.Path))
			}
			if again, err := s.Update(file, server); err != nil || !again.Empty() {
				t.Errorf("%s: a second update changes something (%v)", host.ID, err)
			}
		}
		if content := read(t, file.Path); host.ID == "codex" && !strings.Contains(content, `env_vars = ["V2", "V1", "V0"]`) {
			t.Errorf("Codex would not pass the variables on: %s", content)
		}
	}
}

func TestUpdateKeepsTheRestOfTheEntry(t *testing.T) {
	for before, after := range map[string]string{
		entryFor("npx", "mcp-tether", "V"):       entryFor("npx", "mcp-tether", "U"),
		entryFor("cmd", "/c", "mcp-tether", "V"): entryFor("mcp-tether", "U"),
		"{\"mcpServers\": {\"a\": {\n \"command\": \"mcp-tether\", // why\n \"args\": [\"V\"], \"autoApprove\": [\"x\"]}}}": "{\"mcpServers\": {\"a\": {\n \"command\": \"mcp-tether\", // why\n \"args\": [\"U\"], \"autoApprove\": [\"x\"]}}}",
	} {
		s, file := userFile(t, "cursor", before)
		change, err := s.Update(file, Server{Name: "a", Args: []string{"U"}})
		if apply(t, change, err); read(t, file.Path) != after {
			t.Errorf("got  %s\nwant %s", read(t, file.Path), after)
		}
	}
}

func TestUpdateKeepsTheCommentsAmongTheArguments(t *testing.T) {
	for host, before := range map[string]string{
		"cursor": "{\"mcpServers\": {\"a\": {\"command\": \"mcp-tether\", \"args\": [\n \"U\", // production\n // \"--debug\",\n \"--header\", \"A: a\"\n]}}}",
		"codex":  "[mcp_servers.a]\ncommand = 'mcp-tether'\nargs = [\n 'U', # production\n # '--debug',\n '--header', 'A: a',\n]\n",
		"goose":  "extensions:\n  a:\n    cmd: mcp-tether\n    args:\n      - U # production\n      # - --debug\n      - --header\n      - 'A: a'\n",
	} {
		for _, line := range []string{"U|--header|A: a|--header|B: b", "U|--aws|--header|A: a", "V|--header|A: b", "U|--aws", "U"} {
			s, file := userFile(t, host, before)
			args := strings.Split(line, "|")
			change, err := s.Update(file, Server{Name: "a", Args: args})
			apply(t, change, err)
			if after := read(t, file.Path); !slices.Equal(onlyEntry(t, s, file).Args, args) || !strings.Contains(after, "production") || !strings.Contains(after, "--debug") {
				t.Errorf("%s to %s: got %s", host, line, after)
			}
		}
	}
}

func TestSealTakesOutEverySecretAndNothingElse(t *testing.T) {
	s := scratch(t, "linux", nil)
	keep := func(value string) string { return "<" + value + ">" }
	for line, want := range map[string]string{
		"https://a.example/mcp?key=k3y&a=b":                                                  "https://a.example/<mcp?key=k3y&a=b>",
		"https://me:pw@a.example/mcp":                                                        "<https://me:pw@a.example/mcp>",
		"https://a.example?a=${A}&token=k3y":                                                 "https://a.example?a=${A}<&token=k3y>",
		"--header|Authorization: Bearer a.b+c/d":                                             "--header|Authorization: <Bearer a.b+c/d>",
		"--header=X-Key:${KEY:-k3y}":                                                         "--header=X-Key:${KEY:-<k3y>}",
		"--proxy|me:pw@proxy:3128":                                                           "--proxy|<me:pw@proxy:3128>",
		"--authorize-param|api_key=k3y":                                                      "--authorize-param|api_key=<k3y>",
		`--static-oauth-client-info|{"client_secret": "k3y"}`:                                `--static-oauth-client-info|<{"client_secret": "k3y"}>`,
		`--header-command|echo "X-Api-Key: hush"`:                                            `--header-command|<echo "X-Api-Key: hush">`,
		"--header-command|curl -u me:hush idp":                                               "--header-command|<curl -u me:hush idp>",
		"--header-command|API_TOKEN=hush get":                                                "--header-command|<API_TOKEN=hush get>",
		"--header-command|get --password hush":                                               "--header-command|<get --password hush>",
		"--resource|https://a.example/?key=k3y":                                              "--resource|<https://a.example/?key=k3y>",
		`--header-command|echo "cf-access-token: $(cloudflared access token -app=a)"`:        "",
		`--header-command|echo "X-Token: Bearer $(get --token-file=/a/token --secret=name)"`: "",
		"--header|X-Team: blue|--header|X-Key: ${KEY}":                                       "",
		"--resource|https://a.example/0a1b2c3d0a1b2c3d0a1b2c":                                "",
		"--header|X-Key: tether-secret:abcdefghijklmnop":                                     "",
	} {
		if want == "" {
			want = line
		}
		if got := strings.Join(s.Seal(Server{Args: strings.Split(line, "|")}, keep).Args, "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	env := map[string]string{"TOKEN": "k3y", "https_proxy": "http://me:pw@p", "AWS_ROLE_SESSION_NAME": "me", "MCP_TETHER_HOME": "/0a1b2c3d0a1b2c3d0a1b2c"}
	got := s.Seal(Server{Env: env}, keep).Env
	if env["TOKEN"], env["https_proxy"] = "<k3y>", "<http://me:pw@p>"; !maps.Equal(got, env) {
		t.Errorf("got %v", got)
	}
}

func TestAuthorizeParamIsJudgedByItsValueToo(t *testing.T) {
	const id, key = "0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f", "ZjQ4NzA5YjMtYWJj9xQ2Lm"
	s := scratch(t, "linux", nil)
	for pair, secret := range map[string]bool{
		"invite=" + key:                         true,
		"invite=" + id:                          true,
		"hint=Bearer hush":                      true,
		"next=https://me:pw@a.example":          true,
		"next=https://a.example/" + key:         true,
		"audience=https://a.example/?key=k3y":   true,
		"session_id=hush":                       true,
		"prompt=consent":                        false,
		"invite=${INVITE}":                      false,
		"next=https://a.example/welcome":        false,
		"audience=https://a.example/" + id:      false,
		"aud=https://a.example/r4/" + id:        false,
		"identity_provider=" + id:               false,
		"idp_identifier=" + id:                  false,
		"orgID=" + id:                           false,
		"p=B2C_1_SignUpSignInFlow":              false,
		"resource=api://" + id:                  false,
		"tenant=" + id:                          false,
		"tenantId=" + id:                        false,
		"domain_hint=" + id:                     false,
		"organization=org_W30ZGb1qXa2cD3ef":     false,
		"login_hint=ada1x2lovelace1815@a.local": false,
	} {
		want := pair
		if name, _, _ := strings.Cut(pair, "="); secret {
			want = name + "=kept"
		}
		if got := s.Seal(Server{Args: []string{"--authorize-param", pair}}, func(string) string { return "kept" }).Args[1]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAVariableIsAsSecretAsItsPlaceInTheArguments(t *testing.T) {
	got := scratch(t, "linux", nil).Seal(Server{
		Args: []string{
			"--header", "Authorization: Bearer ${A}", "--header", "X-Key:${env:B}", "--header", "X-Team: ${TEAM}",
			"--static-oauth-client-info", `{"client_id": "${ID}", "client_secret": "${C}"}`, "--header", "X-Key: ${FAR}",
		},
		Env: map[string]string{"A": "hush", "B": "/hush", "C": "hush", "DB_PASS": "hush", "TEAM": "blue", "ID": "me", "FAR": "${HOSTS}"},
	}, func(string) string { return "kept" }).Env
	want := map[string]string{"A": "kept", "B": "kept", "C": "kept", "DB_PASS": "kept", "TEAM": "blue", "ID": "me", "FAR": "${HOSTS}"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestUpdateDropsALauncherThatStandsInTheWay(t *testing.T) {
	const reference = "tether-secret:abcdefghijklmnop"
	for _, c := range []struct {
		before      string
		env         map[string]string
		wantCommand string
	}{
		{entryFor("env", "KEY=hush", "B=b", Program, "U"), map[string]string{"KEY": reference, "B": "b"}, Program},
		{entryFor("env", "KEY=hush", Program, "U"), nil, Program},
		{entryFor("env", "B=b", Program, "U"), map[string]string{"B": "b"}, "env"},
		{entryFor("npx", "-y", Program, "U"), map[string]string{"HTTPS_PROXY": reference}, tether},
	} {
		s, file := userFile(t, "cursor", c.before)
		change, err := s.Update(file, Server{Name: "a", Args: []string{"U"}, Env: c.env})
		apply(t, change, err)
		ours, _, err := s.Read(file)
		must(t, err)
		if after := read(t, file.Path); strings.Contains(after, "hush") || !maps.Equal(ours[0].Env, c.env) || !strings.Contains(after, `"`+c.wantCommand+`"`) {
			t.Errorf("%s became %s", c.before, after)
		}
	}
}

func TestACloudsVariablesAreCarriedOnlyWithItsFlag(t *testing.T) {
	s := scratch(t, "linux", nil)
	s.Getenv = func(name string) string {
		return map[string]string{"AWS_REGION": "r", "AWS_SECRET_ACCESS_KEY": "k", "GOOGLE_APPLICATION_CREDENTIALS": "g.json"}[name]
	}
	for flag, want := range map[string]map[string]string{
		"--debug":           {},
		"--aws":             {"AWS_REGION": "r", "AWS_SECRET_ACCESS_KEY": "k"},
		"--aws-profile":     {"AWS_REGION": "r"},
		"--google-audience": {"GOOGLE_APPLICATION_CREDENTIALS": filepath.Join(s.Project, "g.json")},
	} {
		if got := s.SettingsFor(Arguments{{Flag: flag}}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v", flag, got)
		}
	}
}

func TestAbsoluteOnWindows(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("elsewhere a backslash is a plain character")
	}
	s := System{Home: `C:\Users\a`, Project: `D:\src`}
	for path, want := range map[string]string{`~\f`: `C:\Users\a\f`, `\dir\f`: `D:\dir\f`, `/dir/f`: `D:\dir\f`, `f`: `D:\src\f`, `\\nas\share\f`: `\\nas\share\f`} {
		if got := s.Absolute(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAFileThatTheHostHoldsOpenIsExplained(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("other systems replace an open file")
	}
	s, file := userFile(t, "cursor", "{}")
	held, err := os.Open(file.Path)
	must(t, err)
	defer held.Close()
	change, err := s.Install(file, example())
	must(t, err)
	if _, err := change.Apply(t.Context()); err == nil || !strings.Contains(err.Error(), "quit it") {
		t.Errorf("got %v", err)
	}
}

func TestACallersOwnHostGetsNoPanic(t *testing.T) {
	s, own := scratch(t, "linux", nil), Host{ID: "mine"}
	if snippet, err := s.Snippet(own, example()); err != nil || !strings.Contains(snippet, "mcpServers") {
		t.Errorf("got %s, %v", snippet, err)
	}
	file := File{Host: own, Path: filepath.Join(s.Home, "a.json")}
	_, installing := s.Install(file, example())
	_, migrating := s.Migrate(file, Migration{Native: true})
	if installing == nil || migrating == nil {
		t.Errorf("got %v and %v", installing, migrating)
	}
}

// Whatever a person has made of an entry, it is passed over, refused or edited so that it reads back.
func TestOddEntries(t *testing.T) {
	values := []string{
		`null`, `1`, `""`, `" "`, `[]`, `{}`, `[""]`, `[[], {}]`, `"mcp-remote"`, `"mcp-tether"`, `"cmd"`, `"npx mcp-remote U"`, `"https://a.example"`,
		`["mcp-remote", "U"]`, `["mcp-tether", "U"]`, `["/c", ""]`, `["/c", "mcp-tether", "U"]`, `{"A": "b"}`, `{"path": "mcp-tether"}`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	s, file := userFile(t, "cursor", "")
	for range 300 {
		var members []string
		for _, key := range []string{"command", "args", "env", "url", "headers", "transport"} {
			if random.IntN(3) > 0 {
				members = append(members, fmt.Sprintf("%q: %s", key, values[random.IntN(len(values))]))
			}
		}
		content := `{"mcpServers": {"a": {` + strings.Join(members, ", ") + `}}}`
		write(t, file.Path, content)
		migration, err := s.Migrate(file, Migration{Command: tether, Native: true})
		must(t, err)
		update, _ := s.Update(file, Server{Name: "a", Args: []string{"V"}, Env: map[string]string{"B": "c"}})
		for _, change := range []*Change{migration, update} {
			if change != nil && !change.Empty() {
				write(t, file.Path, string(change.after))
				if entry := onlyEntry(t, s, file); len(entry.Args) == 0 {
					t.Fatalf("%s became %s", content, change.after)
				}
			}
		}
	}
}

func TestUpdateOfYAMLThatCannotBeEditedWordByWord(t *testing.T) {
	const entry = "extensions:\n  a:\n    cmd: mcp-tether\n    args:"
	for before, refused := range map[string]bool{
		entry + "\n      - U\n      - --header-command\n      - >-\n        get one\n    enabled: true\n": false,
		"u: &u U\n" + entry + " [*u, --debug]\n":                                                          false,
		entry + " &x [U, --debug]\n  b:\n    cmd: z\n    args: *x\n":                                      true,
	} {
		s, file := userFile(t, "goose", before)
		args := []string{"V", "--header-command", "get two"}
		change, err := s.Update(file, Server{Name: "a", Args: args})
		if (err != nil) != refused {
			t.Fatalf("%s: %v", before, err)
		} else if !refused && !slices.Equal(apply(t, change, err).New[0].Args, args) {
			t.Errorf("%s became %s", before, read(t, file.Path))
		}
	}
}
