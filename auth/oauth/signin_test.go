package oauth

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
)

func TestCopiesShareOneTab(t *testing.T) {
	w := newWorld(t)
	first, second := w.process(w.idlePerson), w.process(w.idlePerson)
	calls := []<-chan error{w.start(first), w.start(first), w.start(second)}
	w.until(func() bool { return first.SigningIn() && second.SigningIn() })
	bystander := w.process()
	w.equal("pending", bystander.SignInPending(), true)
	w.says(w.visit(<-w.tabs), "Signed in", origin)
	for _, call := range calls {
		w.check(<-call)
	}
	w.equal("further tabs", len(w.tabs), 0)
	w.equal("signing in", first.SigningIn() || second.SigningIn() || bystander.SignInPending(), false)
	w.counted(1, 0)
}

func TestAnotherCopyTakesOverFromOneThatEnds(t *testing.T) {
	w := newWorld(t)
	first, second := w.process(w.idlePerson), w.process()
	abandoned := w.start(first)
	<-w.tabs
	call := w.start(second)
	w.until(second.SigningIn)
	w.check(first.Close())
	w.check(<-call)
	w.equal("the first call failed", <-abandoned != nil, true)
}

func TestOneDenialAnswersForAllCopies(t *testing.T) {
	w := newWorld(t)
	w.intercept("/authorize", always, sendingBack(url.Values{"error": {"access_denied"}, "error_description": {"<script>no</script>\x1b[2J"}}))
	first, second := w.process(w.idlePerson), w.process(w.idlePerson)
	calls := []<-chan error{w.start(first), w.start(second)}
	w.until(func() bool { return first.SigningIn() && second.SigningIn() })
	page := w.visit(<-w.tabs)
	w.says(page, "Sign-in failed", "&lt;script&gt;no")
	w.omits(page, "<script>")
	for _, call := range calls {
		message := fmt.Sprint(<-call)
		w.says(message, "access_denied", "mcp-tether login")
		w.omits(message, "\x1b")
	}
	w.fails(second, "not trying again")
	w.equal("further tabs", len(w.tabs), 0)
}

func TestWithoutABrowserCallsFailAtOnceAndTheSignInGoesOn(t *testing.T) {
	w := newWorld(t)
	copies := []*Source{w.process(noBrowser), w.process(noBrowser)}
	var address string
	for _, source := range append(copies, copies...) {
		_, err := w.call(t.Context(), source) // with no deadline
		address = regexp.MustCompile(`https://\S+/authorize\S+`).FindString(w.output.String())
		w.says(fmt.Sprint(err), "mcp-tether login", " "+address+" ")
		w.equal("worth waiting for", errors.Is(err, auth.ErrUnavailable), false)
	}
	w.says(w.output.String(), "set BROWSER", "no display")
	w.visit(address)
	for _, source := range copies {
		w.until(func() bool { return !source.SigningIn() })
		w.succeeds(source)
	}
	w.counted(1, 0)
}

func TestCopiesWithABrowserOpenOneTabForACopyWithout(t *testing.T) {
	w := newWorld(t)
	headless := w.process(noBrowser)
	w.fails(headless, "mcp-tether login")
	w.fails(w.process(noBrowser), "mcp-tether login")
	first, second := w.process(w.idlePerson), w.process(w.idlePerson)
	calls := []<-chan error{w.start(first), w.start(second)}
	w.until(func() bool {
		return len(calls[0])+len(calls[1]) > 0 || len(w.tabs) > 0 && first.SigningIn() && second.SigningIn()
	})
	if len(w.tabs) == 0 {
		t.Fatal("no tab was opened")
	}
	w.says(w.visit(<-w.tabs), "Signed in")
	w.check(errors.Join(<-calls[0], <-calls[1]))
	w.succeeds(headless)
	w.equal("further tabs", len(w.tabs), 0)
	w.counted(1, 0)
}

