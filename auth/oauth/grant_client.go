package oauth

import (
	"context"
	"errors"
)

// ClientCredentials gets a token for the client itself (RFC 6749, section 4.4).
type ClientCredentials struct {
	TokenEndpoint string // if set, there is no discovery
}

func (ClientCredentials) name() string      { return "client_credentials" }
func (ClientCredentials) needsPerson() bool { return false }

func (g ClientCredentials) check(c *Config) error {
	if g.TokenEndpoint != "" && c.AuthorizationServer != "" {
		return errors.New("--token-endpoint skips discovery, so it cannot go with --authorization-server")
	}
	if c.Client.ID == "" && c.SigningKey == nil {
		return errors.New("--client-credentials needs --static-oauth-client-info")
	}
	return checkEndpointFlag("--token-endpoint", g.TokenEndpoint)
}

func (g ClientCredentials) obtain(ctx context.Context, a *attempt) (*document, error) {
	return a.exchange(ctx, a.login, map[string]string{"grant_type": g.name(), "scope": a.scope()})
}
