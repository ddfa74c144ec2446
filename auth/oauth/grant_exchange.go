package oauth

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/oauth2"
)

// An IdentityProvider is a company's sign-in service, which decides who may use which server.
type IdentityProvider struct {
	TokenEndpoint string
	ClientID      string
	ClientSecret  string // if the client has one
	IDTokenFile   string
}

// exchangeGrant is enterprise-managed authorization: the identity provider trades the user's ID
// token for an assertion (RFC 8693), which the server's own authorization server redeems.
type exchangeGrant struct{ IdentityProvider }

func (exchangeGrant) name() string { return bearerGrantName }

func (g exchangeGrant) idToken() (string, error) {
	return readAssertion("--idp-id-token-file", g.IDTokenFile)
}

func (g exchangeGrant) check(*Config) error {
	if g.TokenEndpoint == "" || g.ClientID == "" || g.IDTokenFile == "" {
		return errors.New("--idp-token-endpoint, --idp-client-id and --idp-id-token-file go together")
	}
	_, err := g.idToken()
	return err
}

func (g exchangeGrant) obtain(ctx context.Context, a *attempt) (*oauth2.Token, error) {
	idToken, err := g.idToken()
	if err != nil {
		return nil, err
	}
	atProvider := account{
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
	if err != nil {
		return nil, fmt.Errorf("exchanging the ID token from --idp-id-token-file: %w", err)
	}
	return a.redeem(ctx, assertion.AccessToken)
}
