package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// DeviceCode lets a person approve on another machine (RFC 8628).
type DeviceCode struct{}

func (DeviceCode) name() string        { return "urn:ietf:params:oauth:grant-type:device_code" }
func (DeviceCode) needsPerson() bool   { return true }
func (DeviceCode) check(*Config) error { return nil }

func (g DeviceCode) obtain(ctx context.Context, a *attempt) (*document, error) {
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
	// Google spells it verification_url.
	page := cmp.Or(device.text("verification_uri_complete"), device.text("verification_uri"), device.text("verification_url"))
	location, _, _ := strings.Cut(page, "#") // unlike an endpoint, a page may have a fragment
	if err := checkAddress(location, a.config.trustsLoopback()); err != nil {
		return nil, fmt.Errorf("refusing the device sign-in page: %w", err)
	}
	a.person.prompt(fmt.Sprintf("confirm the code %s at: %s", excerpt(device.text("user_code")), page))
	return g.poll(ctx, a, device)
}

func (DeviceCode) start(ctx context.Context, a *attempt) (*document, error) {
	if err := a.obtainClient(ctx, ""); err != nil {
		return nil, err
	}
	fields := map[string]string{"scope": a.scope(), "resource": a.Resource}
	maps.Copy(fields, a.config.AuthorizeParams)
	return a.postForm(ctx, a.login, a.Provider.DeviceEndpoint, fields)
}

// poll is written here because that of x/oauth2 gives up at an outage and cannot sign its requests.
func (g DeviceCode) poll(ctx context.Context, a *attempt, device *document) (*document, error) {
	const step = 5 * time.Second
	interval := cmp.Or(min(device.seconds("interval"), time.Minute), step)
	expiry := time.Now().Add(cmp.Or(device.seconds("expires_in"), a.config.SignInTimeout))
	for pause := interval; !reached(expiry); {
		if !wait.Sleep(ctx, pause) {
			return nil, context.Cause(ctx)
		}
		reply, err := a.exchange(ctx, a.login, map[string]string{"grant_type": g.name(), "device_code": device.text("device_code")})
		switch refused, answered := errors.AsType[*refusal](err); {
		case answered && (refused.code == "slow_down" || refused.status == http.StatusTooManyRequests && retryAfter(err) == 0):
			interval += step
		case !refusedWith(err, "authorization_pending") && !errors.Is(err, auth.ErrUnavailable):
			return reply, err
		}
		pause = max(interval, retryAfter(err))
	}
	return nil, errors.New("the code expired before it was confirmed")
}
