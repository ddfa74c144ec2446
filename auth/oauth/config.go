// Package oauth is an auth.Source that signs in once and stays signed in.
//
// For each rejection, chooseRemedy picks what to do. The cheap remedy is the renewer's: adopt the
// token of another process, or refresh. The costly one is the authorizer's: discover the
// authorization server and run a Grant. Both go through the store, which all processes share, so
// that any number of them make one refresh and open one browser tab.
package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// DefaultSignInTimeout leaves a person time for a second factor.
const DefaultSignInTimeout = 10 * time.Minute

// Config describes one server and one identity. Only Server is required, and the defaults share
// the sign-in that `mcp-tether login` makes with the same settings.
// Errors name a field by the command-line flag that sets it.
type Config struct {
	Server   *url.URL
	StateDir string // by default $MCP_TETHER_HOME, or else ~/.mcp-tether
	Account  string // a name for one of several sign-ins; the person is asked to choose an account
	Identity string // keeps apart the sign-ins of one account; by default, what Identify gives without headers

	Transport   http.RoundTripper
	Headers     auth.Source // for requests to the server's own origin, which a gateway may guard
	Log         zerolog.Logger
	Prompts     io.Writer          // shows a person where to sign in
	OpenBrowser func(string) error // see Browser; without one, calls fail and name the login command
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

	Grant Grant // by default AuthorizationCode
}

// Identify condenses the settings that decide whom a token stands for and what it may do. It leaves
// out how a person signs in, so that one way can serve a process set to another. The arguments are
// the fixed headers, the --header-command, and $MCP_REMOTE_CONFIG_DIR, with which entries from
// mcp-remote keep accounts apart. Stored sign-ins are found by the result, so it must never change.
func (c *Config) Identify(headers http.Header, headerCommand, configDir string) string {
	params := url.Values{}
	for name, value := range c.AuthorizeParams {
		params.Set(name, value)
	}
	_, forClient := c.Grant.(ClientCredentials)
	workload, _ := c.Grant.(JWTBearer)
	company, _ := c.Grant.(IdentityProvider)
	return state.Digest(
		c.Client.ID, c.ClientMetadataURL, c.AuthorizationServer, c.tokenEndpoint(), company.TokenEndpoint,
		c.Resource, params.Encode(), scopeKey(c.Scopes),
		fmt.Sprint(c.OmitResource, c.UseIDToken, forClient),
		subjectOf(workload.File), subjectOf(company.IDTokenFile),
		url.Values(headers).Encode(), headerCommand, configDir,
	)
}

// scopeKey is the same for scopes in any order. Stored identities depend on it.
func scopeKey(scopes []string) string { return strings.Join(slices.Sorted(slices.Values(scopes)), " ") }

// tokenEndpoint is the one that takes the place of discovery, if any.
func (c *Config) tokenEndpoint() string {
	grant, _ := c.Grant.(ClientCredentials)
	return grant.TokenEndpoint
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

func (c *Config) setDefaults() error {
	root, err := state.Locate(cmp.Or(c.StateDir, os.Getenv("MCP_TETHER_HOME")))
	c.StateDir = string(root)
	if c.Identity == "" {
		c.Identity = c.Identify(nil, "", "")
	}
	c.Grant = cmp.Or[Grant](c.Grant, AuthorizationCode{})
	c.Transport = cmp.Or(c.Transport, http.DefaultTransport)
	c.Prompts = cmp.Or(c.Prompts, io.Discard)
	c.SignInTimeout = cmp.Or(c.SignInTimeout, DefaultSignInTimeout)
	return err
}

func (c *Config) check() error {
	switch {
	case c.Server == nil || c.Server.Hostname() == "" || c.Server.Scheme != "https" && c.Server.Scheme != "http":
		return errors.New("oauth.Config.Server must be an http or https URL")
	case strings.ContainsAny(c.Identity, `/\:.`):
		return errors.New("oauth.Config.Identity must be fit for a file name")
	case len(c.Account) > state.MaxAccountName:
		return fmt.Errorf("--account takes a name of at most %d bytes", state.MaxAccountName)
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
	return cmp.Or(checkEndpointFlag("--authorization-server", c.AuthorizationServer), c.Callback.check(), c.Grant.check(c))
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
	return slices.ContainsFunc([]string{c.Server.String(), c.AuthorizationServer, c.tokenEndpoint()}, func(address string) bool {
		u, err := url.Parse(address)
		return err == nil && text.IsLoopback(u.Hostname())
	})
}
