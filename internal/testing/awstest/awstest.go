// Package awstest checks Signature Version 4 as a server does, with none of the SDK's code.
package awstest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\d{8}/(\S+)/aws4_request), SignedHeaders=(\S*host\S*), Signature=(\w+)$`)

// Signer returns "KEY-ID/REGION/SERVICE" of a request's signature, or "" if that is wrong.
// The body can still be read afterwards.
func Signer(r *http.Request, secretOf func(keyID string) string) string {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return ""
	}
	keyID, scope, place, signed, signature := parts[1], parts[2], parts[3], parts[4], parts[5]
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))

	var headers strings.Builder
	for name := range strings.SplitSeq(signed, ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		fmt.Fprintf(&headers, "%s:%s\n", name, value)
	}
	path := strings.ReplaceAll(url.QueryEscape(r.URL.EscapedPath()), "%2F", "/") // escaped a second time
	query := strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")
	canonical := fmt.Appendf(nil, "%s\n%s\n%s\n%s\n%s\n%x", r.Method, path, query, &headers, signed, sha256.Sum256(body))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256(canonical))

	key := []byte("AWS4" + secretOf(keyID))
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != signature {
		return ""
	}
	return keyID + "/" + place
}
