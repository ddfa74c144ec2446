package oauth

import (
	"net/url"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A provider is an authorization server, as its metadata (RFC 8414) describes it and as it is stored.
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
	Prompts               []string `json:"-"`
}

func readProvider(d *document) provider {
	return provider{
		Issuer:                d.text("issuer"),
		AuthorizationEndpoint: d.text("authorization_endpoint"),
		TokenEndpoint:         d.text("token_endpoint"),
		RegistrationEndpoint:  d.text("registration_endpoint"),
		DeviceEndpoint:        d.text("device_authorization_endpoint"),
		RevocationEndpoint:    d.text("revocation_endpoint"),
		Scopes:                d.words("scopes_supported"),
		GrantTypes:            d.words("grant_types_supported"),
		AuthMethods:           d.words("token_endpoint_auth_methods_supported"),
		PKCEMethods:           d.words("code_challenge_methods_supported"),
		DPoPAlgorithms:        d.words("dpop_signing_alg_values_supported"),
		SendsIssuer:           d.flag("authorization_response_iss_parameter_supported"),
		TakesMetadataURL:      d.flag("client_id_metadata_document_supported"),
		Prompts:               d.words("prompt_values_supported"),
	}
}

// defaultProvider has the endpoints that 2025-03-26 gives a server which publishes nothing.
func defaultProvider(origin string) provider {
	return provider{
		Issuer:                origin,
		AuthorizationEndpoint: origin + "/authorize",
		TokenEndpoint:         origin + "/token",
		RegistrationEndpoint:  origin + "/register",
		PKCEMethods:           []string{"S256"}, // that revision requires it
	}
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

// resourceMetadata is what an MCP server publishes about itself (RFC 9728).
type resourceMetadata struct {
	resource       string
	issuers        []string
	scopes         []string
	dpopAlgorithms []string
	dpopRequired   bool
}

func readResourceMetadata(d *document, server *url.URL) resourceMetadata {
	m := resourceMetadata{
		issuers:        d.words("authorization_servers"),
		scopes:         d.words("scopes_supported"),
		dpopAlgorithms: d.words("dpop_signing_alg_values_supported"),
		dpopRequired:   d.flag("dpop_bound_access_tokens_required"),
	}
	// GitLab lists several.
	if resources := d.values("resource"); len(resources) > 0 {
		m.resource = resources[max(0, slices.IndexFunc(resources, func(resource string) bool { return covers(resource, server) }))]
	}
	return m
}

// covers reports whether resource names the server, or a folder that holds it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && u.Fragment == "" && transport.SameOrigin(u, server) &&
		strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}
