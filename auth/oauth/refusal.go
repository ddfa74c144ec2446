package oauth

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A refusal is an authorization server's error.
type refusal struct {
	status      int // 0 if it came through the browser
	header      http.Header
	code        string
	description string // in lower case
	shown       string // without the secrets of the request, which some servers quote back
}

func newRefusal(address string, response *http.Response, code, description string, secrets []string) *refusal {
	r := &refusal{code: code, description: strings.ToLower(description), shown: originOf(address) + " answered"}
	if response != nil {
		r.status, r.header = response.StatusCode, response.Header
		r.shown += " HTTP " + strconv.Itoa(r.status)
	}
	if code != "" {
		r.shown += " " + excerpt(redact.Text(code, secrets...))
	}
	if description != "" {
		r.shown += " (" + excerpt(redact.Text(description, secrets...)) + ")"
	}
	return r
}

func (r *refusal) Error() string {
	if advice := r.advice(); advice != "" && !r.outage() {
		return r.shown + "; " + advice
	}
	return r.shown
}

// advice names the flag that could help.
func (r *refusal) advice() string {
	switch {
	case r.blamesResource(), r.mentions("resource"):
		return "set --resource or --disable-resource-parameter"
	case r.mentions("scope"):
		return "choose the scopes with --scope"
	case r.mentions("audience"):
		return "name the API with --authorize-param audience=URI"
	case r.mentions("redirect"):
		return "shape the redirect URI with --host, --callback-path or a port after the URL"
	case r.code == "invalid_client_metadata":
		return "change what is registered with --static-oauth-client-metadata"
	case r.code == "invalid_client", r.code == "unauthorized_client":
		return "give a client that it knows with --static-oauth-client-info, where token_endpoint_auth_method says how a secret is sent"
	}
	return ""
}

func (r *refusal) mentions(word string) bool {
	// "The resource owner denied the request" is how RFC 6749 describes access_denied.
	return strings.Contains(r.code, word) || strings.Contains(strings.ReplaceAll(r.description, "resource owner", ""), word)
}

func (r *refusal) blamesResource() bool {
	return r.code == "invalid_target" || strings.Contains(r.description, "aadsts9010010")
}

// outage is false for a refusal that came through the browser: asking again would open another tab.
func (r *refusal) outage() bool {
	return r.status >= 500 && r.status != http.StatusNotImplemented ||
		r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout ||
		r.status != 0 && r.code == "temporarily_unavailable"
}

// Is makes an outage match auth.ErrUnavailable.
func (r *refusal) Is(target error) bool { return r.outage() && target == auth.ErrUnavailable }

// endsGrant reports whether a refused refresh calls for a new sign-in. Servers word that in any
// way, but a sign-in would not fix a wrong resource, or a gateway that is in the way.
func (r *refusal) endsGrant() bool {
	firm := r.status == http.StatusBadRequest || r.status == http.StatusUnauthorized || r.status/100 == 2 ||
		r.code == "invalid_grant" || r.code == "invalid_client" || r.code == "unauthorized_client"
	return firm && !r.blamesResource()
}

// mayBlameSecret reports whether an endpoint may be objecting to how the client's secret was sent.
func (r *refusal) mayBlameSecret() bool {
	blamesOther := r.code == "invalid_grant" || r.code == "invalid_scope" || r.blamesResource()
	return r.status != 0 && r.mentions("secret") || r.status >= http.StatusBadRequest && !blamesOther
}

// firmRefusal returns the refusal behind err, unless that is an outage.
func firmRefusal(err error) (*refusal, bool) {
	r, ok := errors.AsType[*refusal](err)
	return r, ok && !r.outage()
}

// refusedWith reports whether err is a firm refusal with one of these codes.
func refusedWith(err error, codes ...string) bool {
	r, ok := firmRefusal(err)
	return ok && slices.Contains(codes, r.code)
}

// retryAfter is the pause that the server behind err asked for, within reason.
func retryAfter(err error) time.Duration {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return 0
	}
	return min(transport.RetryAfter(r.header), 5*time.Minute)
}
