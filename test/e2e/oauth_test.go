package e2e

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// greeter is an MCP server with sessions and one tool, which is a write.
func greeter() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "hello"}}}, nil, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// guardCalls leaves the handshake and the lists open to anyone.
func guardCalls(issuer *oauthtest.Issuer, server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.URL.Path == "/mcp" && !bytes.Contains(body, []byte("tools/call")) {
			server.ServeHTTP(w, r)
		} else { // with lists open to all, only this shows that the 401 is no tool's
			issuer.With(func(s *oauthtest.State) {
				s.Challenge = `resource_metadata="http://` + r.Host + `/.well-known/oauth-protected-resource/mcp"`
			})
			issuer.Guard(server).ServeHTTP(w, r)
		}
	})
}

func serveMCP(t *testing.T, handler http.Handler) (url string) {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return site.URL + "/mcp"
}

func sendGreeting(host *rig.Host) rig.Pending {
	return host.Send("tools/call", rig.Tool("greet", rig.Object{}))
}

func expectGreeting(t *testing.T, pending rig.Pending) {
	t.Helper()
	if answer := pending.Wait(); answer.Failed() || !strings.HasPrefix(answer.Text(), "hello") {
		t.Fatalf("the call failed: %s", answer.Text())
	}
}

func signInAddresses(process *rig.Process) (addresses []string) {
	for _, match := range regexp.MustCompile(`(?m)^To sign in to .*: (http\S+)\n`).FindAllStringSubmatch(process.Stderr(), -1) {
		addresses = append(addresses, match[1])
	}
	return addresses
}

func awaitSignInAddress(t *testing.T, process *rig.Process) string {
	t.Helper()
	rig.Eventually(t, "a sign-in address on stderr", func() bool { return len(signInAddresses(process)) > 0 })
	return signInAddresses(process)[0]
}

// approveSignIn stands in for a browser, for an issuer that asks nothing.
func approveSignIn(t *testing.T, process *rig.Process) {
	t.Helper()
	response, err := http.Get(awaitSignInAddress(t, process))
	rig.Check(t, err)
	rig.Check(t, response.Body.Close())
}

func loginAtTerminal(t *testing.T, home *rig.Home, args ...string) {
	t.Helper()
	login := rig.Start(t, home.Command(append([]string{"login"}, args...)...))
	approveSignIn(t, login)
	if code := login.Wait(); code != 0 {
		t.Fatalf("login exited with %d", code)
	}
}

func expectOneSignIn(t *testing.T, issuer *oauthtest.Issuer, refreshes int) {
	t.Helper()
	issuer.With(func(s *oauthtest.State) {
		if s.SignIns != 1 || s.Refreshes != refreshes || s.Reuses != 0 {
			t.Errorf("%d sign-ins, %d refreshes and %d spent tokens; want 1, %d and 0", s.SignIns, s.Refreshes, s.Reuses, refreshes)
		}
	})
}

func TestOAuthFiveProcessesThroughFiftyExpiries(t *testing.T) {
	issuer := oauthtest.New()
	url, home := serveMCP(t, issuer.Guard(greeter())), rig.NewHome(t)
	loginAtTerminal(t, home, url)
	hosts := make([]*rig.Host, 5)
	for i := range hosts {
		hosts[i] = home.Connect(url)
		// It waits for the GET stream, whose refresh could outlast a round and leave the next one's 401 unproved.
		expectGreeting(t, sendGreeting(hosts[i]))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 50 {
		issuer.Expire()
		if victim := random.IntN(len(hosts)); round%4 == 3 {
			// It dies holding the lock, but before the issuer has spent the token.
			issuer.With(func(s *oauthtest.State) {
				s.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
					hosts[victim].Kill()
					s.Intercept = nil
					w.WriteHeader(http.StatusServiceUnavailable)
					return true
				}
			})
			sendGreeting(hosts[victim])
			rig.Eventually(t, "the kill", hosts[victim].Exited)
			replacement := home.Connect(url)
			issuer.With(func(*oauthtest.State) { hosts[victim] = replacement })
		}
		var calls []rig.Pending
		for _, host := range hosts {
			calls = append(calls, sendGreeting(host), sendGreeting(host))
		}
		for _, call := range calls {
			expectGreeting(t, call)
		}
	}
	expectOneSignIn(t, issuer, 50)
	if seen := issuer.Seen("/register"); len(seen) != 1 {
		t.Errorf("%d registrations", len(seen))
	}
}

