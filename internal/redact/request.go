package redact

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
)

// A shorter segment of a path is a name, not a key.
const shortestSecretInPath = 12

// InURL returns the parts of a URL that may be keys.
func InURL(u *url.URL) []string {
	password, hasPassword := u.User.Password()
	secrets := []string{password}
	if !hasPassword {
		secrets = append(secrets, u.User.Username())
	}
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		secrets = append(secrets, valueOf(parameter))
	}
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		if len(segment) >= shortestSecretInPath {
			secrets = append(secrets, segment)
		}
	}
	return secrets
}

// InHeader returns the parts of a request's header that may be keys: all but the fields known to be public.
func InHeader(header http.Header) (secrets []string) {
	for name, values := range header {
		for _, value := range values {
			switch name {
			case "Accept", "Content-Type", "User-Agent", "Host", "Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name",
				"X-Amz-Date", "X-Amz-Content-Sha256", "X-Goog-User-Project":
			case "Cookie":
				for cookie := range strings.SplitSeq(value, ";") {
					secrets = append(secrets, valueOf(strings.TrimSpace(cookie)))
				}
			default:
				secrets = append(secrets, inCredentials(value)...)
			}
		}
	}
	return secrets
}

// InForm returns the secrets in a request to an OAuth endpoint.
func InForm(form url.Values) (secrets []string) {
	for _, name := range []string{
		"client_secret", "client_assertion", "code", "code_verifier", "device_code", "refresh_token", "token", "subject_token", "assertion",
	} {
		secrets = append(secrets, form[name]...)
	}
	return secrets
}

func inCredentials(value string) []string {
	scheme, rest, _ := strings.Cut(value, " ")
	switch rest = strings.TrimSpace(rest); strings.ToLower(scheme) {
	case "bearer", "dpop", "token":
		return []string{rest}
	case "basic":
		login, _ := base64.StdEncoding.DecodeString(rest)
		user, password, _ := strings.Cut(string(login), ":")
		if password == "" {
			return []string{rest, user}
		}
		return []string{rest, password}
	case "aws4-hmac-sha256": // the rest names the region and service, which an error must be able to show
		_, signature, _ := strings.Cut(rest, "Signature=")
		return []string{signature}
	}
	if parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" ;=,", r) }); len(parts) > 1 {
		return append(parts[1:], value)
	}
	return []string{value}
}

// valueOf takes NAME=VALUE, or a bare key, which may end in the padding of base64.
func valueOf(pair string) string {
	if _, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" {
		return value
	}
	return pair
}
