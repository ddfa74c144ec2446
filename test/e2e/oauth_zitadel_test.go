//go:build interop

package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A zitadelSite is the provider of zitadel/oidc, which has no dynamic registration, and an MCP
// server that asks it who holds each token.
type zitadelSite struct {
	t              *testing.T
	home           *rig.Home
	issuer, server string
	port           string // of the registered redirect URI

	mu      sync.Mutex
	expired map[string]bool // by the Authorization header, for all that were seen
}

func serveZitadel(t *testing.T, program string) *zitadelSite {
	address, callback := rig.FreeAddress(t), rig.FreeAddress(t)
	s := &zitadelSite{t: t, home: rig.NewHome(t), issuer: "http://" + address + "/", expired: map[string]bool{}}
	s.port = strings.TrimPrefix(callback, "127.0.0.1:")
	rig.Serve(t, s.home.Program(program, address, "http://localhost:"+s.port+"/oauth/callback"), address)

	server := mcp.NewServer(&mcp.Implementation{Name: "mirror", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("User")}}}, nil, nil
	})
	mux, guarded := http.NewServeMux(), mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	const metadata = "/.well-known/oauth-protected-resource/mcp"
	mux.HandleFunc(metadata, func(w http.ResponseWriter, _ *http.Request) {
		oauthtest.Reply(w, http.StatusOK, rig.Object{"resource": s.server, "authorization_servers": s.issuer, "scopes_supported": []string{"openid", "profile"}})
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		authorization := r.Header.Get("Authorization")
		s.mu.Lock()
		expired := s.expired[authorization]
		s.expired[authorization] = expired
		s.mu.Unlock()
		if user := s.holder(authorization); user != "" && !expired {
			r.Header.Set("User", user)
			guarded.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+metadata+`"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	s.server = serveMCP(t, mux)
	return s
}

// holder returns "" for a token that the provider does not honour.
func (s *zitadelSite) holder(authorization string) string {
	var user struct {
		Name string `json:"preferred_username"`
	}
	request, _ := http.NewRequest(http.MethodGet, s.issuer+"userinfo", nil)
	request.Header.Set("Authorization", authorization)
	if response, err := http.DefaultClient.Do(request); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&user)
	}
	return user.Name
}

func (s *zitadelSite) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for token := range s.expired {
		s.expired[token] = true
	}
}

// login fills in the provider's form.
func (s *zitadelSite) login(user string, args []string) {
	login := rig.Start(s.t, s.home.Command(append([]string{"login"}, args...)...))
	form, err := http.Get(awaitSignInAddress(s.t, login))
	rig.Check(s.t, err)
	defer form.Body.Close()
	page, err := http.PostForm(s.issuer+"login/username", url.Values{"id": form.Request.URL.Query()["authRequestID"], "username": {user}, "password": {"verysecure"}})
	rig.Check(s.t, err)
	defer page.Body.Close()
	if code := login.Wait(); code != 0 {
		s.t.Fatalf("login exited with %d: %s", code, login.Stderr())
	}
}

func expectUsers(t *testing.T, users map[*rig.Host]string) {
	calls := map[*rig.Host]rig.Pending{}
	for host := range users {
		calls[host] = host.Send("tools/call", rig.Tool("whoami", rig.Object{}))
	}
	for host, call := range calls {
		if got := call.Wait().Text(); got != users[host] {
			t.Fatalf("got %q, want %q", got, users[host])
		}
	}
}

func TestZitadelWithTwoAccounts(t *testing.T) {
	program := filepath.Join(t.TempDir(), "zitadel")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-C", "testdata/zitadel", "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for name, client := range map[string]string{"public": `{"client_id":"native"}`, "confidential": `{"client_id":"web","client_secret":"secret"}`} {
		t.Run(name, func(t *testing.T) {
			site, hosts := serveZitadel(t, program), map[*rig.Host]string{}
			args := []string{site.server, site.port, "--static-oauth-client-info", client}
			for account, user := range map[string]string{"work": "test-user@127.0.0.1", "home": "test-user2"} {
				args := append([]string{"--account", account}, args...)
				site.login(user, args)
				hosts[site.home.Connect(args...)], hosts[site.home.Connect(args...)] = user, user
			}
			for range 3 { // the provider rotates refresh tokens
				site.expire()
				expectUsers(t, hosts)
			}
			for host := range hosts {
				host.Close()
			}
			for _, account := range []string{"work", "home"} {
				rig.Mentions(t, site.home.Run(append([]string{"logout", "--account", account}, args...)...).Stdout, "revoked and deleted")
			}
			for token := range site.expired {
				if user := site.holder(token); user != "" {
					t.Errorf("a token of %s outlived the logout", user)
				}
			}
		})
	}
}
