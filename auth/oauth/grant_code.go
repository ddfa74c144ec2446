package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// codeLifetime is about how long an authorization code is worth keeping while there is no connection.
const codeLifetime = time.Minute

// AuthorizationCode sends a person's browser to the authorization server and back, with PKCE.
type AuthorizationCode struct{}

func (AuthorizationCode) name() string        { return "authorization_code" }
func (AuthorizationCode) needsPerson() bool   { return true }
func (AuthorizationCode) check(*Config) error { return nil }

// obtain sends each code once. Every further try gets a new one, in the tab that is already open.
func (g AuthorizationCode) obtain(ctx context.Context, a *attempt) (reply *document, err error) {
	switch p := a.Provider; {
	case p.AuthorizationEndpoint == "":
		return nil, fmt.Errorf("%s offers no sign-in by browser: try --device-code or --client-credentials", originOf(p.Issuer))
	case !slices.Contains(p.PKCEMethods, "S256") && !a.config.AssumePKCE:
		return nil, fmt.Errorf("%s does not say that it supports PKCE with S256: if it does, as Microsoft Entra and Amazon Cognito do, add --assume-pkce",
			originOf(p.Issuer))
	}
	if a.back, err = a.listen(); err != nil {
		return nil, err
	}
	choosers, outages := a.accountChoosers(), 0
	for {
		if err = a.obtainClient(ctx, a.back.redirectURI); err != nil {
			return nil, err
		}
		reply, err = g.try(ctx, a, choosers[0])
		refused, firm := firmRefusal(err)
		switch {
		case errors.Is(err, auth.ErrUnavailable) && !errors.Is(err, errNotJSON) && !errors.Is(err, errNoConnection) && outages == 0:
			outages++
			if !wait.Sleep(ctx, min(retryAfter(err), requestTimeout)) {
				return nil, err
			}
		case a.amend(err):
		case len(choosers) > 1 && firm && refused.status == 0 &&
			(refused.code == "invalid_request" || strings.HasSuffix(refused.code, "_required") || refused.mentions("prompt")):
			choosers = choosers[1:]
		default:
			return reply, err
		}
	}
}

func (g AuthorizationCode) try(ctx context.Context, a *attempt, chooser string) (*document, error) {
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	response, err := a.visit(ctx, state, a.authorizationURL(state, verifier, chooser))
	if err != nil {
		return nil, err
	}
	code, err := a.codeFrom(response)
	if err != nil {
		return nil, err
	}
	codeValid, cancel := context.WithTimeout(ctx, codeLifetime)
	defer cancel()
	for pauses := wait.Idle(); ; {
		reply, err := a.exchange(ctx, a.login, map[string]string{
			"grant_type": g.name(), "code": code, "code_verifier": verifier, "redirect_uri": a.back.redirectURI,
		})
		if !errors.Is(err, errNoConnection) || !wait.Sleep(codeValid, pauses.Next()) {
			return reply, err
		}
	}
}