func TestOAuthKilledCopyHandsOverTheSignIn(t *testing.T) {
	issuer := oauthtest.New()
	url, home := serveMCP(t, guardCalls(issuer, greeter())), rig.NewHome(t)
	first := home.Connect(url)
	sendGreeting(first)
	awaitSignInAddress(t, first.Process)

	second := home.Connect(url)
	call := sendGreeting(second)
	rig.Eventually(t, "the second copy to wait", func() bool { return strings.Contains(second.Stderr(), "another copy") })
	if len(signInAddresses(second.Process)) > 0 {
		t.Fatal("both copies asked")
	}
	first.Kill()
	approveSignIn(t, second.Process)
	expectGreeting(t, call)
	expectOneSignIn(t, issuer, 0)
}

func TestOAuthFirstChallengeOnACallAndSessionLostOnRefresh(t *testing.T) {
	issuer, home := oauthtest.New(), rig.NewHome(t)
	var deployed atomic.Value
	deployed.Store(greeter())
	open := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { deployed.Load().(http.Handler).ServeHTTP(w, r) })
	issuer.With(func(s *oauthtest.State) {
		s.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Form.Has("refresh_token") {
				deployed.Store(greeter())
			}
			return false
		}
	})
	url := serveMCP(t, guardCalls(issuer, open))
	host := home.Connect(url)
	call := sendGreeting(host)
	approveSignIn(t, host.Process)
	expectGreeting(t, call)
	issuer.Expire()
	expectGreeting(t, sendGreeting(host))
	expectOneSignIn(t, issuer, 1)

	// No handshake earns a challenge here, and login signs in all the same.
	loginAtTerminal(t, rig.NewHome(t), url)
}

func TestOAuthLoginByPastingThenLogout(t *testing.T) {
	issuer := oauthtest.New()
	url, home := serveMCP(t, issuer.Guard(greeter())), rig.NewHome(t)
	command := home.Command("login", url)
	keyboard, err := command.StdinPipe()
	rig.Check(t, err)
	login := rig.Start(t, command)
	request, err := http.NewRequest(http.MethodGet, awaitSignInAddress(t, login), nil)
	rig.Check(t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	rig.Check(t, err)
	rig.Check(t, response.Body.Close())
	_, err = io.WriteString(keyboard, response.Header.Get("Location")+"\r\n")
	rig.Check(t, err)
	if code := login.Wait(); code != 0 {
		t.Fatalf("login exited with %d", code)
	}

	before := len(issuer.Seen("/"))
	expectGreeting(t, sendGreeting(home.Connect(url)))
	if extra := issuer.Seen("/")[before:]; len(extra) > 0 {
		t.Errorf("a start with a stored token asked for %s", extra[0].URL.Path)
	}

	loginAtTerminal(t, home, url, "--scope", "other")
	for _, step := range []struct {
		args []string
		says string
		left int
	}{
		{[]string{"logout", url, "--scope", "other"}, "Signed out", 1},
		{[]string{"logout", url}, "Signed out", 0},
		{[]string{"logout", url}, "Not signed in", 0},
	} {
		if outcome := home.Run(step.args...); outcome.Code != 0 || !strings.Contains(outcome.Stdout, step.says) {
			t.Errorf("%v: %+v", step.args, outcome)
		}
		issuer.With(func(s *oauthtest.State) {
			if len(s.Refresh) != step.left || len(s.Access) != step.left {
				t.Errorf("%v: %d refresh and %d access tokens are live, want %d", step.args, len(s.Refresh), len(s.Access), step.left)
			}
		})
	}
}

func TestOAuthLoginToAnOpenServer(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/mcp", greeter())
	if outcome := rig.NewHome(t).Run("login", serveMCP(t, mux)); outcome.Code != 0 || !strings.Contains(outcome.Stdout, "no sign-in") {
		t.Errorf("got %+v", outcome)
	}
}

func TestOAuthLoginToAServerThatForbidsStrangers(t *testing.T) {
	issuer := oauthtest.New()
	guarded := issuer.Guard(greeter())
	url, home := serveMCP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" && r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusForbidden)
		} else {
			guarded.ServeHTTP(w, r)
		}
	})), rig.NewHome(t)
	refusal := home.Start(url).Call("initialize", rig.Hello()).Text()
	rig.Mentions(t, refusal, "HTTP 403 Forbidden. No credentials were sent;", "mcp-tether login")
	loginAtTerminal(t, home, url)
	expectGreeting(t, sendGreeting(home.Connect(url)))
	expectOneSignIn(t, issuer, 0)
}

