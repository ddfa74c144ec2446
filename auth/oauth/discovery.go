package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A provider is an authorization server, as its metadata (RFC 8414) describes it.
type provider struct {
	Issuer                string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint,omitempty"`
	TokenEndpoint         string   `json:"token_endpoint"`
	RegistrationEndpoint  string   `json:"registration_endpoint,omitempty"`
	DeviceEndpoint        string   `json:"device_authorization_endpoint,omitempty"`
	RevocationEndpoint    string   `json:"revocation_endpoint,omitempty"`
	Scopes                []string `json:"scopes_supported,omitempty"`
	GrantTypes            []string `json:"grant_types_supported,omitempty"`
	AuthMethods           []string `json:"token_endpoint_auth_methods_supported,omitempty"`
	PKCEMethods           []string `json:"code_challenge_methods_supported,omitempty"`
	DPoPAlgorithms        []string `json:"dpop_signing_alg_values_supported,omitempty"`
	SendsIssuer           bool     `json:"authorization_response_iss_parameter_supported,omitempty"`
	TakesMetadataURL      bool     `json:"client_id_metadata_document_supported,omitempty"`
}

// resourceMetadata is what an MCP server publishes about itself (RFC 9728).
type resourceMetadata struct {
	Resource       string   `json:"resource"`
	Issuers        []string `json:"authorization_servers"`
	Scopes         []string `json:"scopes_supported"`
	DPoPAlgorithms []string `json:"dpop_signing_alg_values_supported"`
	DPoPRequired   bool     `json:"dpop_bound_access_tokens_required"`
}

// A discovery says where and how to get a token for the server.
type discovery struct {
	// location is where the provider was found. It keys the credentials, since no document can forge it.
	location string
	provider provider
	guessed  bool // nothing is published, so the endpoints are the defaults of 2025-03-26
	resource string
	scopes   []string
	dpop     bool
}

// errAbsent means that no document is published at any of the addresses tried.
var errAbsent = errors.New("it publishes no OAuth metadata")

// maxIssuers bounds the time that a server's list of authorization servers can take.
const maxIssuers = 4

// discover keeps to the provider at preferred while the server still lists it.
func (s *Source) discover(ctx context.Context, c auth.Challenge, preferred string) (discovery, error) {
	config := &s.config
	if config.TokenEndpoint != "" {
		fixed := provider{Issuer: config.TokenEndpoint, TokenEndpoint: config.TokenEndpoint}
		return discovery{location: fixed.Issuer, provider: fixed, resource: config.resourceOr("")}, nil
	}
	metadata, err := s.discoverResource(ctx, c)
	if err != nil && !errors.Is(err, errAbsent) {
		return discovery{}, err
	}
	origin := text.Origin(config.Server)
	own := strings.ToLower(origin) + strings.TrimSuffix(config.Server.EscapedPath(), "/")
	found := discovery{resource: config.resourceOr(cmp.Or(metadata.Resource, own)), scopes: metadata.Scopes}

	issuers := metadata.Issuers
	if config.AuthorizationServer != "" {
		issuers = []string{config.AuthorizationServer}
	} else if i := slices.IndexFunc(issuers, func(issuer string) bool { return locationOf(issuer) == preferred }); i >= 0 {
		issuers = issuers[i : i+1]
	}
	if len(issuers) == 0 {
		found.location = origin
		found.provider, err = s.discoverProvider(ctx, origin)
		if found.guessed = errors.Is(err, errAbsent); found.guessed {
			found.provider, err = defaultProvider(origin), nil
		}
	}
	for _, issuer := range issuers[:min(len(issuers), maxIssuers)] {
		found.location = locationOf(issuer)
		if found.provider, err = s.discoverProvider(ctx, issuer); err == nil {
			break
		}
	}
	// An authorization server that knows DPoP says nothing of whether this server does.
	offered := c.DPoP || slices.Contains(metadata.DPoPAlgorithms, dpopAlgorithm)
	found.dpop = metadata.DPoPRequired || offered && slices.Contains(found.provider.DPoPAlgorithms, dpopAlgorithm)
	return found, err
}

func locationOf(issuer string) string { return strings.TrimSuffix(issuer, "/") }

func (c *Config) resourceOr(discovered string) string {
	if c.OmitResource {
		return ""
	}
	return cmp.Or(c.Resource, discovered)
}

