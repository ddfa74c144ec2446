package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// An IdentityProvider is a company's sign-in service, which decides who may use which server.
// As a Grant it is enterprise-managed authorization: it trades the user's ID token for an
// assertion (RFC 8693), which the server's own authorization server redeems.
type IdentityProvider struct {
	TokenEndpoint string
	ClientID      string
	ClientSecret  string // if the client has one
	IDTokenFile   string
}

func (IdentityProvider) name() string      { return bearerGrantName }
func (IdentityProvider) needsPerson() bool { return false }

func (g IdentityProvider) idToken() (string, error) {
	return readAssertion("--idp-id-token-file", g.IDTokenFile)
}

func (g IdentityProvider) check(*Config) error {
	if g.TokenEndpoint == "" || g.ClientID == "" || g.IDTokenFile == "" {
		return errors.New("--idp-token-endpoint, --idp-client-id and --idp-id-token-file go together")
	}
	_, err := g.idToken()
	return cmp.Or(checkEndpointFlag("--idp-token-endpoint", g.TokenEndpoint), err)
}

func (g IdentityProvider) obtain(ctx context.Context, a *attempt) (*document, error) {
	idToken, err := g.idToken()
	if err != nil {
		return nil, err
	}
	atProvider := login{
		Provider: provider{TokenEndpoint: g.TokenEndpoint},
		Client:   registration{Client: Client{ID: g.ClientID, Secret: g.ClientSecret, AuthMethod: secretPost}},
		Resource: a.Resource,
	}
	assertion, err := a.exchange(ctx, atProvider, map[string]string{ //nolint:gosec // names, not credentials
		"grant_type":           "urn:ietf:params:oauth:grant-type:token-exchange",
		"requested_token_type": "urn:ietf:params:oauth:token-type:id-jag",
		"subject_token_type":   "urn:ietf:params:oauth:token-type:id_token",
		"subject_token":        idToken,
		"audience":             a.Provider.Issuer,
		"scope":                a.scope(),
	})
	if err == nil && assertion.text("access_token") == "" {
		err = errNoAccessToken
	}
	if err != nil {
		return nil, fmt.Errorf("exchanging the ID token from --idp-id-token-file: %w", err)
	}
	return a.redeem(ctx, assertion.text("access_token"))
}