func TestOAuthEndedSignInWithoutABrowser(t *testing.T) {
	issuer := oauthtest.New()
	url, home := serveMCP(t, guardCalls(issuer, greeter())), rig.NewHome(t)
	home.Env = append(home.Env, "BROWSER=false")
	loginAtTerminal(t, home, url)
	host := home.Connect(url)
	issuer.With(func(s *oauthtest.State) { clear(s.Access); clear(s.Refresh) })
	rig.Mentions(t, sendGreeting(host).Wait().Text(), "mcp-tether login")
	if status := home.Run("status"); status.Code == 0 || !strings.Contains(status.Stdout, "refused") {
		t.Errorf("status: %+v", status)
	}
	loginAtTerminal(t, home, url)
	expectGreeting(t, host.Send("tools/call", rig.Object{"name": "greet", "_meta": rig.Object{}}))
}

func TestOAuthAccounts(t *testing.T) {
	issuer := oauthtest.New()
	url, home := serveMCP(t, issuer.Guard(greeter())), rig.NewHome(t)
	for _, account := range []string{"", "work", "home"} {
		loginAtTerminal(t, home, url, "--account", account)
		host := home.Connect(url, "--account", account)
		expectGreeting(t, sendGreeting(host))
		host.Close()
	}
	rig.Mentions(t, home.Run("status", url).Stdout, "account work", "account home")
	for _, journal := range []string{"*", "*/accounts/776f726b", "*/accounts/686f6d65"} {
		if found, _ := filepath.Glob(filepath.Join(home.Dir, ".mcp-tether/servers", journal, "journal/*")); len(found) == 0 {
			t.Errorf("%s has no journal", journal)
		}
	}
	for left, args := range [][]string{{"logout", url, "--account", "work"}, {"logout", url}} {
		if got := home.Run(args...).Stdout; strings.Count(got, "Signed out") != left+1 {
			t.Errorf("%v: %s", args, got)
		}
	}
}

func TestOAuthEmbedderSharesTheSignInOfLogin(t *testing.T) {
	issuer := oauthtest.New()
	url, home := serveMCP(t, issuer.Guard(greeter())), rig.NewHome(t)
	loginAtTerminal(t, home, url, "--scope", "read", "--account", "work")
	request, err := http.NewRequest(http.MethodGet, url, nil)
	rig.Check(t, err)
	t.Setenv("MCP_TETHER_HOME", filepath.Join(home.Dir, ".mcp-tether"))
	source, err := oauth.New(oauth.Config{Server: request.URL, Scopes: []string{"read"}, Account: "work"})
	rig.Check(t, err)
	defer source.Close()
	rig.Check(t, source.Authorize(request))
	rig.Mentions(t, request.Header.Get("Authorization"), "Bearer ")
}