func TestTerminalTakesOverAndAcceptsAPastedAddress(t *testing.T) {
	w := newWorld(t)
	port := freePort(t)
	samePort := func(c *Config) { c.Callback.Port = port }
	call := w.start(w.process(w.idlePerson, samePort))
	<-w.tabs
	keyboard, typing := io.Pipe()
	defer typing.Close()
	login := w.start(w.process(w.idlePerson, samePort, func(c *Config) { c.AtTerminal, c.Keyboard = true, keyboard }))

	request, _ := http.NewRequest(http.MethodGet, <-w.tabs, nil)
	response, err := w.RoundTrip(request)
	w.check(err)
	w.check(response.Body.Close())
	_, err = fmt.Fprintf(typing, "http://localhost/oauth/callback?code=x&state=forged\n '%s'\r\n", response.Header.Get("Location"))
	w.check(err)
	w.check(<-login)
	w.check(<-call)
	w.says(w.output.String(), "not the answer to this sign-in")
	w.counted(1, 0)
}

func TestPersonHasTenMinutesAndThenAMinuteOfQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.process(device)
		w.fails(source, "WXYZ-1234", origin+"/confirm") // after a minute
		time.Sleep(9*time.Minute - time.Second)
		w.equal("signing in at 9:59", source.SigningIn(), true)
		time.Sleep(time.Minute)
		w.fails(source, "nobody finished it within 10m")
		w.equal("prompts by 10:59", len(w.Seen("/device")), 1)
		time.Sleep(2 * time.Second)
		w.succeedsOnceConfirmed(source)
	})
}

func TestUnattendedRequestAsksNobody(t *testing.T) {
	w := newWorld(t)
	_, err := w.process().Refresh(t.Context(), auth.Rejection{Status: http.StatusUnauthorized, Unattended: true})
	w.equal("no remedy", errors.Is(err, auth.ErrNoRemedy), true)
	w.equal("requests", len(w.Seen("/")), 0)
}

func TestOwnAuthorizationHeaderIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	chain := auth.Chain{auth.Headers{"Authorization": {"Bearer mine"}}, w.succeeds(w.process())}
	request, _ := http.NewRequest(http.MethodPost, endpoint, nil)
	w.check(chain.Authorize(request))
	w.equal("header", request.Header["Authorization"], "[Bearer mine]")
	_, err := chain.Refresh(t.Context(), auth.Rejection{Status: http.StatusUnauthorized, Sent: request.Header})
	w.equal("error", err, auth.ErrNoRemedy)
	w.counted(1, 0)
}

func TestServerThatRefusesEveryTokenGetsOneTab(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.TokenReply["access_token"] = "never valid" })
	source := w.process()
	for range 3 {
		w.fails(source, "refuses even a new token")
	}
	w.equal("tabs", len(w.tabs), 1)
}

func TestStepUpKeepsEarlierScopes(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Challenge = `scope="read"` })
	source := w.succeeds(w.process())
	w.With(func(s *issuer) { s.Need = "write" })
	w.succeeds(source)
	w.equal("scope", w.last("/authorize").Form.Get("scope"), "read write")
	w.counted(2, 0)
}

