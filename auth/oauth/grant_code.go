package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/oauth2"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// codeLifetime is about how long an authorization code is worth trying through an outage.
const codeLifetime = time.Minute

// codeGrant sends a person's browser to the authorization server and back, with PKCE.
type codeGrant struct{}

func (codeGrant) name() string { return "authorization_code" }

func (codeGrant) check(*Config) error { return nil }

func (g codeGrant) obtain(ctx context.Context, a *attempt) (token *oauth2.Token, err error) {
	switch p := a.Provider; {
	case p.AuthorizationEndpoint == "":
		return nil, fmt.Errorf("%s offers no sign-in by browser: try --device-code or --client-credentials", originOf(p.Issuer))
	case !slices.Contains(p.PKCEMethods, "S256") && !a.config.AssumePKCE:
		return nil, fmt.Errorf("%s does not say that it supports PKCE with S256: if it does, as Microsoft Entra and Amazon Cognito do, add --assume-pkce",
			originOf(p.Issuer))
	}
	if a.back, err = a.config.listen(a.Client.RedirectURI, a.config.fixedClientID(a.Provider) != ""); err != nil {
		return nil, err
	}
	for {
		if token, err = g.try(ctx, a); !a.amend(err) {
			return token, err
		}
	}
}

func (g codeGrant) try(ctx context.Context, a *attempt) (*oauth2.Token, error) {
	back := a.back
	if err := a.enrol(ctx, back.redirectURI); err != nil {
		return nil, err
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	page := a.authorizationURL(back.redirectURI, state, verifier)
	redirected := back.expect(state, page)
	a.announce(fmt.Sprintf("To sign in to %s, open: %s", text.Origin(a.config.Server), text.Sanitize(page)))
	if !redirected && a.config.OpenBrowser != nil {
		go a.openBrowser(page) // the answer may come before the opener ends
	}
	response, err := back.await(ctx, a.pasted())
	if err != nil {
		return nil, err
	}
	code, err := a.Provider.codeFrom(response)
	if err != nil {
		return nil, err
	}
	// No request of the host's can repeat this step, and failing it costs the person a second sign-in.
	return backoff.RetryWithData(func() (*oauth2.Token, error) {
		token, err := a.exchange(ctx, a.account, map[string]string{
			"grant_type": g.name(), "code": code, "code_verifier": verifier, "redirect_uri": back.redirectURI,
		})
		if !errors.Is(err, auth.ErrUnavailable) {
			err = backoff.Permanent(err)
		}
		return token, err
	}, backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxElapsedTime(codeLifetime)), ctx))
}

func (s *Source) openBrowser(page string) {
	if err := s.config.OpenBrowser(page); err != nil {
		_, _ = fmt.Fprintf(s.config.Prompts, "No browser could be opened (%s). Open the address yourself, or set BROWSER.\n", text.Sanitize(err.Error()))
	}
}

func (a *attempt) authorizationURL(redirectURI, state, verifier string) string {
	params := map[string]string{"resource": a.Resource, "scope": a.scope()}
	// What it takes to get a refresh token. OpenID Connect ignores offline_access without a consent
	// prompt, but at Microsoft Entra that prompt locks out users who may not consent themselves.
	switch issuer := a.Provider.Issuer; {
	case issuer == "https://accounts.google.com":
		params["access_type"], params["prompt"] = "offline", "consent"
	case slices.Contains(a.Scopes, offlineAccess) && !strings.HasPrefix(issuer, "https://login.microsoftonline."):
		params["prompt"] = "consent"
	}
	maps.Copy(params, a.config.AuthorizeParams)
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	for name, value := range params {
		if value != "" {
			options = append(options, oauth2.SetAuthURLParam(name, value))
		}
	}
	config := oauth2.Config{ClientID: a.Client.ID, RedirectURL: redirectURI, Endpoint: oauth2.Endpoint{AuthURL: a.Provider.AuthorizationEndpoint}}
	return config.AuthCodeURL(state, options...)
}

// codeFrom checks who answered (RFC 9207) before it believes anything else in the response.
func (p provider) codeFrom(response url.Values) (string, error) {
	switch issuers := response["iss"]; {
	case len(issuers) == 0 && p.SendsIssuer:
		return "", fmt.Errorf("the answer lacks the iss parameter that %s promises, so it may come from another server", originOf(p.Issuer))
	case len(issuers) > 1 || len(issuers) == 1 && !issuerMatches(p.Issuer, issuers[0]):
		return "", fmt.Errorf("the answer names another issuer than %s, so it was not used", originOf(p.Issuer))
	case response.Has("error"):
		return "", newRefusal(p.AuthorizationEndpoint, nil, response.Get("error"), response.Get("error_description"), nil)
	case response.Get("code") == "":
		return "", errors.New("the answer holds no authorization code")
	}
	return response.Get("code"), nil
}
