package oauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const (
	requestTimeout = 20 * time.Second
	maxReplySize   = 1 << 20
	maxRedirects   = 5
)

var (
	// errNotJSON marks a 2xx reply that is no document, such as a site's catch-all page.
	errNotJSON = errors.New("the reply is not the expected JSON")
	// errNoConnection marks a request that cannot have reached its server.
	errNoConnection = errors.New("no connection")
)

// A requester makes every request of this package.
type requester struct {
	config *Config
	nonces *sync.Map // the latest DPoP nonce of each endpoint
}

// A call is a request whose reply is a document.
type call struct {
	address     string
	contentType string // none for a GET
	body        string
	prepare     func(*http.Request) error // may be nil
	secrets     []string                  // kept out of errors
	timeout     time.Duration
}

func (r requester) fetch(ctx context.Context, c call) (*document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address, strings.NewReader(c.body))
	if err != nil {
		return nil, transportError(c.address, err, nil)
	}
	if c.contentType != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", c.contentType)
	}
	sender := &sender{config: r.config, prepare: c.prepare, secrets: slices.Concat(c.secrets, redact.InURL(r.config.Server))}
	client := http.Client{Transport: sender, Timeout: cmp.Or(c.timeout, requestTimeout), CheckRedirect: r.checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		return nil, transportError(c.address, err, sender.secrets)
	}
	defer func() { _ = response.Body.Close() }()
	if nonce := response.Header.Get(nonceHeader); nonce != "" {
		r.nonces.Store(c.address, nonce)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize+1))
	if err != nil {
		return nil, transportError(c.address, err, sender.secrets)
	}
	reply, understood := parseDocument(body)
	// GitHub and Slack report errors with a 200.
	switch code := reply.text("error"); {
	case response.StatusCode/100 != 2, code != "" && reply.text("access_token") == "":
		description := cmp.Or(reply.text("error_description"), reply.text("message"), reply.text("detail"))
		return nil, newRefusal(c.address, response, code, description, sender.secrets)
	case len(body) > maxReplySize:
		return nil, fmt.Errorf("%s sent more than %d MiB of OAuth data", originOf(c.address), maxReplySize>>20)
	case !understood:
		return nil, fmt.Errorf("%s: %w", originOf(c.address), errNotJSON)
	}
	reply.dropped = nil
	return reply, nil
}

// A sender sets the headers of one call, anew for each origin that it is redirected to.
type sender struct {
	config  *Config
	prepare func(*http.Request) error
	secrets []string
}

func (s *sender) RoundTrip(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	request.GetBody = nil // with it, net/http may send a single-use token twice
	if s.config.Headers != nil && transport.SameOrigin(request.URL, s.config.Server) {
		if err := s.config.Headers.Authorize(request); err != nil {
			return nil, localError{err}
		}
		request.Header.Del("Authorization")
		maps.Copy(request.Header, original.Header)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", product)
	request.Header.Del("Referer")
	if s.prepare != nil {
		if err := s.prepare(request); err != nil {
			return nil, localError{err}
		}
	}
	s.secrets = append(s.secrets, redact.InHeader(request.Header)...)
	return s.config.Transport.RoundTrip(request)
}

// checkRedirect lets metadata move to any fit address, but keeps credentials on their origin.
func (r requester) checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	stays := transport.SameOrigin(next.URL, first.URL)
	fit := first.Method == http.MethodGet && checkAddress(next.URL.String(), r.config.trustsLoopback()) == nil
	if len(via) > maxRedirects || next.Method != first.Method || !stays && !fit {
		return http.ErrUseLastResponse
	}
	return nil
}

// A localError kept a request from being sent.
type localError struct{ error }

// transportError drops the URL that net/http quotes, and tells what waiting may fix.
func transportError(address string, err error, secrets []string) error {
	if quoted, ok := errors.AsType[*url.Error](err); ok {
		err = quoted.Err
	}
	if local, ok := errors.AsType[localError](err); ok {
		return local.error
	}
	if proxy, ok := errors.AsType[*transport.ProxyError](err); ok && proxy.Status < 500 {
		return fmt.Errorf("%w for %s: check --proxy or HTTPS_PROXY, and the proxy's rules", proxy, originOf(address))
	}
	reason := excerpt(redact.Text(err.Error(), secrets...))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted (%s): name its authority with --ca-file", originOf(address), reason)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && (operation.Op == "dial" || operation.Op == "proxyconnect") {
		return unavailable(fmt.Errorf("%w to %s: %s", errNoConnection, originOf(address), reason))
	}
	return unavailable(fmt.Errorf("no usable answer from %s: %s", originOf(address), reason))
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", auth.ErrUnavailable, cause) }
