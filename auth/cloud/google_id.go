package cloud

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"cloud.google.com/go/compute/metadata"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// idToken gets an ID token, which each kind of credentials does in its own way.
// content is empty on a machine whose metadata service has the credentials.
func idToken(ctx context.Context, content []byte, file googleFile, audience string) (*oauth2.Token, error) {
	var token string
	var err error
	switch {
	case len(content) == 0:
		token, err = metadata.GetWithContext(ctx, "instance/service-accounts/default/identity?"+url.Values{"audience": {audience}, "format": {"full"}}.Encode())
	case file.ImpersonationURL != "":
		token, err = impersonatedIDToken(ctx, content, file, audience)
	case file.Type == google.ServiceAccount:
		token, err = serviceAccountIDToken(ctx, content, audience)
	case file.Type == google.AuthorizedUser:
		token, err = userIDToken(ctx, file, audience)
	default:
		err = fmt.Errorf("credentials of the type %s give an ID token only if they impersonate a service account", file.Type)
	}
	if err != nil {
		return nil, err
	}
	found := &oauth2.Token{AccessToken: strings.TrimSpace(token)}
	if found.AccessToken == "" {
		return nil, errors.New("no ID token came")
	}
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(found.AccessToken, &claims); err == nil && claims.ExpiresAt != nil {
		found.Expiry = claims.ExpiresAt.Time
	}
	return found, nil
}

func serviceAccountIDToken(ctx context.Context, content []byte, audience string) (string, error) {
	config, err := google.JWTConfigFromJSON(content)
	if err != nil {
		return "", err
	}
	config.PrivateClaims, config.UseIDToken = map[string]any{"target_audience": audience}, true
	token, err := config.TokenSource(ctx).Token()
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

// userIDToken makes the refresh itself, because the library's cannot name an audience.
func userIDToken(ctx context.Context, file googleFile, audience string) (string, error) {
	form := url.Values{
		"grant_type": {"refresh_token"}, "refresh_token": {file.RefreshToken},
		"client_id": {file.ClientID}, "client_secret": {file.ClientSecret}, "target_audience": {audience},
	}
	return postForToken(ctx, nil, cmp.Or(file.TokenURI, google.Endpoint.TokenURL), "application/x-www-form-urlencoded", []byte(form.Encode()))
}

func impersonatedIDToken(ctx context.Context, content []byte, file googleFile, audience string) (string, error) {
	own := []byte(file.SourceCredentials)
	if len(own) == 0 { // a federated identity, which is its own source
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(content, &fields) // it has been read once
		delete(fields, "service_account_impersonation_url")
		own, _ = json.Marshal(fields)
	}
	source, err := parseGoogleCredentials(ctx, own)
	if err != nil {
		return "", err
	}
	body, _ := json.Marshal(map[string]any{"audience": audience, "includeEmail": true, "delegates": file.Delegates})
	return postForToken(ctx, source.TokenSource, strings.Replace(file.ImpersonationURL, ":generateAccessToken", ":generateIdToken", 1), "application/json", body)
}

// postForToken returns the ID token in the reply. as may be nil.
func postForToken(ctx context.Context, as oauth2.TokenSource, address, contentType string, body []byte) (string, error) {
	response, err := oauth2.NewClient(ctx, as).Post(address, contentType, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, text.MaxFileSize))
	if err != nil {
		return "", err
	}
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s answered HTTP %d: %s", text.Origin(response.Request.URL), response.StatusCode, content)
	}
	var reply struct {
		OfUser  string `json:"id_token"`
		OfOther string `json:"token"`
	}
	_ = json.Unmarshal(content, &reply) // the caller refuses an empty token
	return cmp.Or(reply.OfUser, reply.OfOther), nil
}