func TestStepUpsAreCapped(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	w.handler = w.Guard(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="admin"`)
		rw.WriteHeader(http.StatusForbidden)
	}))
	for range 5 {
		w.fails(source, `"admin"`)
	}
	w.counted(1+maxStepUpsPerScope, 0)
}

func TestDeniedStepUpsAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.signedInByDevice()
		w.With(func(s *issuer) { s.Need = "admin" })
		w.intercept("/token", always, replying(http.StatusBadRequest, object{"error": "access_denied"}))
		for range 5 {
			w.fails(source)
			time.Sleep(tabPauseLength)
		}
		w.fails(source, `"admin"`, "restart")
		w.equal("prompts", len(w.Seen("/device")), 1+maxStepUpsPerScope)

		w.With(func(s *issuer) { s.Need, s.Intercept = "write", nil })
		w.succeedsOnceConfirmed(source)
	})
}

func TestStepUpThatAskedNobodyIsNotCounted(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	w.With(func(s *issuer) { s.Need = "admin" })
	w.intercept("/register", always, replying(http.StatusServiceUnavailable, nil))
	for range 1 + maxStepUpsPerScope {
		w.fails(source, "HTTP 503")
	}
	w.intercept("/register", 0, nil)
	w.succeeds(source)
}

func TestPlainForbiddenRefreshesButOpensNoTab(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	w.handler = w.Guard(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusForbidden) }))
	w.fails(source, "permission")
	w.counted(1, 1)
}

func TestScopeChoice(t *testing.T) {
	for _, c := range []struct{ flag, challenge, resource, issuer, want string }{
		{"", "a b", "c", "a b c d", "a b"},
		{"", "", "c d", "c d e", "c d"},
		{"", "", "", "e offline_access", ""},
		{"", "a", "", "a offline_access", "a offline_access"},
		{"mine", "a", "c", "", "mine"},
	} {
		w := newWorld(t)
		w.With(func(s *issuer) {
			s.Challenge = fmt.Sprintf("scope=%q", c.challenge)
			s.ResourceMetadata["scopes_supported"], s.Metadata["scopes_supported"] = strings.Fields(c.resource), strings.Fields(c.issuer)
		})
		w.succeeds(w.process(func(config *Config) { config.Scopes = strings.Fields(c.flag) }))
		asked := w.last("/authorize").Form
		w.equal(fmt.Sprint(c), asked["scope"], "["+c.want+"]")
		w.equal("scope is sent", asked.Has("scope"), c.want != "")
		w.equal("consent is prompted", asked.Has("prompt"), strings.Contains(c.want, offlineAccess))
	}
}

func TestRejectedOfflineAccessIsDroppedInTheSameTab(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Challenge, s.Metadata["scopes_supported"] = `scope="read"`, []string{offlineAccess} })
	w.intercept("/authorize", 1, sendingBack(url.Values{"error": {"invalid_scope"}}))
	w.succeeds(w.process())
	w.equal("scope", w.last("/authorize").Form.Get("scope"), "read")
	w.says(<-w.pages, "Signed in")
	w.equal("tabs", len(w.tabs), 1)
}

func TestOfflineAccessRefusedAtTheTokenEndpoint(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Challenge, s.Metadata["scopes_supported"] = `scope="read"`, []string{offlineAccess} })
	w.intercept("/token", 1, replying(http.StatusBadRequest, object{"error": "not_allowed"}))
	w.succeeds(w.process())
	w.equal("scope", w.last("/authorize").Form.Get("scope"), "read")
}

func TestDefaultPortIsThatOfMCPRemote(t *testing.T) {
	server, _ := url.Parse("http://127.0.0.1:9/mcp")
	for want, config := range map[int]Config{
		20197: {Server: server},
		29709: {
			Server: server, Resource: "urn:a", AuthorizeParams: map[string]string{"b": "2", "a": "1"},
			ClientMetadataURL: "https://127.0.0.1:9/c", AuthorizationServer: "http://127.0.0.1:9",
		},
	} {
		if got := config.callbackPort(); got != want {
			t.Errorf("got %d, and mcp-remote 0.18.3 picks %d", got, want)
		}
	}
}

func TestWithdrawnScopeIsNotAskedForAgain(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Challenge = `scope="old"` })
	source := w.succeeds(w.process())
	w.With(func(s *issuer) { s.Challenge = `scope="new"`; clear(s.Access); clear(s.Refresh) })
	w.intercept("/authorize", 1, sendingBack(url.Values{"error": {"invalid_scope"}}))
	w.fails(source, "--scope")
	w.succeeds(w.process())
	w.equal("scope", w.last("/authorize").Form.Get("scope"), "new")
}

func TestRegistrationIsReusedUntilASignInIsAbandoned(t *testing.T) {
	w := newWorld(t)
	revoke := func(s *issuer) { clear(s.Access); clear(s.Refresh) }
	w.succeeds(w.process())
	w.With(revoke)
	w.succeeds(w.process())
	w.equal("registrations", len(w.Seen("/register")), 1)

	// The client is pruned, and only the browser is told.
	w.With(revoke)
	w.intercept("/authorize", 1, replying(http.StatusBadRequest, object{"error": "unknown client"}))
	stuck := w.process()
	call := w.start(stuck)
	w.until(func() bool { return len(w.pages) == 3 })
	w.check(stuck.Close())
	w.equal("the closed copy's call failed", <-call != nil, true)
	w.succeeds(w.process())
	w.equal("registrations", len(w.Seen("/register")), 2)
}

func TestInvalidClientRegistersAgain(t *testing.T) {
	w := newWorld(t)
	w.intercept("/token", 1, replying(http.StatusUnauthorized, object{"error": "invalid_client"}))
	source := w.succeeds(w.process())
	w.equal("registrations after a refused code", len(w.Seen("/register")), 2)
	w.With(func(s *issuer) { clear(s.Access); clear(s.Clients) })
	w.succeeds(source)
	w.equal("registrations after a refused refresh", len(w.Seen("/register")), 3)
}

func TestCodeIsKeptWhileThereIsNoConnection(t *testing.T) {
	w := newWorld(t)
	refusals := 1
	w.offline = func(r *http.Request) bool {
		if r.URL.Path == "/token" {
			refusals--
		}
		return r.URL.Path == "/token" && refusals >= 0
	}
	w.succeeds(w.process())
	w.counted(1, 0)
}

// sentOnce checks that no code came to the token endpoint twice, and that one tab served all.
func (w *world) sentOnce(codes int) {
	w.t.Helper()
	var sent []string
	for _, request := range w.Seen("/token") {
		if request.Form.Has("code") {
			sent = append(sent, request.Form.Get("code"))
		}
	}
	w.equal("codes sent, different ones and tabs", []int{len(sent), len(union(sent)), len(w.tabs)}, []int{codes, codes, 1})
}

func TestOutageOfTheTokenEndpointGetsOneNewCode(t *testing.T) {
	w := newWorld(t)
	w.intercept("/token", 1, replying(http.StatusServiceUnavailable, nil))
	w.succeeds(w.process())
	w.sentOnce(2)

	w = newWorld(t)
	w.intercept("/token", always, replying(http.StatusServiceUnavailable, nil))
	w.fails(w.process(), "HTTP 503")
	w.sentOnce(2)
}

func TestReplyWithoutATokenIsFinal(t *testing.T) {
	for _, body := range []string{`{"ok":true,"authed_user":{"access_token":"x"}}`, `{"ok":false,"error":"invalid_code"}`, "<html>", ""} {
		w := newWorld(t)
		w.intercept("/token", always, func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, body) })
		w.equal("worth waiting for", errors.Is(w.failure(w.process(), "access_token"), auth.ErrUnavailable), false)
		w.sentOnce(1)
	}
}

func TestSecretOfAPublicClientIsSentInTheWayThatWorks(t *testing.T) {
	for tries, wanted := range []string{"post hush, basic ", "post , basic hush", "post , basic "} {
		for _, named := range []any{nil, noSecret} {
			w := newWorld(t)
			w.With(func(s *issuer) {
				s.Intercept = func(rw http.ResponseWriter, r *http.Request) bool {
					switch _, password, _ := r.BasicAuth(); {
					case r.URL.Path == "/register":
						oauthtest.Reply(rw, http.StatusOK, object{"client_id": "fixed", "client_secret": "hush", "token_endpoint_auth_method": named})
					case r.URL.Path == "/token" && "post "+r.Form.Get("client_secret")+", basic "+password != wanted:
						oauthtest.Reply(rw, http.StatusUnauthorized, nil)
					default:
						return false
					}
					return true
				}
			})
			w.succeeds(w.process())
			w.Expire()
			w.succeeds(w.process())
			w.sentOnce(tries + 1)
			w.counted(tries+1, 1)
		}
	}
}

func TestFailureNamesTheFlagThatCouldHelp(t *testing.T) {
	for flag, response := range map[string]url.Values{
		"--scope (it lists: mcp)":      {"error": {"access_denied"}, "error_description": {"The resource owner denied the request"}},
		"--scope":                      {"error": {"invalid_request"}, "error_description": {"Missing required parameter: scope"}},
		"--disable-resource-parameter": {"error": {"invalid_request"}, "error_description": {"AADSTS9010010: no match"}},
		"--authorize-param audience=":  {"error": {"access_denied"}, "error_description": {"No audience parameter was provided"}},
		"--static-oauth-client-info":   {"error": {"unauthorized_client"}},
		"--callback-path":              {"error": {"redirect_uri_mismatch"}},
	} {
		w := newWorld(t)
		w.With(func(s *issuer) { s.Metadata["scopes_supported"] = []string{"mcp"} })
		w.intercept("/authorize", always, sendingBack(response))
		w.fails(w.process(), flag)
	}
}

func TestAccountsAreApartAndThePersonChooses(t *testing.T) {
	w := newWorld(t)
	w.succeeds(w.process())
	w.equal("prompt without an account", w.last("/authorize").Form["prompt"], "[]")
	for _, name := range []string{"work", "Work", "../..", "work", ""} {
		w.succeeds(w.process(func(c *Config) { c.Account = name }))
	}
	w.equal("prompt", w.last("/authorize").Form["prompt"], "[select_account]")
	w.counted(4, 0)
	w.equal("stored", w.process().AllStored(), "[{ me} {../.. me} {Work me} {work me}]")
}

func TestAccountChooserFollowsWhatTheIssuerTakes(t *testing.T) {
	for _, c := range []struct {
		listed   []string
		refusals int
		want     string
	}{
		{nil, 0, "select_account consent"},
		{[]string{"login", "consent"}, 0, "login consent"},
		{nil, 1, "login consent"},
		{nil, 2, "consent"},
	} {
		w := newWorld(t)
		w.With(func(s *issuer) {
			s.Challenge, s.Metadata["prompt_values_supported"] = `scope="offline_access"`, c.listed
		})
		w.intercept("/authorize", c.refusals, sendingBack(url.Values{"error": {"invalid_request"}}))
		w.succeeds(w.process(func(c *Config) { c.Account = "work" }))
		w.equal("prompt", w.last("/authorize").Form.Get("prompt"), c.want)
		w.sentOnce(1)
	}
}

func TestKeyInThePathStaysOutOfTheLog(t *testing.T) {
	w := newWorld(t)
	const key = "madeUp/K7MbPxRfiCYzQ81"
	source := w.process(noBrowser, func(c *Config) { c.Server.Path = "/" + key + "/mcp" })
	_, err := source.Refresh(t.Context(), auth.Rejection{Status: http.StatusUnauthorized})
	w.omits(fmt.Sprint(err)+w.output.String(), "K7MbPxRf")
	w.says(w.visit(regexp.MustCompile(`http://\S+`).FindString(fmt.Sprint(err))), "Signed in")
	w.says(w.last("/authorize").Form.Get("resource"), key)
}

func TestChallengeIsFollowedWhereverAGatewayPutsIt(t *testing.T) {
	for status, name := range map[int]string{302: "WWW-Authenticate", 401: "x-amzn-remapped-www-authenticate", 403: "WWW-Authenticate"} {
		w := newWorld(t)
		guarded := w.handler
		w.handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/mcp" || r.Header.Get("Authorization") != "" {
				guarded.ServeHTTP(rw, r)
				return
			}
			rw.Header().Set(name, `Gate resource_metadata="`+origin+`/about"`)
			rw.WriteHeader(status)
		})
		w.intercept("/about", always, replying(http.StatusOK, object{"resource": endpoint, "scopes_supported": []string{"gated"}}))
		w.succeeds(w.process())
		w.equal("scope", w.last("/authorize").Form.Get("scope"), "gated")
	}
}

