// Package oauth is an auth.Source that signs in once and stays signed in.
//
// remedy.go picks a remedy for each rejection. The cheap one is in renew.go: adopt the token
// of another process, or refresh. The dear one is in signin.go: discover the authorization server
// and run a grant, each of which is one grant_*.go file. Both go through store.go, which all
// processes share, so that any number of them make one refresh and open one browser tab.
package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth"
)

// DefaultSignInTimeout leaves a person time for a second factor.
const DefaultSignInTimeout = 10 * time.Minute

// Config describes one server and one identity. Only Server and Dir are required.
// Errors name a field by the command-line flag that sets it.
type Config struct {
	Server   *url.URL
	Dir      string // the server's own state folder
	Identity string // part of a file name; keeps apart the sign-ins of one server

	Transport   http.RoundTripper
	Headers     auth.Source // for requests to the server's own origin, which a gateway may guard
	Log         zerolog.Logger
	Prompts     io.Writer          // shows a person where to sign in
	OpenBrowser func(string) error // see Browser
	// AtTerminal makes a sign-in take over from one that another process awaits.
	AtTerminal bool
	// Insist means that a person has asked to sign in. A 403 to a request without a token then leads
	// to a sign-in, and so does any firm refusal of the refresh token.
	Insist bool
	// Keyboard, if set, is where a person may paste the address that the browser ended on.
	// It is read from the first browser sign-in to its end.
	Keyboard io.Reader

	Scopes               []string // replace those that the server suggests
	Resource             string   // replaces the resource indicator
	OmitResource         bool
	AuthorizeParams      map[string]string // an empty value removes a default
	AuthorizationServer  string            // replaces the one that the server names
	SkipIssuerValidation bool
	AssumePKCE           bool
	UseIDToken           bool
	SignInTimeout        time.Duration
	Callback             Callback

	Client            Client         // pre-registered, if it has an ID
	ClientMetadata    map[string]any // laid over the defaults of a dynamic registration
	ClientMetadataURL string
	SigningKey        *SigningKey

	// At most one grant may be chosen. The default is the authorization code.
	DeviceCode        bool
	ClientCredentials bool
	TokenEndpoint     string // with ClientCredentials, in place of discovery
	JWTBearerFile     string
	IdentityProvider  IdentityProvider
}

// Who lists the settings that decide whom a token stands for and what it may do, as the stuff of an
// Identity. It leaves out how a person signs in, so that one way can serve a process set to another.
func (c *Config) Who() []string {
	params := url.Values{}
	for name, value := range c.AuthorizeParams {
		params.Set(name, value)
	}
	return []string{
		c.Client.ID, c.ClientMetadataURL, c.AuthorizationServer, c.TokenEndpoint, c.IdentityProvider.TokenEndpoint,
		c.Resource, params.Encode(), strings.Join(slices.Sorted(slices.Values(c.Scopes)), " "),
		fmt.Sprint(c.OmitResource, c.UseIDToken, c.ClientCredentials),
		subjectOf(c.JWTBearerFile), subjectOf(c.IdentityProvider.IDTokenFile),
	}
}

// subjectOf names the holder of the JWT in a file, which stays the same as the JWT is rotated.
func subjectOf(path string) string {
	if path == "" {
		return ""
	}
	assertion, _ := readAssertion("", path) // New reports the error
	if c := claimsOf(assertion); c.Subject != "" {
		return c.Issuer + " " + c.Subject
	}
	return path
}

// chooseGrant also refuses settings that the grant cannot work with.
func (c *Config) chooseGrant() (grant, error) {
	var chosen []grant
	if c.DeviceCode {
		chosen = append(chosen, deviceGrant{})
	}
	if c.ClientCredentials {
		chosen = append(chosen, clientGrant{})
	}
	if c.JWTBearerFile != "" {
		chosen = append(chosen, bearerGrant{file: c.JWTBearerFile})
	}
	if c.IdentityProvider != (IdentityProvider{}) {
		chosen = append(chosen, exchangeGrant{c.IdentityProvider})
	}
	if len(chosen) > 1 {
		return nil, errors.New("choose one of --device-code, --client-credentials, --jwt-bearer-file and --idp-token-endpoint")
	}
	chosen = append(chosen, codeGrant{})
	return chosen[0], chosen[0].check(c)
}

func (c *Config) check() error {
	switch {
	case c.TokenEndpoint != "" && !c.ClientCredentials:
		return errors.New("--token-endpoint needs --client-credentials")
	case c.TokenEndpoint != "" && c.AuthorizationServer != "":
		return errors.New("--token-endpoint skips discovery, so it cannot go with --authorization-server")
	case c.SigningKey != nil && c.Client.ID == "" && c.ClientMetadataURL == "":
		return errors.New("--private-key-file needs the client's ID: add --static-oauth-client-info or --client-metadata-url")
	case strings.Contains(c.AuthorizationServer, "?"):
		return errors.New("--authorization-server must have no query")
	}
	if u, err := url.Parse(c.Resource); c.Resource != "" && (err != nil || !u.IsAbs() || u.Fragment != "") {
		return errors.New("--resource must be an absolute URI with no fragment, such as https://example.com/mcp")
	}
	if u, err := url.Parse(c.ClientMetadataURL); c.ClientMetadataURL != "" && (err != nil || u.Scheme != "https" || len(u.Path) < 2) {
		return errors.New("--client-metadata-url must be an https URL with a path")
	}
	for _, name := range slices.Sorted(maps.Keys(c.AuthorizeParams)) {
		switch name {
		case "client_id", "redirect_uri", "response_type", "state", "code_challenge", "code_challenge_method":
			return fmt.Errorf("--authorize-param cannot set %s, which each sign-in derives", name)
		}
	}
	return cmp.Or(
		checkEndpointFlag("--authorization-server", c.AuthorizationServer),
		checkEndpointFlag("--token-endpoint", c.TokenEndpoint),
		checkEndpointFlag("--idp-token-endpoint", c.IdentityProvider.TokenEndpoint),
		c.Callback.check(),
	)
}

func checkEndpointFlag(flag, address string) error {
	if address == "" {
		return nil
	}
	if err := checkAddress(address, true); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// trustsLoopback is false for a remote server, whose metadata must not reach into this machine.
func (c *Config) trustsLoopback() bool {
	return slices.ContainsFunc([]string{c.Server.String(), c.AuthorizationServer, c.TokenEndpoint}, func(address string) bool {
		u, err := url.Parse(address)
		return err == nil && onLoopback(u)
	})
}
