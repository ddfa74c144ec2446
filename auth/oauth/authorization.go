package oauth

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/mcp-tether/mcp-tether/internal/redact"
)

// authorizationURL is the request that the browser makes.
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
