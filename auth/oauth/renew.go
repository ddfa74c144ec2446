package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/flight"
)

const (
	refreshGrantName = "refresh_token"

	// A request whose token is still good waits this long for an early renewal.
	earlyRenewalWait = 2 * time.Second
	// One whose token has expired waits this long. The renewal goes on, and the caller decides
	// whether to come back for it.
	lateRenewalWait = 5 * time.Second
	// After an early renewal fails, requests go on with the old token for this long.
	earlyRenewalPause = 10 * time.Second
)

var errSignInNeeded = errors.New("a new sign-in is needed")

// A renewer replaces tokens without a person.
type renewer struct {
	requester
	store   *store
	cache   *cache
	flights *flight.Group[auth.Remedy]

	askedPause pause // by the token endpoint
	earlyPause pause
}

// renewDue never lets an expired token go out: some servers report that only inside a tool result.
func (r *renewer) renewDue(ctx context.Context, held *login) error {
	wait := earlyRenewalWait
	switch expired := held.Tokens.expired(); {
	case expired && r.config.AtTerminal:
		wait = lockTimeout // the command would end, and lose the answer
	case expired:
		wait = lateRenewalWait
	case r.earlyPause.err() != nil:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_, err := r.renew(ctx, need{})
	switch {
	case err == nil:
	case r.cache.fallBack(""):
		r.earlyPause.start(earlyRenewalPause, err)
	case errors.Is(err, errSignInNeeded):
		r.cache.drop(held) // the server's challenge starts the sign-in
	default:
		return err
	}
	return nil
}

// renew replaces the rejected token, or returns errSignInNeeded.
// With none rejected, it replaces a token that is due.
func (r *renewer) renew(ctx context.Context, n need) (auth.Remedy, error) {
	remedy, err := r.flights.Do(ctx, "renew "+n.rejected, func(ctx context.Context) (auth.Remedy, error) {
		remedy, err := r.renewStored(ctx, n)
		if _, asked := errors.AsType[renewalError](err); !asked || r.askedPause.err() != nil {
			return remedy, err
		}
		// The failure may be that of an authorization server which has moved or been replaced.
		switch moved, replaced := r.relocate(ctx, n.challenge); {
		case replaced:
			return "", errSignInNeeded
		case moved:
			return r.renewStored(ctx, n)
		}
		return "", err
	})
	if errors.Is(err, flight.ErrStillRunning) {
		err = unavailable(fmt.Errorf("the token's renewal has %w", err))
	}
	return remedy, err
}

// A renewalError came from the token endpoint, or from the way there.
type renewalError struct{ error }

func (e renewalError) Unwrap() error { return e.error }

// renewStored holds the lock from reading the refresh token to saving its successor, because
// servers revoke the whole grant when a spent one comes back.
func (r *renewer) renewStored(ctx context.Context, n need) (auth.Remedy, error) {
	tookOver, err := r.store.lock(ctx)
	if err != nil {
		return "", err
	}
	defer r.store.unlock()
	stored, err := r.store.load()
	if err != nil {
		return "", err
	}
	l, needsPerson := stored.current(), r.config.Grant.needsPerson()
	switch {
	case l.Tokens.replace(n.rejected):
		r.cache.hold(l)
		return auth.Adopted, nil
	case l.Tokens.Access == "" || needsPerson && l.Tokens.Refresh == "":
		return "", errSignInNeeded
	case needsPerson && tookOver: // the suspended process may be spending the refresh token
		r.commit(l, func(l *login) { l.Tokens.Refresh = "" })
		return "", errSignInNeeded
	}
	if err := r.askedPause.err(); err != nil {
		return "", err
	}

	renewed := l
	var reply *document
	if needsPerson {
		reply, renewed.Tokens.ScopedRefresh, err = r.refresh(ctx, l, n)
	} else {
		reply, err = r.config.Grant.obtain(ctx, &attempt{requester: r.requester, login: l})
	}
	if err != nil {
		return "", renewalError{r.failed(l, err)}
	}
	unusable := renewed.take(reply, r.config.UseIDToken)
	r.commit(l, func(l *login) { *l = renewed })
	if unusable != nil {
		r.config.Log.Warn().Err(unusable).Msg("the token was not renewed")
		return "", errSignInNeeded
	}
	r.cache.hold(renewed)
	r.config.Log.Debug().Time("expiry", renewed.Tokens.Expiry).Msg("renewed the token")
	return refreshed, nil
}

// refresh names the scopes or not, whichever worked last, and at first not. Microsoft Entra needs
// one way or the other, and shows which by refusing the refresh or by giving a token that is refused.
func (r *renewer) refresh(ctx context.Context, l login, n need) (reply *document, scoped bool, err error) {
	send := func(scoped bool) (*document, error) {
		fields := map[string]string{"grant_type": refreshGrantName, "refresh_token": l.Tokens.Refresh}
		if scoped {
			fields["scope"] = strings.Join(l.Scopes, " ")
		}
		return r.exchange(ctx, l, fields)
	}
	if len(l.Scopes) == 0 {
		reply, err = send(false)
		return reply, false, err
	}
	scoped = l.Tokens.ScopedRefresh != (n.neverAccepted && time.Since(l.Tokens.Issued) < youngToken)
	reply, err = send(scoped)
	if refused, ok := firmRefusal(err); ok && refused.endsGrant() && (scoped || refused.code == "invalid_request" || refused.mentions("scope")) {
		scoped = !scoped
		reply, err = send(scoped)
	}
	return reply, scoped, err
}

// failed keeps the grant in any case: only a new sign-in replaces it.
func (r *renewer) failed(l login, err error) error {
	needsPerson := r.config.Grant.needsPerson()
	refused, firm := firmRefusal(err)
	switch {
	case needsPerson && firm && refused.endsGrant():
		if !l.Tokens.Ended {
			r.config.Log.Warn().Err(err).Msg("the sign-in has ended")
		}
		r.commit(l, func(l *login) {
			l.Tokens.Ended = true
			l.Client.Unconfirmed = l.Client.Unconfirmed || refusedWith(err, "invalid_client", "unauthorized_client")
		})
		return errSignInNeeded
	case !needsPerson && refusedWith(err, "invalid_scope", "invalid_target"):
		// What was discovered is out of date, and starting afresh costs nobody a visit.
		r.commit(l, func(l *login) { *l = login{} })
		return errSignInNeeded
	}
	err = fmt.Errorf("renewing the token failed: %w", err)
	r.askedPause.start(retryAfter(err), err)
	switch {
	case !needsPerson || errors.Is(err, auth.ErrUnavailable):
		return err
	case r.config.Insist:
		return errSignInNeeded
	}
	return fmt.Errorf("%w; if this lasts, %s", err, loginAdvice)
}

// commit changes the stored login, unless it is no longer the one that the renewal began with.
// That happens on a file system without locks, and to a process that lost the lock while suspended.
func (r *renewer) commit(began login, change func(*login)) {
	if stored, err := r.store.reload(); err == nil && stored.current().Tokens.Access == began.Tokens.Access {
		stored.change(stored.Current, change)
		r.store.save(stored)
	}
}

// relocate compares the stored provider with what is published now, and stores moved endpoints.
func (r *renewer) relocate(ctx context.Context, c auth.Challenge) (moved, replaced bool) {
	stored, err := r.store.peek()
	l := stored.current()
	if err != nil || l.Tokens.Access == "" {
		return false, false
	}
	c.ResourceMetadata = cmp.Or(c.ResourceMetadata, l.ResourceMetadata)
	found, err := discover(ctx, r.requester, c, stored.Current)
	switch {
	case err != nil || found.guessed:
		return false, false
	case found.location != stored.Current:
		return false, true
	case found.provider.TokenEndpoint == l.Provider.TokenEndpoint:
		return false, false
	}
	return r.store.update(ctx, func(stored *record) {
		stored.change(found.location, func(l *login) { l.Provider = found.provider })
	}) == nil, false
}
