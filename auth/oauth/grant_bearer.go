package oauth

import (
	"context"

	"golang.org/x/oauth2"
)

const bearerGrantName = "urn:ietf:params:oauth:grant-type:jwt-bearer" //nolint:gosec // a name, not a credential

// bearerGrant trades a workload's JWT for a token (RFC 7523).
type bearerGrant struct{ file string }

func (bearerGrant) name() string { return bearerGrantName }

func (g bearerGrant) assertion() (string, error) { return readAssertion("--jwt-bearer-file", g.file) }

func (g bearerGrant) check(*Config) error {
	_, err := g.assertion()
	return err
}

func (g bearerGrant) obtain(ctx context.Context, a *attempt) (*oauth2.Token, error) {
	assertion, err := g.assertion()
	if err != nil {
		return nil, err
	}
	return a.redeem(ctx, assertion)
}

func (a *attempt) redeem(ctx context.Context, assertion string) (*oauth2.Token, error) {
	return a.exchange(ctx, a.account, map[string]string{"grant_type": bearerGrantName, "assertion": assertion, "scope": a.scope()})
}
