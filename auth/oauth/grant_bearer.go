package oauth

import "context"

const bearerGrantName = "urn:ietf:params:oauth:grant-type:jwt-bearer" //nolint:gosec // a name, not a credential

// JWTBearer trades a workload's JWT for a token (RFC 7523).
type JWTBearer struct {
	File string // read afresh for each token
}

func (JWTBearer) name() string      { return bearerGrantName }
func (JWTBearer) needsPerson() bool { return false }

func (g JWTBearer) assertion() (string, error) { return readAssertion("--jwt-bearer-file", g.File) }

func (g JWTBearer) check(*Config) error {
	_, err := g.assertion()
	return err
}

func (g JWTBearer) obtain(ctx context.Context, a *attempt) (*document, error) {
	assertion, err := g.assertion()
	if err != nil {
		return nil, err
	}
	return a.redeem(ctx, assertion)
}

func (a *attempt) redeem(ctx context.Context, assertion string) (*document, error) {
	return a.exchange(ctx, a.login, map[string]string{"grant_type": bearerGrantName, "assertion": assertion, "scope": a.scope()})
}
