package e2e

import (
	"bytes"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func serveSDKOverTLS(t *testing.T, home *rig.Home, clients ...rig.Certificate) (*sdkServer, rig.Certificate) {
	certificate := home.Certificate("server", "127.0.0.1", "0.0.0.0")
	return serveSDKAt(t, sdkStateful, &rig.Site{TLS: certificate.Config(clients...), HTTP2: true}), certificate
}

func TestPrivateCertificateAuthority(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	server, certificate := serveSDKOverTLS(t, home)
	expectRefusal(t, home.Start(server.URL()), "certificate", "--ca-file")
	expectRefusal(t, home.Start(server.URL(), "--ca-file", home.Certificate("stranger").File), "certificate")

	expectRelay(t, home.Connect(server.URL(), "--ca-file", certificate.File))
	if !server.saw(func(r *http.Request) bool { return r.ProtoMajor == 2 }) {
		t.Error("the bridge did not use HTTP/2")
	}

	content, err := os.ReadFile(certificate.File)
	rig.Check(t, err)
	fromWindows := home.WriteFile("windows.pem", "\ufeff"+strings.ReplaceAll(string(content), "\n", "\r\n"))
	expectRelay(t, home.Connect(server.URL(), "--ca-file", fromWindows))

	home.Env = append(home.Env, "NODE_EXTRA_CA_CERTS="+certificate.File)
	expectRelay(t, home.Connect(server.URL()))
	expectRelay(t, home.Connect(server.URL(), "--ca-file", home.Certificate("unrelated").File))
}

func TestSSLCertFileReplacesTheRootsOnlyOnLinux(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	server, certificate := serveSDKOverTLS(t, home)
	home.Env = append(home.Env, "SSL_CERT_FILE="+certificate.File)
	if runtime.GOOS == "linux" {
		expectRelay(t, home.Connect(server.URL()))
	} else {
		expectRefusal(t, home.Start(server.URL()), "certificate", "--ca-file")
	}
}

func TestCertificateForAnotherName(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	certificate := home.Certificate("server", "127.0.0.2")
	server := serveSDKAt(t, sdkStateful, &rig.Site{TLS: certificate.Config()})
	expectRefusal(t, home.Start(server.URL(), "--ca-file", certificate.File), "certificate", "127.0.0.2")
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	client := home.Certificate("client")
	server, certificate := serveSDKOverTLS(t, home, client)
	expectRefusal(t, home.Start(server.URL(), "--ca-file", certificate.File), "--client-cert")

	host := home.Connect(server.URL(), "--ca-file", certificate.File, "--client-cert", client.File, "--client-key", client.KeyFile)
	expectRelay(t, host)
	server.restart()
	expectRelay(t, host)
}

func TestAllowHTTP(t *testing.T) {
	t.Parallel()
	expectRelay(t, rig.NewHome(t).Connect(notLoopback(serveSDK(t, sdkStateful).URL()), "--allow-http"))
}

// A forwardProxy reaches one server, by CONNECT or by forwarding, for the user with its password.
type forwardProxy struct {
	rig.Site
	target   string
	requests atomic.Int64
}

const proxyPassword = "pr0xy-passw0rd"

func serveProxy(t *testing.T, target *sdkServer) *forwardProxy {
	proxy := &forwardProxy{target: target.Address}
	proxy.Serve(t, proxy)
	return proxy
}

func (p *forwardProxy) login(password string) string {
	return "http://user:" + password + "@" + p.Address
}

func (p *forwardProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.requests.Add(1)
	if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:"+proxyPassword)) {
		w.Header().Set("Proxy-Authenticate", "Basic")
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	if r.Method != http.MethodConnect {
		// Otherwise the answer's first byte closes the request's body under the proxy's own client.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = p.target }, Transport: &http.Transport{DisableKeepAlives: true}}
		forward.ServeHTTP(w, r)
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	_, _ = io.Copy(server, client)
}

// eachProxiedScheme runs a scenario with a tunnel and with a proxy that reads the requests.
// args name the server, and variable is the one that names the proxy for its scheme.
func eachProxiedScheme(t *testing.T, scenario func(t *testing.T, home *rig.Home, server *sdkServer, variable string, args []string)) {
	t.Parallel()
	t.Run("https", func(t *testing.T) {
		t.Parallel()
		home := rig.NewHome(t)
		server, certificate := serveSDKOverTLS(t, home)
		scenario(t, home, server, "HTTPS_PROXY", []string{notLoopback(server.URL()), "--ca-file", certificate.File})
	})
	t.Run("http", func(t *testing.T) {
		t.Parallel()
		server := serveSDK(t, sdkStateful)
		scenario(t, rig.NewHome(t), server, "http_proxy", []string{notLoopback(server.URL()), "--allow-http"})
	})
}

func TestProxySettings(t *testing.T) {
	eachProxiedScheme(t, func(t *testing.T, home *rig.Home, server *sdkServer, variable string, args []string) {
		byVariable, byFlag := serveProxy(t, server), serveProxy(t, server)
		expectRoute := func(what string, want *forwardProxy, flags ...string) {
			t.Helper()
			host := home.Connect(append(flags, args...)...)
			expectRelay(t, host)
			host.Close()
			for _, proxy := range []*forwardProxy{byVariable, byFlag} {
				if used := proxy.requests.Swap(0) > 0; used != (proxy == want) {
					t.Errorf("with %s, a proxy has used=%t", what, used)
				}
			}
		}
		home.Env = append(home.Env, variable+"="+byVariable.login(proxyPassword))
		expectRoute(variable, byVariable)
		expectRoute("--proxy", byFlag, "--proxy", byFlag.login(proxyPassword))
		home.Env = append(home.Env, "NO_PROXY=0.0.0.0")
		expectRoute("NO_PROXY", nil)
		home.Env = append(home.Env, "NO_PROXY="+notLoopback(server.Address))
		expectRoute("NO_PROXY with the server's port", nil)
		home.Env = append(home.Env, "NO_PROXY=0.0.0.0:1")
		expectRoute("NO_PROXY with another port", byVariable)
		if server.saw(func(r *http.Request) bool { return r.Header.Get("Proxy-Authorization") != "" }) {
			t.Error("the proxy's password reached the server")
		}
	})
}

func TestANameUnderLocalhostNeedsNoDNSAndNoProxy(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), serveSDK(t, sdkStateful)
	home.Env = append(home.Env, "HTTP_PROXY=http://"+rig.FreeAddress(t))
	url := strings.Replace(server.URL(), "127.0.0.1", "Tenant.App.localhost", 1)
	expectRelay(t, home.Connect(url))
	expectExit(t, home, 0, "doctor", url)
}

func TestProxyWantsAPassword(t *testing.T) {
	eachProxiedScheme(t, func(t *testing.T, home *rig.Home, server *sdkServer, _ string, args []string) {
		proxy := serveProxy(t, server)
		host := home.Start(append(args, "--debug", "--proxy", proxy.login("mistyped-passw0rd"))...)
		answer := host.Call("initialize", rig.Hello())
		host.Close()
		rig.Mentions(t, answer.Text(), "407", proxy.Address)
		if strings.Contains(answer.Text()+host.Stderr(), "passw0rd") {
			t.Errorf("the password shows in %s or in the log", answer)
		}
		if attempts := proxy.requests.Load(); attempts > 3 {
			t.Errorf("the proxy was asked %d times: a wrong password can lock an account", attempts)
		}
	})
}
