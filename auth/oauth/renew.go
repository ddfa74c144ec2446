package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/oauth2"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/flight"
)

const refreshGrantName = "refresh_token"

var errSignInNeeded = errors.New("a new sign-in is needed")

// renew replaces the rejected token without a person, or returns errSignInNeeded.
// With none rejected, it replaces a token that is due.
func (s *Source) renew(ctx context.Context, rejected string, c auth.Challenge) (auth.Remedy, error) {
	remedy, err := s.flights.Do(ctx, "renew "+rejected, func(ctx context.Context) (auth.Remedy, error) {
		remedy, err := s.renewStored(ctx, rejected)
		if err == nil || errors.Is(err, errSignInNeeded) || s.renewalPause.err() != nil {
			return remedy, err
		}
		// The failure may be that of an authorization server which has moved or been replaced.
		switch moved, replaced := s.relocate(ctx, c); {
		case replaced:
			return "", errSignInNeeded
		case moved:
			return s.renewStored(ctx, rejected)
		}
		return "", err
	})
	if errors.Is(err, flight.ErrStillRunning) {
		err = unavailable(fmt.Errorf("the token's renewal has %w", err))
	}
	return remedy, err
}

// renewStored holds the lock from reading the refresh token to saving its successor, because
// servers revoke the whole grant when a spent one comes back.
func (s *Source) renewStored(ctx context.Context, rejected string) (auth.Remedy, error) {
	unlock, err := s.store.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	r, err := s.store.load()
	if err != nil {
		return "", fmt.Errorf("reading the stored sign-in: %w", err)
	}
	a, person := r.current(), needsPerson(s.grant)
	switch {
	case a.Tokens.replace(rejected):
		s.hold(a)
		return auth.Adopted, nil
	case a.Tokens.Access == "" || person && a.Tokens.Refresh == "":
		return "", errSignInNeeded
	}
	if err := s.renewalPause.err(); err != nil {
		return "", err
	}

	var reply *oauth2.Token
	if person {
		// No scope is sent: Microsoft Entra refuses some of those that it granted.
		reply, err = s.exchange(ctx, a, map[string]string{"grant_type": refreshGrantName, "refresh_token": a.Tokens.Refresh})
	} else {
		reply, err = s.grant.obtain(ctx, &attempt{Source: s, account: a})
	}
	if err != nil {
		return "", s.renewalFailed(r, err)
	}

	incomplete := s.take(&a, reply)
	r.Accounts[r.Current] = a
	s.store.save(r)
	if incomplete != nil {
		return "", errSignInNeeded
	}
	s.hold(a)
	s.config.Log.Debug().Time("expiry", a.Tokens.Expiry).Msg("renewed the token")
	return refreshed, nil
}

// renewalFailed keeps the grant, unless the refusal shows it to be of no more use.
func (s *Source) renewalFailed(r record, err error) error {
	person := needsPerson(s.grant)
	switch {
	case person && refusedWith(err, "invalid_grant", "invalid_client", "unauthorized_client"):
		s.config.Log.Warn().Err(err).Msg("the sign-in has ended")
		s.forgetRefreshToken(r.current(), !refusedWith(err, "invalid_grant"))
		return errSignInNeeded
	case !person && refusedWith(err, "invalid_scope", "invalid_target"):
		// What was discovered is out of date, and starting afresh costs nobody a visit.
		r.Accounts[r.Current] = account{}
		s.store.save(r)
		return errSignInNeeded
	}
	err = fmt.Errorf("renewing the token failed: %w", err)
	s.renewalPause.start(retryAfter(err), err)
	switch {
	case !person || errors.Is(err, auth.ErrUnavailable):
		return err
	case s.config.Insist:
		return errSignInNeeded
	}
	return fmt.Errorf("%w; if this lasts, run `mcp-tether login URL` with the same flags", err)
}

// forgetRefreshToken reads the record again: on a file system without locks, another process may
// have stored a token that has not failed.
func (s *Source) forgetRefreshToken(failed account, clientToo bool) {
	r, err := s.store.load()
	if a := r.current(); err == nil && a.Tokens.Refresh == failed.Tokens.Refresh {
		a.Tokens.Refresh = ""
		a.Client.Doubtful = a.Client.Doubtful || clientToo
		r.Accounts[r.Current] = a
		s.store.save(r)
	}
}

// relocate compares the stored provider with what is published now, and stores moved endpoints.
func (s *Source) relocate(ctx context.Context, c auth.Challenge) (moved, replaced bool) {
	r, err := s.store.peek()
	stored := r.current()
	if err != nil || stored.Tokens.Access == "" {
		return false, false
	}
	c.ResourceMetadata = cmp.Or(c.ResourceMetadata, stored.ResourceMetadata)
	found, err := s.discover(ctx, c, r.Current)
	switch {
	case err != nil || found.guessed:
		return false, false
	case found.location != r.Current:
		return false, true
	case found.provider.TokenEndpoint == stored.Provider.TokenEndpoint:
		return false, false
	}
	return s.store.update(ctx, func(r *record) {
		a := r.Accounts[found.location]
		a.Provider = found.provider
		r.Accounts[found.location] = a
	}) == nil, false
}
