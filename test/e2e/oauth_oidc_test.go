//go:build interop

package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// An oidcSite is npm's oidc-provider, and an MCP server that asks it about every token.
type oidcSite struct {
	t              *testing.T
	home           *rig.Home
	folder         string
	issuer, server string
}

// serveOIDC starts both. scheme, Bearer or DPoP, is the only one that the MCP server takes.
func serveOIDC(t *testing.T, scheme string) *oidcSite {
	address := rig.FreeAddress(t)
	s := &oidcSite{t: t, home: rig.NewHome(t), folder: rig.NPM(t, "testdata/oidc"), issuer: "http://" + address}
	rig.Serve(t, s.home.Program("node", filepath.Join(s.folder, "provider.mjs"), strings.TrimPrefix(address, "127.0.0.1:")), address)

	mux, server := http.NewServeMux(), greeter()
	mux.HandleFunc("/.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		oauthtest.Reply(w, http.StatusOK, rig.Object{
			"resource": s.server, "authorization_servers": []string{s.issuer}, "scopes_supported": []string{"openid", "tools"},
		})
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		var token struct {
			Active   bool
			Audience string `json:"aud"`
			Type     string `json:"token_type"`
		}
		if sent, ok := strings.CutPrefix(r.Header.Get("Authorization"), scheme+" "); ok {
			response, err := http.PostForm(strings.Replace(s.issuer, "//", "//mcp-server:secret@", 1)+"/token/introspection", url.Values{"token": {sent}})
			if err == nil {
				defer response.Body.Close()
				_ = json.NewDecoder(response.Body).Decode(&token) // a bad reply leaves the token inactive
			}
		}
		if !token.Active || token.Audience != s.server || token.Type != scheme {
			w.Header().Set("WWW-Authenticate", scheme)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	})
	s.server = serveMCP(t, mux)
	return s
}

// browse has Chromium approve or deny the process's sign-in, and checks the page where it ends.
func (s *oidcSite) browse(process *rig.Process, decision, lastPage string) {
	s.t.Helper()
	outcome := rig.Run(s.t, s.home.Program("node", filepath.Join(s.folder, "person.mjs"), decision, awaitSignInAddress(s.t, process)))
	if !strings.Contains(outcome.Stdout, lastPage) {
		s.t.Fatalf("the browser did not end on %q: %+v", lastPage, outcome)
	}
}

func (s *oidcSite) counts() (counts map[string]int) {
	response, err := http.Get(s.issuer + "/counts")
	rig.Check(s.t, err)
	defer response.Body.Close()
	rig.Check(s.t, json.NewDecoder(response.Body).Decode(&counts))
	return counts
}

// staysSignedIn calls through two copies until the token has rotated twice more, then logs out.
// oidc-provider revokes a grant whose spent refresh token comes back.
func (s *oidcSite) staysSignedIn(grant string) {
	s.t.Helper()
	hosts := []*rig.Host{s.home.Connect(s.server), s.home.Connect(s.server)}
	target := s.counts()["refresh_token"] + 2
	rig.Eventually(s.t, "two rotations", func() bool {
		first, second := sendGreeting(hosts[0]), sendGreeting(hosts[1])
		expectGreeting(s.t, first)
		expectGreeting(s.t, second)
		return s.counts()["refresh_token"] >= target
	})
	for _, host := range hosts {
		host.Close()
	}
	s.expectCounts(map[string]int{"registration": 1, grant: 1})
	if outcome := s.home.Run("logout", s.server); outcome.Code != 0 || !strings.Contains(outcome.Stdout, "revoked") {
		s.t.Errorf("logout: %+v", outcome)
	}
	s.expectCounts(map[string]int{"registration": 1, grant: 1, "revoked": 1})
}

func (s *oidcSite) expectCounts(want map[string]int) {
	s.t.Helper()
	got := s.counts()
	delete(got, "refresh_token")
	if !maps.Equal(got, want) {
		s.t.Errorf("oidc-provider counted %v, want %v", got, want)
	}
}

func TestOIDCProviderInChromium(t *testing.T) {
	for _, scheme := range []string{"Bearer", "DPoP"} {
		t.Run(scheme, func(t *testing.T) {
			site := serveOIDC(t, scheme)
			host := site.home.Start(site.server)
			hello := host.Send("initialize", rig.Hello())
			site.browse(host.Process, "approve", "Signed in")
			if answer := hello.Wait(); answer.Failed() {
				t.Fatal(answer.Text())
			}
			host.Close()
			site.staysSignedIn("authorization_code")
		})
	}
}

func TestOIDCProviderDeviceCode(t *testing.T) {
	site := serveOIDC(t, "Bearer")
	login := rig.Start(t, site.home.Command("login", site.server, "--device-code"))
	site.browse(login, "approve", "Sign-in Success")
	if code := login.Wait(); code != 0 {
		t.Fatalf("login exited with %d", code)
	}
	site.staysSignedIn("urn:ietf:params:oauth:grant-type:device_code")
}

func TestOIDCProviderDenial(t *testing.T) {
	site := serveOIDC(t, "Bearer")
	login := rig.Start(t, site.home.Command("login", site.server))
	site.browse(login, "deny", "access_denied")
	if code := login.Wait(); code == 0 || !strings.Contains(login.Stderr(), "access_denied") {
		t.Errorf("login exited with %d: %s", code, login.Stderr())
	}
}