func occupy(t *testing.T, port int) (bound int, release func()) {
	t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port, func() { _ = listener.Close() }
}

func freePort(t *testing.T) int {
	port, release := occupy(t, 0)
	release()
	return port
}

func TestTakenPortMovesForAMetadataDocument(t *testing.T) {
	w := newWorld(t)
	const document = "https://127.0.0.1:9/client.json"
	w.With(func(s *issuer) {
		s.Metadata["client_id_metadata_document_supported"], s.Clients[document] = true, object{}
	})
	source := w.process(func(c *Config) { c.ClientMetadataURL = document })
	port := source.config.callbackPort()
	if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil { // else it is taken already
		defer listener.Close()
	}
	w.succeeds(source)
	w.equal("registrations", len(w.Seen("/register")), 0)
	w.omits(w.last("/authorize").Form.Get("redirect_uri"), fmt.Sprint(":", port, "/"))
}

func TestTakenPortMovesUnlessPinned(t *testing.T) {
	w := newWorld(t)
	port := freePort(t)
	pinned := func(c *Config) { c.Callback.Port = port }
	w.succeeds(w.process(pinned))
	occupy(t, port) // it is free again, since the sign-in is over
	w.With(func(s *issuer) { clear(s.Access); clear(s.Refresh) })

	stuck := w.process(pinned)
	w.fails(stuck, fmt.Sprint("callback port ", port))
	uri, isPinned, err := stuck.CheckCallback()
	w.equal("redirect URI", uri, w.last("/authorize").Form.Get("redirect_uri"))
	w.equal("pinned and taken", isPinned && err != nil, true)

	w.succeeds(w.process())
	w.equal("registrations", len(w.Seen("/register")), 2)
	w.omits(w.last("/authorize").Form.Get("redirect_uri"), fmt.Sprint(port))
}

