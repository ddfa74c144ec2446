package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/sse"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// Errors that show that the server speaks another transport.
var (
	ErrNoEndpoint   = errors.New("its event stream named no endpoint, so it is not HTTP+SSE or a proxy buffers it")
	ErrOldTransport = errors.New("it speaks HTTP+SSE, and answered a POST with the stream of that transport")
)

var (
	errForeignEndpoint = errors.New("its event stream named an endpoint on another origin")
	errSilent          = errors.New("its stream brought no event")
	errUnparsable      = errors.New("its answer is not valid JSON-RPC")
	errProxyStalled    = errors.New("the proxy did not finish its handshake")
	errClosedAtOnce    = errors.New("it closed the connection at once")
	errBodyTimeout     = errors.New("it was silent for longer than --body-timeout")
)

const (
	neverEstablished    = "http2: client conn could not be established"
	errRefusedOnWindows = syscall.Errno(10061) // WSAECONNREFUSED
)

// A ProxyError is a proxy's refusal to carry the request.
type ProxyError struct {
	Proxy  string // host and port
	Status int
}

func (e *ProxyError) Error() string {
	return fmt.Sprintf("the proxy %s answered %s", e.Proxy, statusName(e.Status))
}

func (c *Client) proxyRefusal(request *http.Request, status int) error {
	refusal := &ProxyError{Proxy: "on the path", Status: status}
	if choose := c.options.Transport.Proxy; choose != nil {
		if proxy, _ := choose(request); proxy != nil {
			refusal.Proxy = proxy.Host
		}
	}
	return refusal
}

type credentialsError struct{ error }

func (e *credentialsError) Unwrap() error { return e.error }

// A Problem is a failed exchange in words. It names the server by its origin alone.
type Problem struct {
	Seen    string
	Excerpt string // of the body, redacted. It may echo a payload, so it is for the host and never for a log
	Advice  string
	// Lasting marks a mistake that waiting cannot fix.
	Lasting bool
}

func (p Problem) String() string {
	words := p.Seen
	if p.Excerpt != "" {
		words += ` ("` + p.Excerpt + `")`
	}
	if p.Advice != "" {
		words += ". " + text.Capitalized(p.Advice)
	}
	return strings.TrimSuffix(words, ".") + "."
}

// PortRefused reports whether nothing listens at the server's address.
func (x *Exchange) PortRefused() bool {
	return errors.Is(x.Err, syscall.ECONNREFUSED) || errors.Is(x.Err, errRefusedOnWindows)
}

// Problem says what went wrong, and what to change.
func (x *Exchange) Problem() Problem {
	origin := text.Origin(x.client.options.URL)
	if x.Err != nil {
		return x.explainError(origin)
	}
	p := Problem{Seen: origin + " answered " + statusName(x.Status), Excerpt: x.excerpt()}
	switch {
	case x.succeeded() && x.RPCError:
		p.Seen = fmt.Sprintf("%s answered with error %d", origin, x.Code)
	case x.Streamed:
		p.Seen = origin + " ended its stream without an answer"
	case x.succeeded() && (x.Page || strings.Contains(x.Header.Get("Content-Type"), "html")):
		p.Seen += " with an HTML page in place of JSON"
		p.Advice = "Check that the URL is the MCP endpoint (it often ends in /mcp), and that no sign-in page or captive portal is in the way"
	case x.succeeded():
		p.Seen += " without a JSON-RPC answer"
	case x.Redirected:
		p.Advice = "If the redirect is meant to last, configure the URL that it leads to"
	case x.Status/100 == 3:
		p.Advice = x.redirectAdvice()
	case x.Status == http.StatusNotFound, x.Status == http.StatusMethodNotAllowed:
		p.Advice = "Check the URL's path: MCP endpoints often end in /mcp or /sse"
	case x.Status == http.StatusRequestEntityTooLarge:
		p.Advice = "Send less, or raise the body limit of the server or its gateway"
	}
	return p
}

