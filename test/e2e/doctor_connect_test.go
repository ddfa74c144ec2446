package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestDoctorClosedPort(t *testing.T) {
	t.Parallel()
	r := runDoctor(t, rig.NewHome(t), "http://"+strings.Replace(rig.FreeAddress(t), "127.0.0.1", "localhost", 1)+"/mcp")
	expectFinding(t, r.Findings[:1], "ok DNS", "localhost is ", "127.0.0.1")
	expectFinding(t, r.Findings, "fail TCP cannot-connect", "server is up", "port is published")
}

func TestDoctorBadName(t *testing.T) {
	t.Parallel()
	// No resolver is asked for a name with an empty label.
	expectFinding(t, runDoctor(t, rig.NewHome(t), "https://no..name/mcp").Findings, "fail DNS dns", "Check the name")
}

func TestDoctorServerFaults(t *testing.T) {
	t.Parallel()
	for want, test := range map[string]struct {
		handler http.HandlerFunc
		words   []string
	}{
		"hangs-up":     {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, []string{"listen on 0.0.0.0"}},
		"server-error": {withStatus(http.StatusBadGateway), []string{"HTTP 502", "gateway"}},
		"no-endpoint":  {http.NotFound, []string{"HTTP 404", "Neither /mcp nor /sse"}},
	} {
		expectFinding(t, runDoctor(t, rig.NewHome(t), new(rig.Site).Serve(t, test.handler).URL()).Findings, "fail Transport "+want, test.words...)
	}
}

func TestDoctorWrongPath(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		given, right string
		handler      http.Handler
		advice       string
	}{
		{"", "/mcp", statefulHandler(t), "Use ORIGIN/mcp, which works (Streamable HTTP)"},
		{"/sse?key=k", "/mcp", modernHandler(t), "Use ORIGIN/mcp with the same query"},
		{"/mcp", "/sse", oldSSEHandler(t), "Use ORIGIN/sse, which works (HTTP+SSE)"},
		{"/api/v1", "/api/v1/mcp", statefulHandler(t), "with /mcp added"},
		{"/api/sse", "/api/mcp", statefulHandler(t), "with /mcp in place of the last part"},
		{"/api", "/mcp", oauthtest.New().Guard(statefulHandler(t)), "Use ORIGIN/mcp, which is there and asks for credentials"},
	} {
		site := serveAt(t, test.right, test.handler)
		r := runDoctor(t, rig.NewHome(t), site.Origin()+test.given)
		expectFinding(t, r.Findings, "fail Transport wrong-path", "HTTP 404", strings.Replace(test.advice, "ORIGIN", site.Origin(), 1))
	}
}

func TestDoctorWebPageInPlaceOfTheServer(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux()
	routes.Handle("/mcp", statefulHandler(t))
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Welcome</html>") })
	site := new(rig.Site).Serve(t, routes)
	expectFinding(t, runDoctor(t, rig.NewHome(t), site.Origin()).Findings, "fail Transport wrong-path", "HTML page", "Use "+site.URL())
}

func TestDoctorWrongTransport(t *testing.T) {
	t.Parallel()
	r := runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", oldSSEHandler(t)).URL(), "--transport", "http-only")
	expectFinding(t, r.Findings, "fail Transport wrong-transport", "Drop --transport http-only", "HTTP+SSE")
}

func TestDoctorTLS(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	server, client := home.Certificate("server", "127.0.0.1"), home.Certificate("client")
	serve := func(config *tls.Config) string {
		return (&rig.Site{TLS: config, HTTP2: true}).Serve(t, resumableHandler(t)).URL()
	}
	url := serve(server.Config())
	expectFinding(t, runDoctor(t, home, url).Findings, "fail TLS certificate", "not trusted", "--ca-file")
	expectFinding(t, runDoctor(t, home, url, "--ca-file", server.File).Findings, "ok TLS", "TLS 1.3, HTTP/2", `"server"`)
	expectFinding(t, runDoctor(t, home, serve(server.Config(client)), "--ca-file", server.File).Findings, "fail TLS tls", "--client-cert")
	expectFinding(t, runDoctor(t, home, strings.Replace(serve(nil), "http", "https", 1)).Findings, "fail TLS tls", "does not speak TLS")
}

func TestDoctorProxy(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	secure, certificate := serveSDKOverTLS(t, home)
	for _, server := range []*sdkServer{secure, serveSDK(t, sdkStateful)} {
		proxy := serveProxy(t, server)
		through := func(address, want string, words ...string) {
			t.Helper()
			r := runDoctor(t, home, server.URL(), "--ca-file", certificate.File, "--proxy", address)
			if expectFinding(t, r.Findings, want, words...); strings.Contains(fmt.Sprint(r), "passw0rd") {
				t.Errorf("the password shows in %+v", r)
			}
		}
		through(proxy.login("mistyped-passw0rd"), "fail Proxy proxy-credentials", "407", proxy.Address, "password in its URL")
		through(proxy.login(proxyPassword), "ok Proxy", proxy.Address)
		through(rig.FreeAddress(t), "fail TCP cannot-connect", "the proxy", "--proxy")
	}
}

func TestDoctorCredentials(t *testing.T) {
	t.Parallel()
	server, home := statefulHandler(t), rig.NewHome(t)
	url := serveAt(t, "/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != "right-key" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	})).URL()
	expectFinding(t, runDoctor(t, home, url).Findings, "fail Credentials sign-in-needed", "HTTP 401", "--header")
	expectFinding(t, runDoctor(t, home, url, "--header", "X-Api-Key: wrong").Findings, "fail Credentials sign-in-needed", "Check the value of X-Api-Key")
	expectFinding(t, runDoctor(t, home, url, "--header", "X-Api-Key: wrong", "--no-oauth").Findings, "fail Credentials credentials", "values from --header")
	expectFinding(t, runDoctor(t, home, url, "--header-command", "exit 3").Findings, "fail Credentials credentials", "3")
	expectFinding(t, runDoctor(t, home, url, "--header", "X-Api-Key: right-key").Findings, "ok Credentials", "X-Api-Key")
}

func TestDoctorSignIn(t *testing.T) {
	t.Parallel()
	issuer, home := oauthtest.New(), rig.NewHome(t)
	site := new(rig.Site).Serve(t, issuer.Guard(statefulHandler(t)))
	expectFinding(t, runDoctor(t, home, site.URL()).Findings, "fail Credentials sign-in-needed", "mcp-tether login URL")
	if seen := len(issuer.Seen("/register")) + len(issuer.Seen("/authorize")); seen > 0 {
		t.Errorf("doctor began a sign-in, with %d requests", seen)
	}

	loginAtTerminal(t, home, site.URL())
	issuer.Expire()
	expectFinding(t, runDoctor(t, home, site.URL()).Findings, "ok Credentials", "Signed in", site.Origin())

	address := rig.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	expectFinding(t, runDoctor(t, home, site.URL(), port).Findings, "ok Callback", port)
	(&rig.Site{Address: address}).Serve(t, http.NotFoundHandler())
	expectFinding(t, runDoctor(t, home, site.URL(), port).Findings, "fail Callback callback-port", port, "free it, or give another port")
}

func TestDoctorProxyThatOpensNoTunnel(t *testing.T) {
	t.Parallel()
	proxy := new(rig.Site).Serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	r := runDoctor(t, rig.NewHome(t), "https://"+rig.FreeAddress(t), "--proxy", proxy.Origin(), "--connect-timeout", "1s")
	expectFinding(t, r.Findings, "fail Proxy proxy", "opened no tunnel", "NO_PROXY")
}