func TestCallbackSettings(t *testing.T) {
	w := newWorld(t)
	port := freePort(t)
	w.intercept("/done", 1, replying(http.StatusOK, object{"page": "mine"}))
	w.succeeds(w.process(func(c *Config) {
		c.Callback = Callback{Host: "127.0.0.1", Port: port, Path: "/", SuccessURL: origin + "/done"}
	}))
	w.equal("redirect URI", w.last("/authorize").Form.Get("redirect_uri"), fmt.Sprintf("http://127.0.0.1:%d/", port))
	w.says(<-w.pages, "mine")
	w.equal("query of the success page", w.last("/done").URL.RawQuery, "")
}

func TestForgedAnswerDoesNotEndTheWait(t *testing.T) {
	w := newWorld(t)
	call := w.start(w.process(w.idlePerson))
	address := <-w.tabs
	u, _ := url.Parse(address)
	for _, query := range []string{"?code=x&state=forged", "?error=access_denied", ""} {
		w.says(w.visit(u.Query().Get("redirect_uri")+query), "older sign-in")
	}
	w.visit(address)
	w.check(<-call)
	w.equal("token requests", len(w.Seen("/token")), 1)
}

func TestAnswerFromAnotherIssuerIsNotUsed(t *testing.T) {
	for _, response := range []url.Values{
		{"code": {"x"}},
		{"code": {"x"}, "iss": {origin + "/"}},
		{"code": {"x"}, "iss": {origin, "https://other.test"}},
		{"error": {"lure"}, "iss": {"https://other.test"}},
	} {
		w := newWorld(t)
		w.With(func(s *issuer) { s.Metadata["authorization_response_iss_parameter_supported"] = true })
		w.intercept("/authorize", 1, sendingBack(response))
		w.omits(w.failure(w.process(), "the answer").Error()+<-w.pages, "lure")
		w.equal("token requests", len(w.Seen("/token")), 0)
	}
}

