package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A refusal is an authorization server's error, made fit to show.
type refusal struct {
	origin      string
	status      int // 0 if it came through the browser
	code        string
	description string
	header      http.Header
}

// newRefusal blanks the secrets of the request, which some servers quote back.
func newRefusal(address string, response *http.Response, code, description string, secrets []string) *refusal {
	blank := func(s string) string {
		for _, secret := range secrets {
			if secret != "" {
				s = strings.ReplaceAll(s, secret, "[secret]")
			}
		}
		return excerpt(s)
	}
	r := &refusal{origin: originOf(address), code: excerpt(code), description: blank(description)}
	if strings.ContainsFunc(code, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') }) {
		r.code = blank(code) // prose, not a registered code
	}
	if response != nil {
		r.status, r.header = response.StatusCode, response.Header
	}
	return r
}

func (r *refusal) Error() string {
	message := r.origin + " answered"
	if r.status != 0 {
		message += " HTTP " + strconv.Itoa(r.status)
	}
	if r.code != "" {
		message += " " + r.code
	}
	if r.description != "" {
		message += " (" + r.description + ")"
	}
	switch {
	case r.code == "invalid_target" || strings.Contains(r.description, "AADSTS9010010"):
		message += "; set --resource or --disable-resource-parameter"
	case r.code == "invalid_scope":
		message += "; choose the scopes with --scope"
	}
	return message
}

// Is makes an outage match auth.ErrUnavailable. A refusal that came through the browser is none:
// asking again would open another tab.
func (r *refusal) Is(target error) bool {
	outage := r.status >= 500 && r.status != http.StatusNotImplemented ||
		r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout ||
		r.status != 0 && r.code == "temporarily_unavailable"
	return outage && target == auth.ErrUnavailable
}

// refusedWith reports whether err is a firm refusal with one of these codes.
func refusedWith(err error, codes ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && !r.Is(auth.ErrUnavailable) && slices.Contains(codes, r.code)
}

// retryAfter is the pause that the server behind err asked for, within reason.
func retryAfter(err error) time.Duration {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return 0
	}
	return min(transport.RetryAfter(r.header), 5*time.Minute)
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", auth.ErrUnavailable, cause) }

func noRemedy(format string, args ...any) error { return auth.Advice(fmt.Sprintf(format, args...)) }
