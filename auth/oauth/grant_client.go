package oauth

import (
	"context"
	"errors"

	"golang.org/x/oauth2"
)

// clientGrant gets a token for the client itself (RFC 6749, section 4.4).
type clientGrant struct{}

func (clientGrant) name() string { return "client_credentials" }

func (clientGrant) check(c *Config) error {
	if c.Client.ID == "" && c.SigningKey == nil {
		return errors.New("--client-credentials needs --static-oauth-client-info")
	}
	return nil
}

func (g clientGrant) obtain(ctx context.Context, a *attempt) (*oauth2.Token, error) {
	return a.exchange(ctx, a.account, map[string]string{"grant_type": g.name(), "scope": a.scope()})
}
