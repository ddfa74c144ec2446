package oauth

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A Grant is one way to get tokens: AuthorizationCode, DeviceCode, ClientCredentials, JWTBearer
// or IdentityProvider.
type Grant interface {
	// name is the grant_type.
	name() string
	// needsPerson is false for a grant that can simply be run again when its token expires.
	needsPerson() bool
	// check refuses settings that the grant cannot work with. It makes no request.
	check(*Config) error
	// obtain returns the token endpoint's reply.
	obtain(context.Context, *attempt) (*document, error)
}

// readAssertion reads a JWT afresh for each use, since platforms rotate such files.
func readAssertion(flag, path string) (string, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	if content = strings.TrimSpace(content); content == "" || len(strings.Fields(content)) > 1 {
		return "", fmt.Errorf("%s: %s must hold one token and nothing else", flag, path)
	}
	return content, nil
}
