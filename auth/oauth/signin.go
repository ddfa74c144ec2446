package oauth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/flight"
)

// tabPauseLength keeps a host that repeats its calls from opening a tab for each.
const tabPauseLength = time.Minute

// ErrNotOffered means that the server publishes no OAuth metadata. SignIn also returns it if another
// source has set the Authorization header.
const ErrNotOffered auth.Advice = "it offers no OAuth sign-in that could be found; if it takes a key or token, send the right one with --header"

// ErrNeedsPerson answers an unattended rejection that only a sign-in could mend.
const ErrNeedsPerson auth.Advice = "a person has to sign in"

// A need is the reason for a sign-in.
type need struct {
	rejected   string
	challenge  auth.Challenge
	remedy     auth.Remedy
	unattended bool
	unasked    bool // the server has sent no challenge
}

// SignIn gets a token without waiting for the server to ask for one, unless there is one already.
func (s *Source) SignIn(ctx context.Context) error {
	if s.outdone.Load() {
		return ErrNotOffered
	}
	_, err := s.renew(ctx, "", auth.Challenge{})
	if errors.Is(err, errSignInNeeded) {
		_, err = s.signIn(ctx, need{remedy: signedIn, unasked: true})
	}
	return err
}

func (s *Source) signIn(ctx context.Context, n need) (auth.Remedy, error) {
	work := s.runGrant
	if needsPerson(s.grant) {
		if n.unattended {
			return "", ErrNeedsPerson
		}
		if err := s.tabPause.err(); err != nil {
			return "", err
		}
		work = s.takeTurns
	}
	remedy, err := s.flights.Do(ctx, "sign-in", func(ctx context.Context) (auth.Remedy, error) { return work(ctx, n) })
	if !errors.Is(err, flight.ErrStillRunning) {
		return remedy, err
	}
	if prompt := s.currentPrompt(); prompt != "" {
		// Words follow the address, so that a caller's full stop does not become part of it.
		return "", fmt.Errorf("%s and then try again", prompt)
	}
	return "", unavailable(fmt.Errorf("the sign-in has %w", err))
}

// runGrant discovers the authorization server, gets tokens from it and stores them.
func (s *Source) runGrant(ctx context.Context, n need) (auth.Remedy, error) {
	r, err := s.store.peek()
	if err != nil {
		return "", fmt.Errorf("reading the stored sign-in: %w", err)
	}
	found, err := s.discover(ctx, n.challenge, r.Current)
	if err != nil {
		return "", err
	}
	stored, known := r.Accounts[found.location]
	switch {
	case found.guessed && n.unasked:
		return "", ErrNotOffered
	case found.location != r.Current && stored.Tokens.Access != "":
		// The server is back with an earlier provider, whose grant may still stand.
		s.hold(stored)
		return auth.Adopted, s.store.update(ctx, func(r *record) { r.Current = found.location })
	case !known && len(r.Accounts) > 0 && s.config.Client.ID != "":
		return "", fmt.Errorf("the server now names the authorization server %s, but --static-oauth-client-info was used with %s: "+
			"if the client is valid there too, run `mcp-tether logout URL` and try again", originOf(found.location), originOf(r.Current))
	}

	a := &attempt{Source: s, location: found.location, guessed: found.guessed, account: account{
		Provider:         found.provider,
		ResourceMetadata: n.challenge.ResourceMetadata,
		Resource:         found.resource,
		Scopes:           s.chooseScopes(n, found, stored.Scopes),
		Client:           stored.Client,
	}}
	if !needsPerson(s.grant) {
		a.Repeatable, a.Client = true, registration{Client: Client{ID: s.config.fixedClientID(a.Provider)}, Fixed: true}
	}
	if found.dpop {
		if a.ProofKey, err = newProofKey(); err != nil {
			return "", err
		}
	}
	if err := a.run(ctx); err != nil {
		return "", err
	}
	if n.remedy == steppedUp {
		s.mu.Lock()
		s.stepUps[strings.Join(n.challenge.Scopes, " ")]++
		s.mu.Unlock()
	}
	return n.remedy, nil
}

// chooseScopes takes the user's, else the challenge's, else the resource's, and keeps earlier ones.
func (s *Source) chooseScopes(n need, found discovery, earlier []string) []string {
	scopes := s.config.Scopes
	if len(scopes) == 0 || n.remedy == steppedUp {
		scopes = union(scopes, n.challenge.Scopes)
	}
	if len(scopes) == 0 {
		scopes = found.scopes
	}
	scopes = union(earlier, scopes)
	if s.config.UseIDToken {
		scopes = union(scopes, []string{"openid"})
	}
	// Asked for alone, it would displace the server's default scopes.
	if len(scopes) > 0 && needsPerson(s.grant) && slices.Contains(found.provider.Scopes, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}
	return scopes
}
