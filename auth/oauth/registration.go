package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
)

const product = "mcp-tether"

// A Client is how an authorization server knows this program.
type Client struct {
	ID         string `json:"client_id"`
	Secret     string `json:"client_secret,omitempty"`
	AuthMethod string `json:"token_endpoint_auth_method,omitempty"` // chosen from the server's if empty
}

// A registration is a Client as it is stored. A pre-registered client's secret never is.
type registration struct {
	Client
	SecretExpiresAt int64    `json:"secret_expires_at,omitempty"`
	Fixed           bool     `json:"fixed,omitempty"` // the Config gives it, and its secret or key
	RedirectURI     string   `json:"redirect_uri,omitempty"`
	Scopes          []string `json:"scopes,omitempty"`
	// Unconfirmed is set while a sign-in is unfinished. The server may have pruned the client,
	// and would tell only the browser.
	Unconfirmed bool `json:"doubtful,omitempty"`
}

func (r registration) dynamic() bool { return r.ID != "" && !r.Fixed }

func (r registration) serves(redirectURI string, scopes []string) bool {
	expired := r.SecretExpiresAt != 0 && time.Now().Unix() >= r.SecretExpiresAt
	return r.dynamic() && !r.Unconfirmed && !expired && r.RedirectURI == redirectURI && includes(r.Scopes, scopes)
}

// fixedClientID is the ID that the user gave for this provider, if any.
func (c *Config) fixedClientID(p provider) string {
	if c.Client.ID == "" && p.TakesMetadataURL {
		return c.ClientMetadataURL
	}
	return c.Client.ID
}

// obtainClient gives the attempt a client, in the order of preference that the specification sets.
func (a *attempt) obtainClient(ctx context.Context, redirectURI string) error {
	if id := a.config.fixedClientID(a.Provider); id != "" {
		a.Client = registration{ID: id, Fixed: true}
		return nil
	}
	if a.Client.serves(redirectURI, a.Scopes) {
		return a.store.update(ctx, func(r *record) {
			r.change(a.location, func(l *login) { l.Client.Unconfirmed = l.Client.Unconfirmed || l.Client.ID == a.Client.ID })
		})
	}
	if a.Provider.RegistrationEndpoint == "" {
		return fmt.Errorf("%s does not register clients by itself: %s", originOf(a.Provider.Issuer), fixedClientAdvice(redirectURI))
	}
	err := a.register(ctx, redirectURI, a.Scopes)
	if refused, ok := firmRefusal(err); ok && refused.status == http.StatusBadRequest && len(a.Scopes) > 0 {
		err = a.register(ctx, redirectURI, nil) // some servers take a scope at sign-in that they refuse here
	}
	switch {
	case err == nil || errors.Is(err, auth.ErrUnavailable):
		return err
	case a.guessed:
		return ErrNotOffered
	}
	return fmt.Errorf("registering a client failed: %w; %s", err, fixedClientAdvice(redirectURI))
}

func fixedClientAdvice(redirectURI string) string {
	advice := "create a client there"
	if redirectURI != "" {
		advice += " with the redirect URI " + redirectURI
	}
	return advice + ` and pass it with --static-oauth-client-info, or send a token with --header "Authorization: Bearer ..."`
}

// register follows RFC 7591. The result is stored only with the tokens that it earns, so an
// abandoned sign-in leaves the old client with the old refresh token.
func (a *attempt) register(ctx context.Context, redirectURI string, scopes []string) error {
	grants := []string{a.config.Grant.name()}
	if len(a.Provider.GrantTypes) == 0 || slices.Contains(a.Provider.GrantTypes, refreshGrantName) {
		grants = append(grants, refreshGrantName)
	}
	metadata := map[string]any{
		"client_name":                product,
		"application_type":           "native",
		"grant_types":                grants,
		"response_types":             []string{},
		"redirect_uris":              []string{},
		"token_endpoint_auth_method": cmp.Or(a.Provider.firstAuthMethod(noSecret, secretPost, secretBasic), noSecret),
	}
	if redirectURI != "" {
		metadata["response_types"], metadata["redirect_uris"] = []string{"code"}, []string{redirectURI}
	}
	maps.Copy(metadata, a.config.ClientMetadata)
	delete(metadata, "scope")
	if len(scopes) > 0 {
		metadata["scope"] = strings.Join(scopes, " ")
	}
	body, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	reply, err := a.fetch(ctx, call{address: a.Provider.RegistrationEndpoint, contentType: "application/json", body: string(body)})
	if err != nil {
		return err
	}
	client := Client{ID: reply.text("client_id"), Secret: reply.text("client_secret")}
	if client.ID == "" {
		return errors.New("the reply has no client_id")
	}
	asked, _ := metadata["token_endpoint_auth_method"].(string)
	methods := a.Provider.authMethodsFor(client, reply.text("token_endpoint_auth_method"), asked)
	client.AuthMethod, a.otherAuthMethods = methods[0], methods[1:]
	expiry := int64(reply.seconds("client_secret_expires_at") / time.Second) // absent means never
	a.Client = registration{Client: client, SecretExpiresAt: expiry, RedirectURI: redirectURI, Scopes: a.Scopes}
	return nil
}

// authMethodsFor lists the ways in which a new client may have to prove itself, likeliest first.
// A server that issues a secret tends to demand it, even if it calls the client public.
func (p provider) authMethodsFor(client Client, named, asked string) []string {
	if client.Secret == "" {
		return []string{noSecret}
	}
	stated := slices.DeleteFunc([]string{named, asked}, func(method string) bool { return method != secretPost && method != secretBasic })
	return union(stated, []string{p.firstAuthMethod(secretPost, secretBasic), secretPost, secretBasic, noSecret})
}
