package cli

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

func credentialEnv(name string) (string, bool) {
	value, set := map[string]string{"A": "a", "SECRET": `hu"sh\`}[name]
	return value, set
}

type openedFlags struct {
	*credentialFlags
	credentials
}

func credentialsFrom(t *testing.T, args ...string) (openedFlags, error) {
	t.Helper()
	flags := &credentialFlags{}
	if _, err := kong.Must(flags).Parse(args); err != nil {
		t.Fatal(err)
	}
	server, _ := url.Parse("https://mcp.example.com/mcp")
	opened, err := flags.open(credentialSetting{server: server, root: state.Dir(t.TempDir()), lookupEnv: credentialEnv})
	return openedFlags{flags, opened}, err
}

func TestBadCredentialFlagsAreNamed(t *testing.T) {
	const client = `--static-oauth-client-info={"client_id":"c"}`
	for want, args := range map[string][]string{
		"--header number 2":             {"--header=A:1,2", "--header=hush"},
		"UNSET is not set":              {"--header=A: hush${UNSET}"},
		"--header-file":                 {"--header-file=missing"},
		"--header-command-timeout":      {"--header-command=true", "--header-command-timeout=0"},
		"cannot go with --device-code":  {"--no-oauth", "--device-code"},
		"choose one of":                 {"--device-code", "--client-credentials", client},
		"add --aws-service":             {"--aws"},
		"one of --aws and --google":     {"--aws-region=r", "--google"},
		"--google cannot go with --dev": {"--google-audience=a", "--device-code"},
		"sets the Authorization header": {"--google", "--header=authorization: hush"},
		"--account takes a name":        {"--account=" + strings.Repeat("hush", 30)},
		"needs --static-oauth-client":   {"--client-credentials"},
		"needs --client-credentials":    {"--token-endpoint=https://id.example.com/t"},
		"--token-endpoint: http://id.":  {"--client-credentials", client, "--token-endpoint=http://id.example.com/hush"},
		"not a JSON object":             {`--static-oauth-client-info={client_secret:hush}`},
		`no "client_id"`:                {`--static-oauth-client-info={"clientId":"hush"}`},
		`"scope" must be one string`:    {`--static-oauth-client-metadata={"scope":["a"]}`},
		"cannot set state":              {"--authorize-param=state=hush"},
		"KEY=VALUE":                     {"--authorize-param=hush"},
		"--resource must":               {"--resource=example.com"},
		"--callback-path":               {"--callback-path=cb"},
		"--host must":                   {"--host=localhost:80"},
		"--auth-success-url":            {"--auth-success-url=javascript:1"},
		"--client-metadata-url":         {"--client-metadata-url=https://app.example.com/"},
		"no private key":                {client, "--private-key-file=" + os.DevNull},
		"must hold one token":           {"--jwt-bearer-file=" + os.DevNull},
		"--idp-id-token-file go togeth": {"--idp-client-id=c"},
	} {
		if _, err := credentialsFrom(t, args...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}

func TestClientInfoFileAsPeopleSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "client.json")
	if err := os.WriteFile(path, []byte("\ufeff{\r\n// mine\r\n\"client_id\": \"c\", \"client_secret\": \"${SECRET}\",\r\n}"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags, err := credentialsFrom(t, "--static-oauth-client-info", "@"+path, "--resource", "",
		"--static-oauth-client-metadata", `{"scope":"a b","token_endpoint_auth_method":"client_secret_post"}`)
	if err != nil {
		t.Fatal(err)
	}
	got, _ := flags.OAuth.config(credentialEnv)
	if got.Client.ID != "c" || got.Client.Secret != `hu"sh\` || got.Client.AuthMethod != "client_secret_post" || len(got.Scopes) != 2 || !got.OmitResource {
		t.Errorf("got %+v", got)
	}
}

func TestIdentityFollowsWhoTheUserIs(t *testing.T) {
	seen := map[string]int{}
	for person, commandLines := range [][]string{
		{"", "--device-code", "--host=127.0.0.1 --auth-timeout=5 --assume-pkce", "--no-oauth", "--account=work"},
		{"--header=X:a --header=Y:b", "--header=y:b --header=X:${A}"},
		{"--header=X:b"},
		{"--google"},
		{"--google-audience=a", "--google --google-audience=a"},
		{"--aws-service=s", "--aws --aws-service=s"},
		{"--aws-service=s --aws-profile=p"},
		{"--header-command=token"},
		{"--resource=https://one.example.com"},
		{"--authorize-param=audience=one"},
		{"--scope=a --scope=b", "--scope=b --scope=a"},
		{`--static-oauth-client-info={"client_id":"c"}`, `--static-oauth-client-info={"client_id":"c","client_secret":"new"}`},
		{`--static-oauth-client-info={"client_id":"c"} --client-credentials`},
	} {
		for i, line := range commandLines {
			flags, err := credentialsFrom(t, strings.Fields(line)...)
			if err != nil {
				t.Fatal(err)
			}
			identity := flags.identity
			if owner, known := seen[identity]; known != (i > 0) || known && owner != person {
				t.Errorf("%q has the wrong identity", line)
			}
			seen[identity] = person
		}
	}
}

// A sign-in is found again by these names alone, so a change to them signs every user out.
func TestNamesOfAStoredSignInStayTheSame(t *testing.T) {
	if got := filepath.ToSlash(string(state.Dir("root").Server("https://mcp.example.com/mcp"))); got != "root/servers/b1851fa966447cfc1d84" {
		t.Errorf("the server's folder is %s", got)
	}
	for line, want := range map[string]string{
		"": "43e10693787a134bd42c",
		"--header=X:a --header-command=token --scope=a --resource=urn:r --authorize-param=k=v --use-id-token " +
			`--authorization-server=https://id.example.com --static-oauth-client-info={"client_id":"c"} --client-metadata-url=https://app.example.com/c`: "dfdfeda4ec74bf91df05",
		`--client-credentials --static-oauth-client-info={"client_id":"c"} --token-endpoint=https://id.example.com/t --disable-resource-parameter`: "483aee1beb515f3fe1a0",
	} {
		flags, err := credentialsFrom(t, strings.Fields(line)...)
		if err != nil {
			t.Fatal(err)
		}
		if got := flags.identity; got != want {
			t.Errorf("%q has the identity %s, want %s", line, got, want)
		}
	}
}

func TestRejectionAtACloudsURLNamesItsFlag(t *testing.T) {
	if got := new(credentialFlags).advice(&url.URL{Host: "id.lambda-url.eu-west-1.on.aws"}); !strings.Contains(string(got), "--aws") {
		t.Error(got)
	}
}