func TestSignInWithoutAChallenge(t *testing.T) {
	w := newWorld(t)
	for range 2 {
		w.check(w.process().SignIn(t.Context()))
	}
	w.counted(1, 0)

	open := newWorld(t)
	open.handler = http.NotFoundHandler()
	open.equal("a server without OAuth", open.process().SignIn(t.Context()), ErrNotOffered)
}

func TestPageTellsOfSuccessOnlyOnceTheTokenIsSaved(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.TokenReply["id_token"] = nil })
	w.fails(w.process(func(c *Config) { c.UseIDToken = true }), "no ID token")
	w.says(<-w.pages, "Sign-in failed", "no ID token")
}

func TestRegisteredClientUsesTheMethodThatItAskedFor(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) {
		s.Metadata["token_endpoint_auth_methods_supported"] = []string{secretBasic, secretPost}
	})
	w.intercept("/register", 1, replying(http.StatusCreated, object{"client_id": "fixed", "client_secret": "hush"}))
	w.succeeds(w.process())
	w.equal("secret in the form", w.last("/token").Form.Get("client_secret"), "hush")
}

func TestDevicePageMayHaveAFragment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.intercept("/device", 1, replying(http.StatusOK, object{"device_code": "d", "user_code": "U", "verification_uri": origin + "/#/device"}))
		w.fails(w.process(device), origin+"/#/device")
	})
}

