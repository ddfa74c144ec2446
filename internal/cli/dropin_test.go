package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/auth/oauth"
)

// dropInCases has every flag and every documented form of mcp-remote 0.18.3: the arguments
// between "|", and the settings that they must lead to.
var dropInCases = [][2]string{
	{"URL", "url=https://a.example/sse|transport=http-first|cookies=true|ping=0s|port=0|oauth=true|connect=10s|log=info"},
	{"URL|9696", "port=9696"},
	{"http://localhost:8080/sse", "url=http://localhost:8080/sse"},
	{"http://[::1]:8080/sse", "url=http://[::1]:8080/sse"},
	{"http://internal-service.vpc/sse|--allow-http", "url=http://internal-service.vpc/sse"},

	{"URL|--header|Authorization: Bearer ${TOKEN}", "headers=map[Authorization:[Bearer t0ken]]"},
	{"URL|--header|Authorization:${TOKEN}|--header|X-List:a,b:c", "headers=map[Authorization:[t0ken] X-List:[a,b:c]]"},
	{"--header|A:1|URL|--header|A:2|3334", "headers=map[A:[2]]|port=3334"},
	{"URL|--header-file|DIR/headers.txt", "files=map[Authorization:[Bearer t0ken] X-Custom:[a]]"},
	{"URL|--header-command|helper --print|--no-oauth", "command=helper --print within 30s|oauth=false"},
	{"URL|--header-command|helper|--header-command-timeout|5", "command=helper within 5s"},

	{"URL|--debug", "log=debug"},
	{"URL|--silent", "log=disabled"},
	{"URL|--silent|--debug", "log=debug"},
	{"URL|--enable-proxy", "proxy=true"},
	{"URL|--ipv4", "ipv4=true"},
	{"URL|--disable-cookies", "cookies=false"},
	{"URL|--connect-timeout|30|--body-timeout|0", "connect=30s|body=0s"},
	{"URL|--headers-timeout|1.5|--body-timeout|600", "headersTimeout=1.5s|body=10m0s"},
	{"URL|--keep-alive", "ping=30s"},
	{"URL|--ping-interval|60", "ping=1m0s"},
	{"URL|--keep-alive|--ping-interval|60", "ping=1m0s"},
	{"URL|--ignore-tool|delete*|--ignore-tool|*account", "ignored=[delete* *account]"},
	{"URL|--transport|http-first", "transport=http-first"},
	{"URL|--transport|sse-first", "transport=sse-first"},
	{"URL|--transport|http-only", "transport=http-only"},
	{"URL|--transport|sse-only", "transport=sse-only"},
	{"URL|--protocol|auto", "legacy=false"},
	{"URL|--protocol|legacy", "legacy=true"},

	{"URL|--resource|https://tenant1.example/", "Resource=https://tenant1.example/|OmitResource=false"},
	{"URL|--resource|", "OmitResource=true"},
	{"URL|--disable-resource-parameter|--resource|https://b.example", "OmitResource=true|Resource="},
	{"URL|--authorize-param|access_type=offline|--authorize-param|a=b=c", "AuthorizeParams=map[a:b=c access_type:offline]"},
	{"URL|--skip-issuer-metadata-validation", "SkipIssuerValidation=true"},
	{"URL|--use-id-token|--static-oauth-client-metadata|{ \"scope\": \"openid email\" }", "UseIDToken=true|Scopes=[openid email]"},
	{"URL|--auth-timeout|60", "signIn=1m0s"},
	{"URL|--host|127.0.0.1|--bind-host|0.0.0.0", "callback=127.0.0.1 0.0.0.0  "},
	{"URL|--host|[::1]|--bind-host|::1", "callback=[::1] ::1  "},
	{"URL|--host|::1|--bind-host|[::1]", "callback=::1 [::1]  "},
	{"URL|--callback-path|/custom/callback", "callback=  /custom/callback "},
	{"URL|--auth-success-url|https://app.example/done", "callback=   https://app.example/done"},
	{"URL|--auth-success-url|http://app.vpc/done|--allow-http", "callback=   http://app.vpc/done"},
	{
		`URL|51001|--host|localhost|--callback-path|/|--static-oauth-client-info|{"client_id":"id"}|--authorization-server|https://login.example/tenant/v2.0`,
		"port=51001|callback=localhost  / |client=id  |AuthorizationServer=https://login.example/tenant/v2.0",
	},
	{"URL|--static-oauth-client-info|@DIR/client info.json", "client=id t0ken "},
	{"URL|--static-oauth-client-metadata|@DIR/metadata.json", "Scopes=[a b]|ClientMetadata=map[scope:a b software_id:x]"},
	{`URL|--static-oauth-client-metadata|{ "token_endpoint_auth_method": "client_secret_post" }`, "client=  client_secret_post"},
	{"URL|3334|--client-metadata-url|https://client.example/metadata", "port=3334|ClientMetadataURL=https://client.example/metadata"},
	{"URL|--device-code", "DeviceCode=true"},
	{
		`URL|--client-credentials|--token-endpoint|https://auth.example/token|--static-oauth-client-info|{"client_id":"id","client_secret":"${TOKEN}"}` +
			`|--static-oauth-client-metadata|{"scope":"r w","token_endpoint_auth_method":"client_secret_basic"}`,
		"ClientCredentials=true|TokenEndpoint=https://auth.example/token|client=id t0ken client_secret_basic|Scopes=[r w]",
	},
}

