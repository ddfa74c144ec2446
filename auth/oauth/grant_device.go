package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// deviceGrant lets a person approve on another machine (RFC 8628).
type deviceGrant struct{}

func (deviceGrant) name() string { return "urn:ietf:params:oauth:grant-type:device_code" }

func (deviceGrant) check(*Config) error { return nil }

func (g deviceGrant) obtain(ctx context.Context, a *attempt) (*oauth2.Token, error) {
	if a.Provider.DeviceEndpoint == "" {
		return nil, fmt.Errorf("%s offers no device sign-in: drop --device-code; `mcp-tether login URL` works without a browser on this machine",
			originOf(a.Provider.Issuer))
	}
	device, err := g.start(ctx, a)
	for a.amend(err) {
		device, err = g.start(ctx, a)
	}
	if err != nil {
		return nil, err
	}
	page := cmp.Or(device.VerificationURIComplete, device.VerificationURI)
	location, _, _ := strings.Cut(page, "#") // unlike an endpoint, a page may have a fragment
	if err := checkAddress(location, a.config.trustsLoopback()); err != nil {
		return nil, fmt.Errorf("refusing the device sign-in page: %w", err)
	}
	a.announce(fmt.Sprintf("To sign in to %s, confirm the code %s at: %s", text.Origin(a.config.Server), excerpt(device.UserCode), text.Sanitize(page)))
	return g.poll(ctx, a, device)
}

func (deviceGrant) start(ctx context.Context, a *attempt) (device oauth2.DeviceAuthResponse, err error) {
	if err := a.enrol(ctx, ""); err != nil {
		return device, err
	}
	fields := map[string]string{"scope": a.scope(), "resource": a.Resource}
	maps.Copy(fields, a.config.AuthorizeParams)
	err = a.postForm(ctx, a.account, a.Provider.DeviceEndpoint, fields, &device)
	return device, err
}

// poll is written here because that of x/oauth2 gives up at an outage and cannot sign its requests.
func (g deviceGrant) poll(ctx context.Context, a *attempt, device oauth2.DeviceAuthResponse) (*oauth2.Token, error) {
	const step = 5 * time.Second
	interval := cmp.Or(time.Duration(min(max(device.Interval, 0), 60))*time.Second, step)
	for !reached(device.Expiry) {
		if err := sleep(ctx, interval); err != nil {
			return nil, err
		}
		token, err := a.exchange(ctx, a.account, map[string]string{"grant_type": g.name(), "device_code": device.DeviceCode})
		switch {
		case refusedWith(err, "slow_down"):
			interval += step
		case !refusedWith(err, "authorization_pending") && !errors.Is(err, auth.ErrUnavailable):
			return token, err
		}
	}
	return nil, errors.New("the code expired before it was confirmed")
}
