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
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// A discovery says where and how to get a token for the server.
type discovery struct {
	// location is where the provider was found. It keys the credentials, since no document can forge it.
	location string
	provider provider
	guessed  bool // nothing is published, so the endpoints are the defaults of 2025-03-26
	resource string
	scopes   []string
	dpop     bool
	dropped  []string // says what in the metadata was unusable
}

// explain adds what was dropped to a failure that may follow from it.
func (d discovery) explain(err error) error {
	if len(d.dropped) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(d.dropped, "; "))
}

// errAbsent means that no document is published at any of the addresses tried.
var errAbsent = errors.New("it publishes no OAuth metadata; name the right one with --authorization-server")

// maxIssuers bounds the time that a server's list of authorization servers can take.
const maxIssuers = 4

// A discoverer makes the requests of one discovery.
type discoverer struct {
	requester
	dropped []string
}

// discover keeps to the provider at preferred while the server still lists it.
func discover(ctx context.Context, requests requester, c auth.Challenge, preferred string) (discovery, error) {
	config, d := requests.config, &discoverer{requester: requests}
	if endpoint := config.tokenEndpoint(); endpoint != "" {
		fixed := provider{Issuer: endpoint, TokenEndpoint: endpoint}
		return discovery{location: fixed.Issuer, provider: fixed, resource: config.resourceOr("")}, nil
	}
	metadata, err := d.resource(ctx, c)
	if err != nil && !errors.Is(err, errAbsent) {
		return discovery{dropped: d.dropped}, err
	}
	origin := text.Origin(config.Server)
	own := strings.ToLower(origin) + strings.TrimSuffix(config.Server.EscapedPath(), "/")
	found := discovery{resource: config.resourceOr(cmp.Or(metadata.resource, own)), scopes: metadata.scopes}

	issuers := metadata.issuers
	if config.AuthorizationServer != "" {
		issuers = []string{config.AuthorizationServer}
	} else if i := slices.IndexFunc(issuers, func(issuer string) bool { return locationOf(issuer) == preferred }); i >= 0 {
		issuers = issuers[i : i+1]
	}
	if len(issuers) == 0 {
		found.location = origin
		found.provider, err = d.provider(ctx, origin)
		if found.guessed = errors.Is(err, errAbsent); found.guessed {
			found.provider, err = defaultProvider(origin), nil
		}
	}
	for _, issuer := range issuers[:min(len(issuers), maxIssuers)] {
		found.location = locationOf(issuer)
		if found.provider, err = d.provider(ctx, issuer); err == nil {
			break
		}
	}
	// An authorization server that knows DPoP says nothing of whether this server does.
	offered := c.DPoP || slices.Contains(metadata.dpopAlgorithms, dpopAlgorithm)
	found.dpop = metadata.dpopRequired || offered && slices.Contains(found.provider.DPoPAlgorithms, dpopAlgorithm)
	found.dropped = d.dropped
	return found, err
}

func locationOf(issuer string) string { return strings.TrimSuffix(issuer, "/") }

func (c *Config) resourceOr(discovered string) string {
	if c.OmitResource {
		return ""
	}
	return cmp.Or(c.Resource, discovered)
}

func (d *discoverer) resource(ctx context.Context, c auth.Challenge) (resourceMetadata, error) {
	server := d.config.Server
	root := text.Origin(server) + "/.well-known/oauth-protected-resource"
	addresses := []string{root + server.EscapedPath(), root + strings.TrimSuffix(server.EscapedPath(), "/"), root}
	var unfit error
	if named, err := server.Parse(c.ResourceMetadata); c.ResourceMetadata != "" && err == nil {
		if !transport.SameOrigin(named, server) {
			unfit = checkAddress(named.String(), d.config.trustsLoopback())
		}
		if unfit == nil {
			addresses = slices.Insert(addresses, 0, named.String())
		}
	}
	var metadata resourceMetadata
	err := d.first(ctx, addresses, func(found *document) bool {
		m := readResourceMetadata(found, server)
		if m.resource == "" && len(m.issuers) == 0 {
			return false
		}
		metadata = m
		return true
	})
	switch {
	case errors.Is(err, errAbsent) && unfit != nil:
		return metadata, fmt.Errorf("refusing the server's resource_metadata address: %w", unfit)
	case err != nil || d.config.Resource != "" || d.config.OmitResource:
	case metadata.resource == "":
		return metadata, errors.New("the server's OAuth metadata does not say which resource it describes: set --resource if you trust the server")
	case !covers(metadata.resource, server):
		return metadata, fmt.Errorf("the server's OAuth metadata describes another resource (at %s) than the configured URL, "+
			"so a token could reach the wrong party: correct the URL, or set --resource if you trust the server", originOf(metadata.resource))
	}
	return metadata, err
}

func (d *discoverer) provider(ctx context.Context, issuer string) (provider, error) {
	trustLoopback := d.config.trustsLoopback()
	u, err := url.Parse(issuer)
	if unfit := checkAddress(issuer, trustLoopback); err != nil || unfit != nil {
		return provider{}, noRemedy("OAuth cannot be used, since %v; if the server takes a key or token, send the right one with --header", unfit)
	}
	origin, path := text.Origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
	var p provider
	err = d.first(ctx, []string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
		origin + path + "/.well-known/oauth-authorization-server", // no standard's place, but all that a gateway may route
	}, func(found *document) bool {
		p = readProvider(found)
		return p.TokenEndpoint != ""
	})
	if err != nil {
		return p, fmt.Errorf("the authorization server %s: %w", originOf(issuer), err)
	}
	// With or without its last slash, an issuer has the same metadata address.
	if !d.config.SkipIssuerValidation && !issuerMatches(locationOf(p.Issuer), locationOf(issuer)) {
		return p, fmt.Errorf("the metadata of the authorization server %s names another issuer, %q: "+
			"set --authorization-server to that, or --skip-issuer-metadata-validation if you trust both", originOf(issuer), excerpt(redact.Text(p.Issuer, redact.InURL(d.config.Server)...)))
	}
	for _, endpoint := range []string{p.AuthorizationEndpoint, p.TokenEndpoint, p.RegistrationEndpoint, p.DeviceEndpoint, p.RevocationEndpoint} {
		if err := checkAddress(endpoint, trustLoopback); endpoint != "" && err != nil {
			return p, fmt.Errorf("refusing an endpoint of the authorization server %s: %w", originOf(issuer), err)
		}
	}
	return p, nil
}

// first reads documents until one fits. An outage at one address is not taken for absence,
// which would send the sign-in to the wrong place.
func (d *discoverer) first(ctx context.Context, addresses []string, fits func(*document) bool) error {
	failure := errAbsent
	for _, address := range union(addresses) {
		found, err := d.fetch(ctx, call{address: address})
		_, answered := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			fit := fits(found)
			if len(found.dropped) > 0 {
				d.dropped = union(d.dropped, []string{fmt.Sprintf("the metadata of %s has the wrong type in %s, which was ignored",
					originOf(address), strings.Join(found.dropped, " and "))})
			}
			if fit {
				return nil
			}
		case !answered && !errors.Is(err, errNotJSON):
			return err
		case errors.Is(err, auth.ErrUnavailable):
			failure = err
		}
	}
	return failure
}