func (s *Source) discoverResource(ctx context.Context, c auth.Challenge) (resourceMetadata, error) {
	server := s.config.Server
	root := text.Origin(server) + "/.well-known/oauth-protected-resource"
	addresses := []string{root + server.EscapedPath(), root + strings.TrimSuffix(server.EscapedPath(), "/"), root}
	var unfit error
	if named, err := server.Parse(c.ResourceMetadata); c.ResourceMetadata != "" && err == nil {
		if !transport.SameOrigin(named, server) {
			unfit = checkAddress(named.String(), s.config.trustsLoopback())
		}
		if unfit == nil {
			addresses = slices.Insert(addresses, 0, named.String())
		}
	}
	metadata, err := firstDocument(ctx, s, addresses, func(m resourceMetadata) bool { return m.Resource != "" || len(m.Issuers) > 0 })
	switch {
	case errors.Is(err, errAbsent) && unfit != nil:
		return metadata, fmt.Errorf("refusing the server's resource_metadata address: %w", unfit)
	case err == nil && s.config.Resource == "" && !s.config.OmitResource && !covers(metadata.Resource, server):
		return metadata, fmt.Errorf("the server's OAuth metadata describes another resource (at %s) than the configured URL, "+
			"so a token could reach the wrong party: correct the URL, or set --resource if you trust the server", originOf(metadata.Resource))
	}
	return metadata, err
}

// covers reports whether resource names the server, or a folder that holds it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && u.Fragment == "" && transport.SameOrigin(u, server) &&
		strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

func (s *Source) discoverProvider(ctx context.Context, issuer string) (provider, error) {
	trustLoopback := s.config.trustsLoopback()
	u, err := url.Parse(issuer)
	if unfit := checkAddress(issuer, trustLoopback); err != nil || unfit != nil {
		return provider{}, noRemedy("OAuth cannot be used, since %v; if the server takes a key or token, send the right one with --header", unfit)
	}
	origin, path := text.Origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
	p, err := firstDocument(ctx, s, []string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
	}, func(p provider) bool { return p.TokenEndpoint != "" })
	if err != nil {
		return p, fmt.Errorf("the authorization server %s: %w", originOf(issuer), err)
	}
	// With or without its last slash, an issuer has the same metadata address.
	if !s.config.SkipIssuerValidation && !issuerMatches(locationOf(p.Issuer), locationOf(issuer)) {
		return p, fmt.Errorf("the metadata of the authorization server %s names another issuer, %q: "+
			"set --authorization-server to that, or --skip-issuer-metadata-validation if you trust both", originOf(issuer), excerpt(p.Issuer))
	}
	for _, endpoint := range []string{p.AuthorizationEndpoint, p.TokenEndpoint, p.RegistrationEndpoint, p.DeviceEndpoint, p.RevocationEndpoint} {
		if err := checkAddress(endpoint, trustLoopback); endpoint != "" && err != nil {
			return p, fmt.Errorf("refusing an endpoint of the authorization server %s: %w", originOf(issuer), err)
		}
	}
	return p, nil
}

// issuerMatches compares exactly, except that the {tenantid} which Microsoft Entra publishes for
// its multi-tenant endpoints stands for any one path segment.
func issuerMatches(published, actual string) bool {
	prefix, suffix, template := strings.Cut(published, "/{tenantid}")
	if !template || strings.Count(prefix, "/") < 2 {
		return published == actual
	}
	rest, hasPrefix := strings.CutPrefix(actual, prefix+"/")
	tenant, hasSuffix := strings.CutSuffix(rest, suffix)
	return hasPrefix && hasSuffix && tenant != "" && !strings.ContainsAny(tenant, "/?#")
}

func defaultProvider(origin string) provider {
	return provider{
		Issuer:                origin,
		AuthorizationEndpoint: origin + "/authorize",
		TokenEndpoint:         origin + "/token",
		RegistrationEndpoint:  origin + "/register",
		PKCEMethods:           []string{"S256"}, // that revision requires it
	}
}

// firstDocument tries addresses in order. An outage at one of them is not taken for absence,
// which would send the sign-in to the wrong place.
func firstDocument[T any](ctx context.Context, s *Source, addresses []string, fits func(T) bool) (none T, _ error) {
	failure := errAbsent
	for i, address := range addresses {
		if slices.Contains(addresses[:i], address) {
			continue
		}
		var document T
		err := s.fetch(ctx, call{address: address}, &document)
		_, answered := errors.AsType[*refusal](err)
		switch {
		case err == nil && fits(document):
			return document, nil
		case err != nil && !answered && !errors.Is(err, errNotJSON):
			return none, err
		case errors.Is(err, auth.ErrUnavailable):
			failure = err
		}
	}
	return none, failure
}
