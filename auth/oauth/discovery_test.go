package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
)

// publish makes location the authorization server, with metadata at path that names an issuer.
func (w *world) publish(location, path, named string) {
	w.With(func(s *issuer) { s.ResourceMetadata["authorization_servers"] = []string{location} })
	w.intercept(path, always, func(rw http.ResponseWriter, _ *http.Request) {
		oauthtest.Reply(rw, http.StatusOK, oauthtest.Metadata(origin), object{"issuer": named})
	})
}

func TestIssuerWithAPath(t *testing.T) {
	paths := []string{
		"/.well-known/oauth-authorization-server/realms/a",
		"/.well-known/openid-configuration/realms/a",
		"/realms/a/.well-known/openid-configuration",
		"/realms/a/.well-known/oauth-authorization-server",
	}
	for i, path := range paths {
		w := newWorld(t)
		w.publish("https://id.test/realms/a", path, "https://id.test/realms/a")
		w.succeeds(w.process())
		var asked []string
		for _, request := range w.Seen("/") {
			if request.Host == "id.test" {
				asked = append(asked, request.URL.Path)
			}
		}
		w.equal("order", asked, paths[:i+1])
	}
}

func TestIssuerValidation(t *testing.T) {
	for named, accepted := range map[string]bool{
		"https://id.test/common/v2.0":        true,
		"https://id.test/common/v2.0/":       true,
		"https://id.test/{tenantid}/v2.0":    true,
		"https://id.test/{tenantid}":         false,
		"https://{tenantid}/common/v2.0":     false,
		"https://other.test/{tenantid}/v2.0": false,
		"https://id.test/other/v2.0":         false,
		"":                                   false,
	} {
		w := newWorld(t)
		w.publish("https://id.test/common/v2.0", "/common/v2.0/.well-known/openid-configuration", named)
		if !accepted {
			w.fails(w.process(), "--skip-issuer-metadata-validation")
			w.equal("registrations", len(w.Seen("/register")), 0)
		}
		w.succeeds(w.process(func(c *Config) { c.SkipIssuerValidation = !accepted }))
	}
}

func TestProviderHabits(t *testing.T) {
	for location, want := range map[string]string{
		"https://accounts.google.com":       "offline consent api",
		"https://login.microsoftonline.com": "  api",
	} {
		w := newWorld(t)
		w.With(func(s *issuer) {
			s.ResourceMetadata["authorization_servers"], s.Challenge = []string{location + "/"}, `scope="offline_access"`
		})
		w.succeeds(w.process(func(c *Config) { c.AuthorizeParams = map[string]string{"audience": "api"} }))
		asked := w.last("/authorize").Form
		w.equal(location, asked.Get("access_type")+" "+asked.Get("prompt")+" "+asked.Get("audience"), want)
	}
}

func TestMetadataWithoutPKCE(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Metadata["code_challenge_methods_supported"] = nil })
	w.fails(w.process(), "--assume-pkce")
	w.equal("tabs", len(w.tabs), 0)
	w.succeeds(w.process(func(c *Config) { c.AssumePKCE = true }))
	w.equal("method", w.last("/authorize").Form.Get("code_challenge_method"), "S256")
}

func TestNoDynamicRegistration(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Metadata["registration_endpoint"] = nil })
	w.fails(w.process(), "--static-oauth-client-info", "--header", "/oauth/callback")
	w.succeeds(w.process(func(c *Config) { c.Client, c.Callback.Port = Client{ID: "fixed", Secret: "hush"}, freePort(t) }))
	w.omits(w.stored(), "hush")
}

func TestClientMetadataDocumentIsUsedWhereOffered(t *testing.T) {
	const document = "https://app.test/client.json"
	for _, offered := range []bool{true, false} {
		w := newWorld(t)
		w.With(func(s *issuer) {
			s.Metadata["client_id_metadata_document_supported"], s.Clients[document] = offered, object{}
		})
		w.succeeds(w.process(func(c *Config) { c.ClientMetadataURL, c.Callback.Port = document, freePort(t) }))
		w.equal("used", w.last("/token").Form.Get("client_id") == document, offered)
	}
}

func TestServerThatPublishesNothing(t *testing.T) {
	w := newWorld(t)
	registers := false
	w.With(func(s *issuer) {
		s.Intercept = func(rw http.ResponseWriter, r *http.Request) bool {
			catchAll := strings.HasPrefix(r.URL.Path, "/.well-known/") || !registers
			if catchAll {
				_, _ = rw.Write([]byte("<html>Welcome</html>"))
			}
			return catchAll
		}
	})
	w.equal("no remedy", errors.Is(w.failure(w.process(), "no OAuth sign-in", "--header"), auth.ErrNoRemedy), true)
	registers = true
	w.succeeds(w.process())
}