func insist(c *Config) { c.AtTerminal, c.Insist = true, true }

func TestOnlyLoginSignsInToAServerThatForbidsStrangers(t *testing.T) {
	w := newWorld(t)
	guarded := w.handler
	w.handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" && r.Header.Get("Authorization") == "" {
			rw.WriteHeader(http.StatusForbidden)
		} else {
			guarded.ServeHTTP(rw, r)
		}
	})
	w.fails(w.process())
	w.counted(0, 0)
	w.succeeds(w.process(insist))
	w.counted(1, 0)
}

func TestLoginReplacesAGrantThatIsRefusedWithoutAKnownCode(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	w.Expire()
	w.intercept("/token", 2, replying(http.StatusForbidden, object{"detail": "no such token"}))
	w.fails(source, "no such token", "mcp-tether login")
	w.succeeds(w.process(insist))
	w.succeeds(source)
	w.counted(2, 0)
}

func TestExpiredTokenWithoutRefreshIsNoSignIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.With(func(s *issuer) { s.TokenReply["refresh_token"] = nil })
		source := w.signedInByDevice()
		_, before := source.Status()
		time.Sleep(time.Hour)
		_, after := source.Status()
		w.equal("signed in", []bool{before, after}, "[true false]")
	})
}

func TestRefusedStepUpKeepsTheWorkingScopes(t *testing.T) {
	for _, entra := range []bool{false, true} {
		w := newWorld(t)
		w.With(func(s *issuer) {
			s.Challenge = `scope="read"`
			s.Intercept = func(rw http.ResponseWriter, r *http.Request) bool {
				switch {
				case r.URL.Path == "/authorize" && strings.Contains(r.Form.Get("scope"), "admin"):
					oauthtest.SendBack(rw, r, url.Values{"error": {"invalid_scope"}})
				case entra && r.Form.Has("refresh_token") && r.Form.Get("scope") == "":
					oauthtest.Reply(rw, http.StatusBadRequest, object{"error": "invalid_request", "error_description": "AADSTS90009"})
				default:
					return false
				}
				return true
			}
		})
		source := w.succeeds(w.process())
		w.Expire()
		w.succeeds(source)
		w.With(func(s *issuer) { s.Need = "admin" })
		w.fails(source, "invalid_scope")
		if entra {
			w.With(func(s *issuer) { s.Need = "" })
			w.Expire()
			w.succeeds(w.process())
			w.counted(1, 2)
		} else {
			w.With(func(s *issuer) { s.Need = "write" })
			w.succeeds(w.process())
			w.equal("scopes of the next step-up", w.last("/authorize").Form.Get("scope"), "read write")
		}
	}
}

// succeedsOnceConfirmed makes a call that starts a device sign-in, which the person confirms.
func (w *world) succeedsOnceConfirmed(source *Source) {
	w.t.Helper()
	call := w.start(source)
	w.until(source.SigningIn)
	w.visit(origin + "/confirm")
	w.check(<-call)
}
