//go:build interop

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func mcpRemoteFolder(t *testing.T) string {
	return filepath.Join(rig.NPM(t, "../bench/testdata/mcp-remote"), "node_modules", "mcp-remote", "dist")
}

// compareWithMCPRemote starts both bridges with the same arguments, and requires that observe sees the same.
func compareWithMCPRemote(t *testing.T, args []string, observe func(*rig.Host) string) {
	node, err := exec.LookPath("node")
	rig.Check(t, err)
	var seen []string
	for _, words := range [][]string{{node, filepath.Join(mcpRemoteFolder(t), "proxy.js")}, {rig.Binary(t)}} {
		home := rig.NewHome(t)
		home.Env = append(home.Env, "PATH="+home.Dir, "VALUE=from env") // with no PATH, neither finds a browser
		home.WriteFile("headers.txt", "# a comment\r\nX-A: ${VALUE}\r\n\r\nX-B:b: c\r\n")
		host := rig.StartHost(t, home.Program(words[0], slices.Concat(words[1:], args)...))
		seen = append(seen, observe(host))
		host.Kill()
	}
	if t.Log(seen[0]); seen[0] != seen[1] {
		t.Errorf("mcp-remote: %s\nmcp-tether: %s", seen[0], seen[1])
	}
}

func TestDropInListHasEveryFlagOfMCPRemote(t *testing.T) {
	scripts, err := filepath.Glob(filepath.Join(mcpRemoteFolder(t), "*.js"))
	rig.Check(t, err)
	var flags []string
	for _, script := range scripts {
		for _, match := range regexp.MustCompile(`"(--[a-z0-9-]+)"`).FindAllStringSubmatch(contentOf(t, script), -1) {
			flags = append(flags, match[1])
		}
	}
	slices.Sort(flags)
	expectContent(t, "../../internal/cli/testdata/mcp-remote-flags.txt", strings.Join(slices.Compact(flags), "\n")+"\n")
}

func TestDropInSendsWhatMCPRemoteSends(t *testing.T) {
	for _, line := range []string{
		"--header|X-A: ${VALUE}|--header|X-B:1|--header|X-B:2",
		"--header-file|headers.txt|--ignore-tool|GR*|--disable-cookies",
		`--header|X-A: fixed|--no-oauth|--header-command|echo "{\"X-A\": \"$MCP_REMOTE_SERVER_URL\"}"`,
		"--header|Cookie: sticky=mine|--ipv4|--transport|http-only|--protocol|legacy",
	} {
		t.Run(line, func(t *testing.T) {
			var last atomic.Pointer[http.Header]
			open := greeter()
			server := serveMCP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					last.Store(new(r.Header.Clone()))
				}
				http.SetCookie(w, &http.Cookie{Name: "sticky", Value: "1"})
				open.ServeHTTP(w, r)
			}))
			compareWithMCPRemote(t, strings.Split(server+"|"+line, "|"), func(host *rig.Host) string {
				host.Initialize()
				var listed struct{ Tools []struct{ Name string } }
				rig.Check(t, json.Unmarshal(host.MustCall("tools/list", rig.Object{}).Result, &listed))
				sent := *last.Load()
				return fmt.Sprintf("%v %q", listed.Tools, [][]string{sent["X-A"], sent["X-B"], sent["Cookie"]})
			})
		})
	}
}

func TestDropInSignsInAsMCPRemoteDoes(t *testing.T) {
	address := regexp.MustCompile(`http\S+/authorize\?\S+\n`)
	for _, line := range []string{
		"--host|localhost",
		"--host|127.0.0.1|--callback-path|/cb|--resource|https://tenant.example/",
		"--disable-resource-parameter|--authorize-param|audience=a=b|--authorize-param|prompt=login",
		"--resource||--use-id-token",
	} {
		t.Run(line, func(t *testing.T) {
			issuer := oauthtest.New()
			issuer.With(func(s *oauthtest.State) { s.Metadata = oauthtest.Object{"response_types_supported": []string{"code"}} })
			server := serveMCP(t, issuer.Guard(greeter()))
			_, port, _ := strings.Cut(rig.FreeAddress(t), ":")
			args := []string{server, port, "--static-oauth-client-info", `{"client_id": "fixed"}`, "--static-oauth-client-metadata", `{"scope": "openid a"}`}
			compareWithMCPRemote(t, append(args, strings.Split(line, "|")...), func(host *rig.Host) string {
				host.Send("initialize", rig.Hello())
				rig.Eventually(t, "a sign-in address", func() bool { return address.MatchString(host.Stderr()) || host.Exited() })
				parsed, err := url.Parse(strings.TrimSpace(address.FindString(host.Stderr())))
				rig.Check(t, err)
				query := parsed.Query()
				for _, random := range []string{"state", "code_challenge", "nonce"} {
					query.Del(random)
				}
				return fmt.Sprint(query)
			})
		})
	}
}