func TestOutageIsNotTakenForAbsence(t *testing.T) {
	w := newWorld(t)
	w.intercept("/.well-known/oauth-protected-resource/mcp", 1, replying(http.StatusBadGateway, nil))
	source := w.process()
	w.equal("unavailable", errors.Is(w.failure(source), auth.ErrUnavailable), true)
	w.equal("tabs", len(w.tabs), 0)
	w.succeeds(source)
}

func TestUnfitMetadataIsRefused(t *testing.T) {
	for _, c := range []struct {
		field string
		value any
		want  string
	}{
		{"authorization_endpoint", "javascript:alert(1)", "not an https URL"},
		{"authorization_endpoint", "file://host/x", "does not use https"},
		{"token_endpoint", "http://id.test/token", "does not use https"},
		{"token_endpoint", "https://localhost/token", "local address"},
		{"registration_endpoint", "https://[::ffff:127.0.0.1]/register", "local address"},
		{"padding", strings.Repeat("x", maxReplySize), "more than 1 MiB"},
		{"authorization_servers", []string{"http://id.test"}, "does not use https"},
		{"resource", "https://other.test/mcp", "another resource"},
		{"resource", []string{"https://other.test/mcp", origin + "/mc"}, "another resource"},
		{"resource", object{"uri": endpoint}, "wrong type in resource"},
		{"issuer", []string{origin, "https://other.test"}, "another issuer"},
		{"token_endpoint", []string{"http://id.test/token"}, "does not use https"},
		{"resource", origin + "/mc", "another resource"},
		{"resource", origin + "/mcp/below", "another resource"},
	} {
		w := newWorld(t)
		w.With(func(s *issuer) { s.Metadata[c.field], s.ResourceMetadata[c.field] = c.value, c.value })
		w.fails(w.process(), c.want)
		w.equal("requests beyond discovery", len(w.Seen("/"))-len(w.Seen("/.well-known/"))+len(w.tabs), 0)
	}
}

func TestLoopbackIsForServersOnLoopback(t *testing.T) {
	for server, want := range map[string]bool{"http://127.0.0.1:1/mcp": true, "http://localhost/mcp": true, endpoint: false, "https://localhost.test/": false} {
		u, _ := url.Parse(server)
		if got := checkAddress("http://127.0.0.1:2/token", (&Config{Server: u}).trustsLoopback()) == nil; got != want {
			t.Errorf("%s: accepted is %v", server, got)
		}
	}
}

func TestSilentIssuerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.intercept("/.well-known/oauth-authorization-server", 1, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		w.fails(w.process(machine), "no usable answer from "+origin)
	})
}

func TestCredentialsStayOnTheirOrigin(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.ResourceMetadata["authorization_servers"] = []string{"https://id.test"} })
	w.intercept("/token", 1, http.RedirectHandler("https://elsewhere.test/token", http.StatusTemporaryRedirect).ServeHTTP)
	w.fails(w.process(machine, func(c *Config) { c.Headers = auth.Headers{"X-Gate": {"key"}} }), "HTTP 307")
	for _, request := range w.Seen("/") {
		w.equal("header at "+request.Host, request.Header.Get("X-Gate") != "", request.Host == "mcp.test")
		w.omits(request.Host, "elsewhere")
	}
}

func TestChosenAuthorizationServer(t *testing.T) {
	w := newWorld(t)
	w.succeeds(w.process(func(c *Config) { c.AuthorizationServer = "https://mine.test" }))
	w.equal("token request", fmt.Sprint(w.last("/token").Host, w.last("/token").Form["resource"]), "mine.test["+endpoint+"]")
}

func TestServerWithoutGETIsNotTakenForAnOutage(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) {
		s.Intercept = func(rw http.ResponseWriter, _ *http.Request) bool {
			rw.WriteHeader(http.StatusNotImplemented)
			return true
		}
	})
	w.fails(w.process(), "no OAuth sign-in")
}

func TestMetadataOfTheWrongTypeIsUsedAsFarAsItGoes(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) {
		s.ResourceMetadata = object{"resource": []string{origin + "/other", endpoint}, "authorization_servers": origin, "scopes_supported": "a b"}
		s.Metadata = object{
			"issuer": []string{origin}, "code_challenge_methods_supported": "S256", "scopes_supported": []any{object{}, offlineAccess},
			"revocation_endpoint": false, "client_id_metadata_document_supported": "false",
		}
	})
	w.succeeds(w.process())
	asked := w.last("/authorize").Form
	w.equal("asked", asked.Get("resource")+" "+asked.Get("scope"), endpoint+" a b offline_access")
	w.says(w.output.String(), "wrong type in revocation_endpoint and scopes_supported")

	w = newWorld(t)
	w.With(func(s *issuer) { s.Metadata["authorization_response_iss_parameter_supported"] = "true" })
	w.fails(w.process(), "lacks the iss parameter")
}