func (x *Exchange) explainError(origin string) Problem {
	var (
		credentials *credentialsError
		proxy       *ProxyError
		dns         *net.DNSError
		operation   *net.OpError
	)
	reason := x.Redact(x.Err.Error())
	if p, isTLS := explainTLS(x.Err, origin, reason); isTLS {
		return p
	}
	switch err := x.Err; {
	case errors.As(err, &credentials):
		return Problem{Seen: "no credentials for " + origin + ": " + text.Sanitize(err.Error()), Lasting: !errors.Is(err, auth.ErrUnavailable)}
	case errors.As(err, &proxy) && proxy.Status == http.StatusProxyAuthRequired:
		return Problem{Seen: proxy.Error(), Advice: "Put the user and password in its URL, in --proxy or HTTPS_PROXY", Lasting: true}
	case errors.As(err, &proxy):
		return Problem{Seen: proxy.Error() + " for " + origin, Advice: "Check the proxy's rules, or list the server in NO_PROXY", Lasting: proxy.Status < 500}
	case errors.Is(err, errProxyStalled):
		return Problem{Seen: "the proxy opened no tunnel to " + origin + " within --connect-timeout", Advice: "Check --proxy or HTTPS_PROXY, or list the server in NO_PROXY"}
	case errors.As(err, &operation) && operation.Op == "proxyconnect":
		return Problem{Seen: "cannot reach the proxy for " + origin + ": " + x.Redact(operation.Err.Error()), Advice: "Check --proxy or HTTPS_PROXY"}
	case errors.As(err, &dns):
		return Problem{Seen: "cannot look up " + origin + ": " + dns.Err, Advice: "Check the name, and the network or VPN"}
	case errors.Is(err, errClosedAtOnce), reason == neverEstablished: // HTTP/2 can swallow the alert that says why
		return Problem{Seen: origin + " closed the connection at once", Advice: "If it wants a client certificate, pass --client-cert and --client-key"}
	case x.PortRefused():
		return Problem{Seen: "cannot connect to " + origin + ": connection refused", Advice: "Check that the server is up and, in a container, that its port is published"}
	case errors.Is(err, errForeignEndpoint):
		return Problem{Seen: origin + ": " + reason, Advice: "Credentials go to one origin only: configure the URL by which the server knows itself", Lasting: true}
	case errors.Is(err, sse.ErrTooLarge):
		return Problem{
			Seen:   fmt.Sprintf("%s sent a message that is too large: over the limit of %d bytes (--max-message-size)", origin, x.client.options.MaxMessageSize),
			Advice: "Ask for less, or raise the limit", Lasting: true,
		}
	case errors.Is(err, context.DeadlineExceeded) && x.Sent:
		return Problem{Seen: origin + " did not answer in time"}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Problem{Seen: "the connection to " + origin + " was closed before the answer"}
	case !x.Sent && operation != nil:
		return Problem{Seen: "cannot connect to " + origin + ": " + x.Redact(operation.Err.Error()), Advice: "Check the network or VPN"}
	case operation != nil:
		return Problem{Seen: "the connection to " + origin + " broke: " + x.Redact(operation.Err.Error())}
	}
	return Problem{Seen: origin + ": " + reason}
}

func explainTLS(err error, origin, reason string) (p Problem, isTLS bool) {
	var (
		verification *tls.CertificateVerificationError
		hostname     x509.HostnameError
		invalid      x509.CertificateInvalidError
		record       tls.RecordHeaderError
	)
	switch {
	case errors.As(err, &hostname) && len(hostname.Certificate.DNSNames)+len(hostname.Certificate.IPAddresses) == 0:
		p = Problem{
			Seen:   "the certificate of " + origin + " has no subject alternative name, and a common name alone no longer counts",
			Advice: "Have it issued again with the host as an alternative name (openssl req -addext subjectAltName=DNS:HOST)",
		}
	case errors.As(err, &hostname):
		p = Problem{Seen: "the certificate of " + origin + " is for another name: " + reason, Advice: "Use a host name that the certificate covers"}
	case errors.As(err, &invalid):
		p = Problem{Seen: "the certificate of " + origin + " is not valid: " + reason, Advice: "Check this computer's clock, or have the certificate renewed"}
	case errors.As(err, &verification):
		p = Problem{Seen: "the certificate of " + origin + " is not trusted: " + reason, Advice: "Pass its authority's certificate with --ca-file or NODE_EXTRA_CA_CERTS"}
	case errors.As(err, &record):
		p = Problem{Seen: origin + " does not speak TLS", Advice: "Check the port, or use http:// if the server is not encrypted"}
	case refusesClient(err):
		p = Problem{Seen: origin + " refused the TLS connection: " + reason, Advice: "If it wants a client certificate, pass one that it accepts with --client-cert and --client-key"}
	default:
		return p, false
	}
	p.Lasting = true
	return p, true
}

// refusesClient recognizes the alerts that end a handshake. In TLS 1.3 they arrive after the request has left.
func refusesClient(err error) bool {
	var operation *net.OpError
	if !errors.As(err, &operation) || operation.Op != "remote error" {
		return false
	}
	alert := operation.Err.Error()
	return strings.Contains(alert, "certificate") || strings.Contains(alert, "handshake failure")
}

func (x *Exchange) redirectAdvice() string {
	target := x.Location()
	if target == nil {
		return "Check the URL"
	}
	if x.URL.Scheme == "https" && target.Scheme == "http" && strings.EqualFold(target.Hostname(), x.URL.Hostname()) {
		target.Scheme, target.Host = x.URL.Scheme, x.URL.Host // the server does not know that a proxy ends TLS for it
	}
	return "The redirect is not safe to follow. If it is right, configure this URL: " + x.Redact(text.Origin(target)+target.EscapedPath())
}

func statusName(status int) string {
	return fmt.Sprintf("HTTP %d %s", status, cmp.Or(http.StatusText(status), "(unknown status)"))
}
