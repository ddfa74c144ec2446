package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// networkFlags apply to every request, those of a sign-in too.
type networkFlags struct {
	Proxy          string   `group:"Network" placeholder:"URL" holds:"proxy" help:"Send every request through this HTTP or SOCKS5 proxy, in place of HTTPS_PROXY, HTTP_PROXY and NO_PROXY."`
	EnableProxy    bool     `group:"Network" help:"Accepted for mcp-remote's sake. The proxy variables are always honoured."`
	CAFile         []string `group:"Network" name:"ca-file" sep:"none" placeholder:"FILE" holds:"path" help:"Trust the PEM certificates in this file too, like NODE_EXTRA_CA_CERTS. Repeatable."`
	ClientCert     string   `group:"Network" placeholder:"FILE" holds:"path" help:"The PEM certificate for mutual TLS."`
	ClientKey      string   `group:"Network" placeholder:"FILE" holds:"path" help:"Its private key, unless the same file holds it."`
	AllowHTTP      bool     `group:"Network" name:"allow-http" help:"Allow http:// to a server that is not on this computer."`
	IPv4           bool     `group:"Network" name:"ipv4" help:"Connect over IPv4 only."`
	DisableCookies bool     `group:"Network" help:"Do not send the server's cookies back."`
	ConnectTimeout duration `group:"Network" default:"10s" help:"How long connecting may take, and again the TLS handshake."`
	HeadersTimeout duration `group:"Network" placeholder:"DURATION" help:"The longest wait for a response's headers. Off by default: tools may run for hours."`
	BodyTimeout    duration `group:"Network" placeholder:"DURATION" help:"The longest silence within a response. Off by default."`
}

const extraCAVariable = "NODE_EXTRA_CA_CERTS"

func (f *networkFlags) transport(con *console, log zerolog.Logger) (*http.Transport, error) {
	network := transport.Network{
		Proxy: proxyFromEnvironment, IPv4Only: f.IPv4,
		TLS:            &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(4)},
		ConnectTimeout: time.Duration(f.ConnectTimeout), HeadersTimeout: time.Duration(f.HeadersTimeout),
	}
	if f.Proxy != "" {
		proxy, err := proxyURL(f.Proxy)
		if err != nil {
			return nil, err
		}
		network.Proxy = http.ProxyURL(proxy)
	}
	for _, path := range f.CAFile {
		if err := trust(network.TLS, path); err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
	}
	// Node only warns, and the variable is often set for other programs' sake.
	if path := con.getenv(extraCAVariable); path != "" {
		if err := trust(network.TLS, path); err != nil {
			log.Warn().Msgf("%s is ignored: %s", extraCAVariable, err)
		}
	}
	if f.ClientCert != "" || f.ClientKey != "" {
		certificate, err := f.clientCertificate()
		if err != nil {
			return nil, err
		}
		network.TLS.Certificates = []tls.Certificate{certificate}
	}
	return network.Transport(), nil
}

// proxyFromEnvironment exempts every name of this computer. net/http knows only "localhost", in lower case.
func proxyFromEnvironment(request *http.Request) (*url.URL, error) {
	if text.IsLoopback(request.URL.Hostname()) {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}

// proxyURL does not quote a bad value, which may hold a password.
func proxyURL(written string) (*url.URL, error) {
	if !strings.Contains(written, "://") {
		written = "http://" + written
	}
	proxy, err := url.Parse(written)
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return nil, errors.New("--proxy is not a URL such as http://proxy.example.com:3128 or socks5://localhost:1080")
	}
	return proxy, nil
}

// trust adds a file's certificates to the system's roots.
func trust(config *tls.Config, path string) error {
	pem, err := text.ReadFile(path)
	if err != nil {
		return err
	}
	if config.RootCAs == nil {
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return err
		}
	}
	if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return nil
}

func (f *networkFlags) clientCertificate() (tls.Certificate, error) {
	if f.ClientCert == "" {
		return tls.Certificate{}, errors.New("--client-key needs --client-cert")
	}
	certificate, err := text.ReadFile(f.ClientCert)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("--client-cert: %w", err)
	}
	key, files := certificate, "--client-cert "+f.ClientCert+", with no --client-key"
	if f.ClientKey != "" {
		if key, err = text.ReadFile(f.ClientKey); err != nil {
			return tls.Certificate{}, fmt.Errorf("--client-key: %w", err)
		}
		files = "--client-cert " + f.ClientCert + " and --client-key " + f.ClientKey
	}
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return pair, fmt.Errorf("%s: %w", files, err)
	}
	return pair, nil
}
