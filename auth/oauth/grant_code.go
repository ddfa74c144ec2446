package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/oauth2"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/text"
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
		if err = a.enrol(ctx, a.back.redirectURI); err != nil {
			return nil, err
		}
		reply, err = g.try(ctx, a, choosers[0])
		refused, firm := firmRefusal(err)
		switch {
		case errors.Is(err, auth.ErrUnavailable) && !errors.Is(err, errNotJSON) && !errors.Is(err, errNoConnection) && outages == 0:
			outages++
			if err := sleep(ctx, min(retryAfter(err), requestTimeout)); err != nil {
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

// listen binds the callback's port. That may move unless it is pinned, and a client that can
// register again moves even then if a suspended process may hold it.
func (a *attempt) listen() (*receiver, error) {
	port, fixedClient := a.config.callbackPort(), a.config.fixedClientID(a.Provider) != ""
	pinned := a.config.Callback.Port != 0 || fixedClient
	if u, err := url.Parse(a.Client.RedirectURI); err == nil && u.Port() != "" && !pinned {
		port, _ = strconv.Atoi(u.Port())
	}
	listeners, bound, err := a.config.Callback.bind(port)
	if err != nil && (!pinned || a.replacesSuspended && !fixedClient) {
		listeners, bound, err = a.config.Callback.bind(0)
	}
	switch {
	case err != nil && a.replacesSuspended:
		return nil, fmt.Errorf("a suspended copy of mcp-tether holds the callback port %d, which the client is registered with: resume or end that copy", port)
	case err != nil:
		return nil, portConflict(port, err)
	}
	return newReceiver(a.config, a.config.Callback.redirectURI(bound), listeners), nil
}

// accountChoosers lists the values of "prompt" that let the person pick an account, best first.
// Some servers refuse a value that they do not know, so the list ends with none.
func (a *attempt) accountChoosers() []string {
	if _, chosen := a.config.AuthorizeParams["prompt"]; chosen || a.config.Account == "" {
		return []string{""}
	}
	return append(slices.DeleteFunc([]string{"select_account", "login"}, func(value string) bool {
		return len(a.Provider.Prompts) > 0 && !slices.Contains(a.Provider.Prompts, value)
	}), "")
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
	return backoff.RetryWithData(func() (*document, error) {
		reply, err := a.exchange(ctx, a.login, map[string]string{
			"grant_type": g.name(), "code": code, "code_verifier": verifier, "redirect_uri": a.back.redirectURI,
		})
		if !errors.Is(err, errNoConnection) {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxElapsedTime(codeLifetime)), ctx))
}

// visit sends the person to page, and returns the authorization response.
func (a *attempt) visit(ctx context.Context, state, page string) (url.Values, error) {
	shortcut, redirected := a.back.expect(state, page)
	shown := page
	// The page's address names the resource, and stderr ends up in a host's log.
	if named := a.Resource + " " + a.Provider.AuthorizationEndpoint; redact.Text(named, redact.InURL(a.config.Server)...) != named {
		shown = shortcut
	}
	a.person.prompt("open: " + shown)
	var noBrowser <-chan error
	if !redirected {
		noBrowser = a.person.openBrowser(page)
	}
	pasted := a.person.pasted()
	if pasted != nil {
		a.person.say("If your browser is on another machine, it will end on a page that does not load. Paste that page's address here.")
	}
	for {
		select {
		case response := <-a.back.responses():
			return response, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case err := <-noBrowser:
			a.person.noBrowser(err)
			if shown != page && a.config.AtTerminal {
				a.person.say("On another machine, open this one, which holds the server's whole URL: " + text.Sanitize(page))
			}
		case line := <-pasted:
			if response, ok := a.back.pasted(line); ok {
				return response, nil
			}
			a.person.say("That is not the answer to this sign-in. Paste the whole address that starts with " + a.back.redirectURI)
		}
	}
}

func (a *attempt) authorizationURL(state, verifier, chooser string) string {
	params := map[string]string{"resource": a.Resource, "scope": a.scope()}
	// What it takes to get a refresh token. OpenID Connect ignores offline_access without a consent
	// prompt, but at Microsoft Entra that prompt locks out users who may not consent themselves.
	switch issuer := a.Provider.Issuer; {
	case issuer == "https://accounts.google.com":
		params["access_type"], params["prompt"] = "offline", "consent"
	case slices.Contains(a.Scopes, offlineAccess) && !strings.HasPrefix(issuer, "https://login.microsoftonline."):
		params["prompt"] = "consent"
	}
	params["prompt"] = strings.TrimSpace(chooser + " " + params["prompt"])
	maps.Copy(params, a.config.AuthorizeParams)
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	for name, value := range params {
		if value != "" {
			options = append(options, oauth2.SetAuthURLParam(name, value))
		}
	}
	config := oauth2.Config{ClientID: a.Client.ID, RedirectURL: a.back.redirectURI, Endpoint: oauth2.Endpoint{AuthURL: a.Provider.AuthorizationEndpoint}}
	return config.AuthCodeURL(state, options...)
}

// codeFrom checks who answered (RFC 9207) before it believes anything else in the response.
func (a *attempt) codeFrom(response url.Values) (string, error) {
	switch p, issuers := a.Provider, response["iss"]; {
	case len(issuers) == 0 && p.SendsIssuer:
		return "", fmt.Errorf("the answer lacks the iss parameter that %s promises, so it may come from another server", originOf(p.Issuer))
	case len(issuers) > 1 || len(issuers) == 1 && !issuerMatches(p.Issuer, issuers[0]):
		return "", fmt.Errorf("the answer names another issuer than %s, so it was not used", originOf(p.Issuer))
	case response.Has("error"):
		return "", newRefusal(p.AuthorizationEndpoint, nil, response.Get("error"), response.Get("error_description"), redact.InURL(a.config.Server))
	case response.Get("code") == "":
		return "", errors.New("the answer holds no authorization code")
	}
	return response.Get("code"), nil
}
