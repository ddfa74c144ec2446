package oauth

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/flight"
)

// ErrNotOffered means that the server publishes no OAuth metadata. SignIn also returns it if another
// source has set the Authorization header.
const ErrNotOffered auth.Advice = "it offers no OAuth sign-in that could be found; if it takes a key or token, send the right one with --header"

// ErrNeedsPerson answers an unattended rejection that only a sign-in could fix.
const ErrNeedsPerson auth.Advice = "a person has to sign in: " + loginAdvice

// A need is the reason for a renewal or a sign-in.
type need struct {
	rejected      string // the token, if one was sent
	neverAccepted bool   // as far as the request knows, which was given it as a remedy
	challenge     auth.Challenge
	remedy        auth.Remedy
	unattended    bool
	unasked       bool // the server has sent no challenge
}

// An authorizer runs the grant from its start: it discovers the authorization server, gets tokens
// from it and stores them.
type authorizer struct {
	requester
	store   *store
	cache   *cache
	person  *person
	flights *flight.Group[auth.Remedy]
	stepUps *stepUps
}

func (z *authorizer) signIn(ctx context.Context, n need) (auth.Remedy, error) {
	work := func(ctx context.Context) (auth.Remedy, error) { return z.runGrant(ctx, n, false) }
	if z.config.Grant.needsPerson() {
		if n.unattended {
			return "", ErrNeedsPerson
		}
		z.markEnded(ctx, n)
		if err := z.person.tabPause.err(); err != nil {
			return "", err
		}
		var cancel context.CancelFunc
		ctx, cancel = z.person.untilNoBrowser(ctx)
		defer cancel()
		work = func(ctx context.Context) (auth.Remedy, error) { return z.askPerson(ctx, n) }
	}
	remedy, err := z.flights.Do(ctx, "sign-in", work)
	if !errors.Is(err, flight.ErrStillRunning) {
		return remedy, err
	}
	if prompt := z.person.unfinished(); prompt != nil {
		return "", prompt
	}
	return "", unavailable(fmt.Errorf("the sign-in has %w", err))
}

// markEnded lets status show that the stored token is refused, and that there is no refresh token.
func (z *authorizer) markEnded(ctx context.Context, n need) {
	live := func(r *record) bool {
		t := r.current().Tokens
		return n.remedy == signedIn && n.rejected != "" && t.bearer() == n.rejected && t.Refresh == "" && !t.Ended
	}
	if r, err := z.store.peek(); err == nil && live(&r) {
		_ = z.store.update(ctx, func(r *record) { // the sign-in will report a store that fails
			if live(r) {
				r.change(r.Current, func(l *login) { l.Tokens.Ended = true })
			}
		})
	}
}

func (z *authorizer) askPerson(ctx context.Context, n need) (auth.Remedy, error) {
	remedy := auth.Adopted
	err := z.person.ask(ctx, func() bool {
		remedy = auth.Adopted
		return z.cache.adopt(n.rejected)
	}, func(ctx context.Context, replacesSuspended bool) (err error) {
		remedy, err = z.runGrant(ctx, n, replacesSuspended)
		return err
	})
	if _, asked := errors.AsType[signInError](err); asked {
		z.stepUps.note(n, true)
	}
	if err != nil {
		return "", err
	}
	return remedy, nil
}

func (z *authorizer) runGrant(ctx context.Context, n need, replacesSuspended bool) (auth.Remedy, error) {
	r, err := z.store.peek()
	if err != nil {
		return "", err
	}
	found, err := discover(ctx, z.requester, n.challenge, r.Current)
	for _, words := range found.dropped {
		z.config.Log.Warn().Msg(words)
	}
	if err != nil {
		return "", found.explain(err)
	}
	stored, known := r.Logins[found.location]
	switch {
	case found.guessed && n.unasked:
		return "", ErrNotOffered
	case found.location != r.Current && stored.Tokens.Access != "":
		// The server is back with an earlier provider, whose grant may still stand.
		z.cache.hold(stored)
		return auth.Adopted, z.store.update(ctx, func(r *record) { r.Current = found.location })
	case !known && len(r.Logins) > 0 && z.config.Client.ID != "":
		return "", fmt.Errorf("the server now names the authorization server %s, but --static-oauth-client-info was used with %s: "+
			"if the client is valid there too, run `mcp-tether logout URL` and try again", originOf(found.location), originOf(r.Current))
	}

	a := &attempt{
		requester: z.requester, store: z.store, person: z.person,
		location: found.location, guessed: found.guessed, replacesSuspended: replacesSuspended,
		Provider:         found.provider,
		ResourceMetadata: n.challenge.ResourceMetadata,
		Resource:         found.resource,
		Scopes:           chooseScopes(z.config, n, found, stored.Scopes),
		Client:           stored.Client,
	}
	if !z.config.Grant.needsPerson() {
		a.Repeatable, a.Client = true, registration{ID: z.config.fixedClientID(a.Provider), Fixed: true}
	}
	if found.dpop {
		if a.ProofKey, err = newProofKey(); err != nil {
			return "", err
		}
	}
	if err := a.run(ctx, z.cache.hold); err != nil {
		// A scope that has been withdrawn must not spoil every later sign-in. A step-up leaves one that still works.
		if refusedWith(err, "invalid_scope") && n.remedy != steppedUp {
			_ = z.store.update(ctx, func(r *record) { r.change(a.location, func(l *login) { l.Scopes = nil }) })
		}
		return "", found.explain(err)
	}
	z.stepUps.note(n, false)
	return n.remedy, nil
}

// chooseScopes takes the user's, else the challenge's, else the resource's, and keeps earlier ones.
func chooseScopes(config *Config, n need, found discovery, earlier []string) []string {
	scopes := config.Scopes
	if len(scopes) == 0 || n.remedy == steppedUp {
		scopes = union(scopes, n.challenge.Scopes)
	}
	if len(scopes) == 0 {
		scopes = found.scopes
	}
	scopes = union(earlier, scopes)
	if config.UseIDToken {
		scopes = union(scopes, []string{"openid"})
	}
	// Asked for alone, it would displace the server's default scopes.
	if len(scopes) > 0 && config.Grant.needsPerson() && slices.Contains(found.provider.Scopes, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}
	return scopes
}
