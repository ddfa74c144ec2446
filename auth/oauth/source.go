package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/flight"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// The rejection of a token younger than this is not blamed on its age.
const youngToken = 10 * time.Second

// A Source gets, stores and renews the OAuth tokens for one server and identity.
type Source struct {
	config     *Config
	serverDir  state.Dir
	store      *store
	cache      *cache
	renewer    *renewer
	authorizer *authorizer
	person     *person
	flights    *flight.Group[auth.Remedy]

	nonce      atomic.Pointer[string] // the server's, for DPoP
	overridden atomic.Bool            // an earlier source sets the Authorization header
}

// New checks config. It makes no request and does not read the store.
func New(config Config) (*Source, error) {
	if err := cmp.Or(config.setDefaults(), config.check()); err != nil {
		return nil, err
	}
	s := &Source{config: &config, serverDir: state.Dir(config.StateDir).Server(config.Server.String()), flights: flight.NewGroup[auth.Remedy]()}
	dir, requests := s.serverDir.Account(config.Account), requester{&config, new(sync.Map)}
	s.store, s.person = newStore(dir, config.Identity, &config), newPerson(&config, dir)
	s.cache = &cache{store: s.store}
	s.renewer = &renewer{requester: requests, store: s.store, cache: s.cache, flights: s.flights}
	s.authorizer = &authorizer{requester: requests, store: s.store, cache: s.cache, flights: s.flights, person: s.person, stepUps: &stepUps{tallies: map[string]tally{}}}
	return s, nil
}

// Authorize adds the token, if there is one, and renews it ahead of its expiry. It leaves alone
// a request that already has an Authorization header.
func (s *Source) Authorize(request *http.Request) error {
	overridden := request.Header.Get("Authorization") != ""
	s.overridden.Store(overridden)
	if overridden {
		return nil
	}
	if held := s.cache.get(); held != nil && held.Tokens.due() {
		if err := s.renewer.renewDue(request.Context(), held); err != nil {
			return err
		}
	}
	switch held := s.cache.held.Load(); {
	case held == nil:
	case held.Tokens.Bound && held.ProofKey != nil:
		var nonce string
		if latest := s.nonce.Load(); latest != nil {
			nonce = *latest
		}
		request.Header.Set("Authorization", "DPoP "+held.Tokens.Access)
		return held.ProofKey.prove(request, held.Tokens.Access, nonce)
	default:
		request.Header.Set("Authorization", "Bearer "+held.Tokens.bearer())
	}
	return nil
}

// Observe keeps the DPoP nonce that the server wants in the next proof.
func (s *Source) Observe(received http.Header) {
	if nonce := received[nonceHeader]; len(nonce) > 0 {
		s.nonce.Store(new(nonce[0]))
	}
}

// Refresh applies the cheapest remedy that may help.
func (s *Source) Refresh(ctx context.Context, rejection auth.Rejection) (auth.Remedy, error) {
	if s.overridden.Load() {
		return "", auth.ErrNoRemedy
	}
	s.Observe(rejection.Received)
	n := need{challenge: auth.ParseChallenge(rejection.Received), unattended: rejection.Unattended}
	_, n.rejected, _ = strings.Cut(rejection.Sent.Get("Authorization"), " ")
	n.neverAccepted = slices.Contains(rejection.Tried, refreshed) || slices.Contains(rejection.Tried, auth.Adopted)

	now := s.situation(rejection, n)
	remedy, err := chooseRemedy(now)
	if remedy == refreshed {
		switch remedy, err = s.renewer.renew(ctx, n); {
		case err != nil && s.cache.fallBack(n.rejected):
			return auth.Adopted, nil
		case !errors.Is(err, errSignInNeeded):
			return remedy, err
		}
		now.renewable = false
		remedy, err = chooseRemedy(now)
	}
	switch {
	case remedy == signedIn || remedy == steppedUp:
		n.remedy, n.unasked = remedy, now.forbidden && now.insist
		return s.authorizer.signIn(ctx, n)
	case errors.Is(err, errNewTokenRefused):
		return "", s.person.pauseTabs(err)
	case errors.Is(err, errScopeNotGranted), errors.Is(err, errScopeDenied):
		return "", noRemedy("it needs the scope %q, and %v", excerpt(strings.Join(n.challenge.Scopes, " ")), err)
	}
	return remedy, err
}

func (s *Source) situation(rejection auth.Rejection, n need) situation {
	tried := map[auth.Remedy]int{}
	for _, remedy := range rejection.Tried {
		tried[remedy]++
	}
	replaced := s.cache.adopt(n.rejected)
	held := s.cache.get()
	return situation{
		forbidden:  rejection.Status == http.StatusForbidden,
		wantsNonce: n.challenge.Problem == nonceNeeded,
		wantsScope: n.challenge.Problem == "insufficient_scope",
		invites:    n.challenge.ResourceMetadata != "",
		sentToken:  n.rejected != "",

		nonces: tried[newNonce], refreshes: tried[refreshed], signIns: tried[signedIn], stepUps: tried[steppedUp],

		replaced:     replaced,
		renewable:    true,
		aged:         held != nil && (held.Tokens.due() || time.Since(held.Tokens.Issued) > youngToken),
		scopeAsked:   held != nil && includes(held.Scopes, n.challenge.Scopes),
		scopeStepUps: s.authorizer.stepUps.of(n.challenge.Scopes),

		needsPerson: s.config.Grant.needsPerson(),
		insist:      s.config.Insist,
	}
}

// SignIn gets a token without waiting for the server to ask for one, unless there is one already.
func (s *Source) SignIn(ctx context.Context) error {
	if s.overridden.Load() {
		return ErrNotOffered
	}
	_, err := s.renewer.renew(ctx, need{})
	if errors.Is(err, errSignInNeeded) {
		_, err = s.authorizer.signIn(ctx, need{remedy: signedIn, unasked: true})
	}
	return err
}

// SigningIn reports whether this process waits for a person's sign-in, its own or another's.
func (s *Source) SigningIn() bool {
	_, waiting := s.person.notices.pending()
	return waiting
}

// Close abandons a sign-in. It gives a token exchange under way a moment to be saved, and a token
// that could not be saved a last try.
func (s *Source) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), exchangeGrace+time.Second/2)
	defer cancel()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.flights.Close()
		s.store.flush(ctx, true)
	}()
	select {
	case <-closed:
		return nil
	case <-ctx.Done():
		return errors.New("the token store or the keychain is still busy")
	}
}

func noRemedy(format string, args ...any) error { return auth.Advice(fmt.Sprintf(format, args...)) }
