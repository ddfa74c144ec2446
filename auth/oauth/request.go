package oauth

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/transport"
)

const (
	requestTimeout = 20 * time.Second
	maxReplySize   = 1 << 20
	maxRedirects   = 5
)

// errNotJSON marks a 2xx reply that is not the JSON asked for, such as a site's catch-all page.
var errNotJSON = errors.New("the reply is not the expected JSON")

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// httpClient returns the client for every request of this package. prepare may be nil.
func (s *Source) httpClient(prepare func(*http.Request) error) *http.Client {
	send := func(original *http.Request) (*http.Response, error) {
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
		if prepare != nil {
			if err := prepare(request); err != nil {
				return nil, localError{err}
			}
		}
		return s.config.Transport.RoundTrip(request)
	}
	return &http.Client{Transport: roundTripFunc(send), Timeout: requestTimeout, CheckRedirect: s.checkRedirect}
}

// checkRedirect lets metadata move to any fit address, but keeps credentials on their origin.
func (s *Source) checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	stays := transport.SameOrigin(next.URL, first.URL)
	fit := first.Method == http.MethodGet && checkAddress(next.URL.String(), s.config.trustsLoopback()) == nil
	if len(via) > maxRedirects || next.Method != first.Method || !stays && !fit {
		return http.ErrUseLastResponse
	}
	return nil
}

// A localError kept a request from being sent.
type localError struct{ error }

// A call is a request with a JSON reply.
type call struct {
	address     string
	contentType string // none for a GET
	body        io.Reader
	prepare     func(*http.Request) error
	secrets     []string // kept out of errors
}

// fetch makes the call, and decodes its reply unless into is nil.
func (s *Source) fetch(ctx context.Context, c call, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address, c.body)
	if err != nil {
		return transportError(c.address, err)
	}
	if c.contentType != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", c.contentType)
	}
	response, err := s.httpClient(c.prepare).Do(request)
	if err != nil {
		return transportError(c.address, err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize+1))
	switch {
	case err != nil:
		return transportError(c.address, err)
	case response.StatusCode/100 != 2:
		var reply struct {
			Code        string `json:"error"`
			Description string `json:"error_description"`
		}
		_ = json.Unmarshal(body, &reply) // without them, the status has to do
		return newRefusal(c.address, response, reply.Code, reply.Description, c.secrets)
	case len(body) > maxReplySize:
		return fmt.Errorf("%s sent more than %d MiB of OAuth data", originOf(c.address), maxReplySize>>20)
	case into != nil && json.Unmarshal(body, into) != nil:
		return fmt.Errorf("%s: %w", originOf(c.address), errNotJSON)
	}
	return nil
}

// transportError drops the URL that net/http quotes, and tells what waiting may mend.
func transportError(address string, err error) error {
	if quoted, ok := errors.AsType[*url.Error](err); ok {
		err = quoted.Err
	}
	if local, ok := errors.AsType[localError](err); ok {
		return local.error
	}
	if proxy, ok := errors.AsType[*transport.ProxyError](err); ok && proxy.Status < 500 {
		return fmt.Errorf("%w for %s: check --proxy or HTTPS_PROXY, and the proxy's rules", proxy, originOf(address))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted (%s): name its authority with --ca-file", originOf(address), excerpt(err.Error()))
	}
	return unavailable(fmt.Errorf("no usable answer from %s: %s", originOf(address), excerpt(err.Error())))
}
