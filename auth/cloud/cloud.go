// Package cloud has the auth.Sources for servers behind a cloud's own identity: AWS and Google.
//
// Each finds credentials with the cloud's library, from the start of its chain whenever they expire
// or are rejected, so a new login in a terminal needs no restart. Neither reads a file or makes a
// request before its first use.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/flight"
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	reloaded auth.Remedy = "cloud-credentials"

	loadTimeout = time.Minute
	// A request whose credentials are still good waits this long for their successors.
	earlyReloadWait = 2 * time.Second
	// earlyReloadPause spaces the reloads of credentials that are still good.
	earlyReloadPause = 10 * time.Second
	// expiryMargin is how long before their expiry credentials are reloaded. Metadata services hand
	// out the same ones until about five minutes before it.
	expiryMargin = 3 * time.Minute
)

// A lease is credentials and how long they last.
type lease struct {
	authorize func(*http.Request) error
	sentIn    func(http.Header) bool // reports whether a request carried them
	// These are wall-clock times, since the monotonic clock stops while a machine sleeps. Zero is never.
	expiry, reloadAt time.Time
}

func reached(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

// A Source holds one cloud's credentials.
type Source struct {
	load    func(context.Context) (lease, error)
	advice  auth.Advice // for a rejection that stands
	loads   *flight.Group[auth.Remedy]
	current atomic.Pointer[lease] // nil until a load succeeds
}

func newSource(load func(context.Context) (lease, error), advice string) *Source {
	return &Source{load: load, advice: auth.Advice(advice), loads: flight.NewGroup[auth.Remedy]()}
}

// Authorize adds the credentials, and reloads them ahead of their expiry.
func (s *Source) Authorize(request *http.Request) error {
	switch held := s.current.Load(); {
	case held == nil || reached(held.expiry):
		if _, err := s.reload(request.Context(), held); err != nil {
			return err
		}
	case reached(held.reloadAt):
		postponed := *held
		postponed.reloadAt = time.Now().Round(0).Add(earlyReloadPause)
		if s.current.CompareAndSwap(held, &postponed) {
			ctx, cancel := context.WithTimeout(request.Context(), earlyReloadWait)
			defer cancel()
			_, _ = s.reload(ctx, &postponed) // the old ones still serve
		}
	}
	return s.current.Load().authorize(request)
}

// Refresh reloads the credentials, unless the rejected ones have already been replaced.
func (s *Source) Refresh(ctx context.Context, rejection auth.Rejection) (auth.Remedy, error) {
	held := s.current.Load()
	switch {
	case held != nil && !held.sentIn(rejection.Sent):
		return auth.Adopted, nil
	case slices.Contains(rejection.Tried, reloaded):
		return "", s.advice
	}
	return s.reload(ctx, held)
}

// Close abandons a load that is under way.
func (s *Source) Close() error {
	s.loads.Close()
	return nil
}

func (s *Source) reload(ctx context.Context, stale *lease) (auth.Remedy, error) {
	remedy, err := s.loads.Do(ctx, "", func(ctx context.Context) (auth.Remedy, error) {
		if held := s.current.Load(); held != stale && !reached(held.expiry) {
			return auth.Adopted, nil
		}
		fresh, err := s.loadInTime(ctx)
		if err != nil {
			return "", err
		}
		if !fresh.expiry.IsZero() {
			fresh.expiry = fresh.expiry.Round(0)
			left := time.Until(fresh.expiry)
			fresh.reloadAt = fresh.expiry.Add(-min(left/4, expiryMargin))
		}
		s.current.Store(&fresh)
		return reloaded, nil
	})
	if errors.Is(err, flight.ErrStillRunning) {
		err = fmt.Errorf("%w: getting them has %w", auth.ErrUnavailable, err)
	}
	return remedy, err
}

// loadInTime does not rely on the libraries, parts of which take no context.
func (s *Source) loadInTime(ctx context.Context) (lease, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	var fresh lease
	loaded := make(chan error, 1)
	go func() {
		var err error
		fresh, err = s.load(ctx)
		loaded <- err
	}()
	select {
	case err := <-loaded:
		return fresh, err
	case <-ctx.Done():
		return lease{}, fmt.Errorf("%w: the cloud's credentials did not come within %s", auth.ErrUnavailable, loadTimeout)
	}
}

// excerpt makes a library's error fit to show.
func excerpt(err error, secrets ...string) string {
	return fmt.Sprintf("%.400s", text.Sanitize(redact.Text(err.Error(), secrets...)))
}

// exceptMetadata keeps a proxy out of the way to the metadata services, which only this machine can reach.
func exceptMetadata(proxy func(*http.Request) (*url.URL, error)) func(*http.Request) (*url.URL, error) {
	return func(request *http.Request) (*url.URL, error) {
		host := request.URL.Hostname()
		address, _ := netip.ParseAddr(host)
		if proxy == nil || text.IsLoopback(host) || address.IsLinkLocalUnicast() || address.Is6() && address.IsPrivate() {
			return nil, nil
		}
		return proxy(request)
	}
}

func orDefault(transport *http.Transport) *http.Transport {
	if transport == nil {
		return &http.Transport{Proxy: http.ProxyFromEnvironment}
	}
	return transport
}
