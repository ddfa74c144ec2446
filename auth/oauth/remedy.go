package oauth

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
)

const (
	refreshed auth.Remedy = "refresh"
	signedIn  auth.Remedy = "sign-in"
	steppedUp auth.Remedy = "step-up"
	newNonce  auth.Remedy = "dpop-nonce"
)

const (
	// The rejection of a token younger than this is not blamed on its age.
	youngToken = 10 * time.Second
	// Limits on step-ups, which each open a tab.
	stepUpsPerRequest = 3
	stepUpsPerScope   = 2
)

// Refresh tries the cheapest remedy that the request has not had.
func (s *Source) Refresh(ctx context.Context, rejection auth.Rejection) (auth.Remedy, error) {
	if s.outdone.Load() {
		return "", auth.ErrNoRemedy
	}
	c := auth.ParseChallenge(rejection.Received)
	_, rejected, _ := strings.Cut(rejection.Sent.Get("Authorization"), " ")
	s.Observe(rejection.Received)
	held := s.held.Load()
	switch {
	case c.Problem == nonceNeeded && rejected != "":
		if count(rejection.Tried, newNonce) > 2 {
			return "", noRemedy("it refuses its own DPoP nonce")
		}
		return newNonce, nil
	case held != nil && held.Tokens.replace(rejected):
		return auth.Adopted, nil
	case c.Problem == "insufficient_scope":
		return s.stepUp(ctx, rejection, rejected, c)
	}

	unauthorized := rejection.Status != http.StatusForbidden
	aged := held != nil && (held.Tokens.due() || time.Since(held.Tokens.Issued) > youngToken)
	if count(rejection.Tried, refreshed) == 0 || unauthorized && aged {
		if remedy, err := s.renew(ctx, rejected, c); !errors.Is(err, errSignInNeeded) {
			return remedy, err
		}
	}
	if s.adopt(rejected) {
		return auth.Adopted, nil
	}
	switch {
	case !unauthorized && rejected != "":
		return "", noRemedy("the account may lack permission; to use another, run `mcp-tether logout URL`")
	case !unauthorized && needsPerson(s.grant) && !s.config.Insist:
		return "", auth.ErrNoRemedy
	case count(rejection.Tried, signedIn) > 0:
		err := noRemedy("it refuses even a new token; check --scope, --resource and --use-id-token against what it expects")
		s.tabPause.start(tabPauseLength, err)
		return "", err
	}
	return s.signIn(ctx, need{
		rejected: rejected, challenge: c, remedy: signedIn, unattended: rejection.Unattended, unasked: !unauthorized && s.config.Insist,
	})
}

// stepUp asks for more scopes, unless that has already failed to help.
func (s *Source) stepUp(ctx context.Context, rejection auth.Rejection, rejected string, c auth.Challenge) (auth.Remedy, error) {
	if s.adopt(rejected) {
		return auth.Adopted, nil
	}
	held, tries := s.held.Load(), count(rejection.Tried, steppedUp)
	asked := held != nil && includes(held.Scopes, c.Scopes)
	s.mu.Lock()
	spent := s.stepUps[strings.Join(c.Scopes, " ")] >= stepUpsPerScope
	s.mu.Unlock()
	if tries >= stepUpsPerRequest || asked && (tries > 0 || spent) {
		return "", noRemedy("it needs the scope %q, which signing in did not grant; once the account has that permission, "+
			"run `mcp-tether logout URL` and try again", excerpt(strings.Join(c.Scopes, " ")))
	}
	return s.signIn(ctx, need{rejected: rejected, challenge: c, remedy: steppedUp, unattended: rejection.Unattended})
}

// adopt takes up a token that another process has stored in place of rejected.
func (s *Source) adopt(rejected string) bool {
	r, err := s.store.peek()
	stored := r.current()
	if err != nil || !stored.Tokens.replace(rejected) {
		return false
	}
	s.hold(stored)
	return true
}

func count(tried []auth.Remedy, remedy auth.Remedy) (n int) {
	for _, each := range tried {
		if each == remedy {
			n++
		}
	}
	return n
}