// dropInSettings runs a command line up to the first request, and describes what it has set up.
func dropInSettings(t *testing.T, line string) (map[string]any, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"headers.txt":      "# a comment\r\nAuthorization: Bearer ${TOKEN}\r\n\r\nX-Custom: a\r\n",
		"client info.json": `{"client_id": "id", "client_secret": "${TOKEN}", "redirect_uris": []}`,
		"metadata.json":    `{"scope": "a b", "software_id": "x"}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	con := &console{stderr: io.Discard, lookupEnv: func(name string) (string, bool) {
		value, set := map[string]string{"TOKEN": "t0ken", "MCP_TETHER_HOME": dir}[name]
		return value, set
	}}
	flags, err := parseBridgeFlags(strings.Split(strings.NewReplacer("URL", "https://a.example/sse", "DIR", dir).Replace(line), "|"))
	if err != nil {
		return nil, err
	}
	config, err := flags.configure(con, flags.logger(io.Discard, zerolog.InfoLevel))
	if err != nil {
		return nil, err
	}
	defer closeCredentials(config)
	opened := credentialsOf(config)
	signIn, _ := flags.OAuth.config(con.lookupEnv)
	grant, forClient := signIn.Grant.(oauth.ClientCredentials)
	return map[string]any{
		"url": config.URL, "port": flags.CallbackPort, "transport": config.Transports, "legacy": config.LegacyOnly,
		"cookies": !config.NoCookies, "ping": config.PingInterval, "ignored": config.IgnoreTools, "log": config.Log.GetLevel(),
		"proxy": config.Transport.Proxy != nil, "ipv4": flags.IPv4, "body": config.BodyTimeout,
		"connect": config.Transport.TLSHandshakeTimeout, "headersTimeout": config.Transport.ResponseHeaderTimeout,
		"headers": opened.Chain[1], "files": opened.Chain[2].(*auth.File).Headers(), "oauth": opened.signIn != nil,
		"command":  fmt.Sprint(flags.HeaderCommand, " within ", time.Duration(flags.HeaderCommandTimeout)),
		"callback": strings.Join([]string{signIn.Callback.Host, signIn.Callback.BindHost, signIn.Callback.Path, signIn.Callback.SuccessURL}, " "),
		"client":   signIn.Client.ID + " " + signIn.Client.Secret + " " + signIn.Client.AuthMethod, "signIn": signIn.SignInTimeout,
		"Resource": signIn.Resource, "OmitResource": signIn.OmitResource, "AuthorizeParams": signIn.AuthorizeParams,
		"SkipIssuerValidation": signIn.SkipIssuerValidation, "UseIDToken": signIn.UseIDToken, "Scopes": signIn.Scopes,
		"AuthorizationServer": signIn.AuthorizationServer, "ClientMetadata": signIn.ClientMetadata,
		"ClientMetadataURL": signIn.ClientMetadataURL, "DeviceCode": signIn.Grant == oauth.DeviceCode{},
		"ClientCredentials": forClient, "TokenEndpoint": grant.TokenEndpoint,
	}, nil
}

func TestDropInInvocationsKeepTheirMeaning(t *testing.T) {
	for _, c := range dropInCases {
		settings, err := dropInSettings(t, c[0])
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		for setting := range strings.SplitSeq(c[1], "|") {
			if name, want, _ := strings.Cut(setting, "="); fmt.Sprint(settings[name]) != want {
				t.Errorf("%s: %s is %q, want %q", c[0], name, fmt.Sprint(settings[name]), want)
			}
		}
	}
}

func TestDropInRefusesWhatMCPRemoteRefuses(t *testing.T) {
	for line, cause := range map[string]string{
		"http://internal-service.vpc/sse":                 "--allow-http",
		"URL|--header-file|DIR/missing.txt":               "missing.txt",
		"URL|--no-oauth|--device-code":                    "--device-code",
		"URL|--authorize-param|state=1":                   "state",
		"URL|--authorize-param|audience":                  "--authorize-param",
		"URL|--resource|tenant":                           "--resource",
		"URL|--token-endpoint|https://auth.example/token": "--client-credentials",
		"URL|--authorization-server|http://login.example": "--authorization-server",
		"URL|--static-oauth-client-info|{client_id}":      "--static-oauth-client-info",
	} {
		if _, err := dropInSettings(t, line); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error about %s", line, err, cause)
		}
	}
}

func TestDropInKeepsAccountsApartByConfigDir(t *testing.T) {
	identity := func(dir string) string {
		return identify(oauth.Config{}, nil, "", func(name string) (string, bool) { return dir, name == "MCP_REMOTE_CONFIG_DIR" })
	}
	if identity("work") == identity("private") {
		t.Error("two entries would share one sign-in")
	}
}

// An interop test compares the same list with mcp-remote's source.
func TestDropInCasesCoverEveryFlag(t *testing.T) {
	listed, err := os.ReadFile("testdata/mcp-remote-flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	for flag := range strings.FieldsSeq(string(listed)) {
		if flag == "--help" || flag == "--version" {
			var out strings.Builder
			if code := execute(t.Context(), []string{"https://a.example", flag}, &console{stdout: &out}); code != 0 || out.Len() == 0 {
				t.Errorf("%s exits with %d and prints %q", flag, code, &out)
			}
		} else if !slices.ContainsFunc(dropInCases, func(c [2]string) bool { return slices.Contains(strings.Split(c[0], "|"), flag) }) {
			t.Errorf("no case has %s", flag)
		}
	}
}
