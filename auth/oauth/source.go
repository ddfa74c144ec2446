package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/auth/internal/flight"
)

const (
	refreshed auth.Remedy = "refresh"
	signedIn  auth.Remedy = "sign-in"
	steppedUp auth.Remedy = "step-up"
	newNonce  auth.Remedy = "dpop-nonce"
)

const (
	// A request whose token is still good waits this long for an early renewal.
	earlyRenewalWait = 2 * time.Second
	// After an early renewal fails, requests go on with the old token for this long.
	earlyRenewalPause = 10 * time.Second
	// The rejection of a token younger than this is not blamed on its age.
	youngToken = 10 * time.Second
	// Limits on step-ups, which each open a tab.
	stepUpsPerRequest = 3
	stepUpsPerScope   = 2
)

// A Source gets, stores and renews the OAuth tokens for one server and identity.
type Source struct {
	config  Config
	grant   grant
	store   *store
	flights *flight.Group[auth.Remedy]
	pasted  func() <-chan string

	firstUse sync.Once
	held     atomic.Pointer[account] // whose token is sent; nil for none
	nonce    atomic.Value            // the server's DPoP nonce, a string
	outdone  atomic.Bool             // an earlier source sets the Authorization header
	awaiting atomic.Bool             // a person's sign-in, here or in another process

	mu           sync.Mutex // guards the fields below
	renewalPause pause      // asked for by the token endpoint
	earlyPause   pause
	tabPause     pause
	prompt       string // tells how to finish this process's sign-in
	stepUps      map[string]int
}

// A pause repeats an error in place of trying again.
type pause struct {
	until time.Time
	cause error
}

// New checks config. It makes no request and does not read the store.
func New(config Config) (*Source, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	chosen, err := config.chooseGrant()
	if err != nil {
		return nil, err
	}
	config.Transport = cmp.Or(config.Transport, http.DefaultTransport)
	config.Prompts = cmp.Or(config.Prompts, io.Discard)
	config.SignInTimeout = cmp.Or(config.SignInTimeout, DefaultSignInTimeout)
	return &Source{
		config:  config,
		grant:   chosen,
		store:   newStore(config.Dir, config.Identity, config.Log),
		flights: flight.NewGroup[auth.Remedy](),
		pasted:  sync.OnceValue(func() <-chan string { return readLines(config.Keyboard) }),
		stepUps: map[string]int{},
	}, nil
}

// Authorize adds the token, if there is one, and renews it ahead of its expiry. It leaves alone
// a request that already has an Authorization header.
func (s *Source) Authorize(request *http.Request) error {
	outdone := request.Header.Get("Authorization") != ""
	s.outdone.Store(outdone)
	if outdone {
		return nil
	}
	s.firstUse.Do(func() {
		// A failure matters only if the server wants a token, and then Refresh reports it.
		if r, err := s.store.peek(); err == nil {
			s.hold(r.current())
		}
	})
	if held := s.held.Load(); held != nil && held.Tokens.due() {
		if err := s.renewEarly(request.Context(), held); err != nil {
			return err
		}
	}
	held := s.held.Load()
	switch {
	case held == nil:
		return nil
	case held.Tokens.Bound && held.ProofKey != nil:
		nonce, _ := s.nonce.Load().(string)
		request.Header.Set("Authorization", "DPoP "+held.Tokens.Access)
		return held.ProofKey.prove(request, held.Tokens.Access, nonce)
	}
	request.Header.Set("Authorization", "Bearer "+held.Tokens.bearer())
	return nil
}

func (s *Source) hold(a account) {
	if a.Tokens.Access == "" {
		s.held.Store(nil)
	} else {
		s.held.Store(&a)
	}
}

// renewEarly never lets an expired token go out: some servers report that only inside a tool result.
func (s *Source) renewEarly(ctx context.Context, held *account) error {
	if !held.Tokens.expired() {
		if s.paused(&s.earlyPause) != nil {
			return nil
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, earlyRenewalWait)
		defer cancel()
	}
	_, err := s.renew(ctx, "", challenge{})
	switch {
	case err == nil:
	case !held.Tokens.expired():
		s.pause(&s.earlyPause, earlyRenewalPause, err)
	case errors.Is(err, errSignInNeeded):
		s.held.CompareAndSwap(held, nil) // the server's challenge starts the sign-in
	default:
		return err
	}
	return nil
}

// Refresh tries the cheapest remedy that the request has not had.
func (s *Source) Refresh(ctx context.Context, rejection auth.Rejection) (auth.Remedy, error) {
	if s.outdone.Load() {
		return "", auth.ErrNoRemedy
	}
	c := parseChallenge(rejection.Received)
	_, rejected, _ := strings.Cut(rejection.Sent.Get("Authorization"), " ")
	if nonce := rejection.Received.Get(nonceHeader); nonce != "" {
		s.nonce.Store(nonce)
	}
	held := s.held.Load()
	switch {
	case c.problem == nonceNeeded && rejected != "":
		if count(rejection.Tried, newNonce) > 2 {
			return "", noRemedy("it refuses its own DPoP nonce")
		}
		return newNonce, nil
	case held != nil && held.Tokens.replace(rejected):
		return auth.Adopted, nil
	case c.problem == "insufficient_scope":
		return s.stepUp(ctx, rejection, rejected, c)
	}

	unauthorized := rejection.Status == http.StatusUnauthorized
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
	case !unauthorized && needsPerson(s.grant):
		return "", auth.ErrNoRemedy
	case count(rejection.Tried, signedIn) > 0:
		err := noRemedy("it refuses even a new token; check --scope, --resource and --use-id-token against what it expects")
		s.pause(&s.tabPause, tabPauseLength, err)
		return "", err
	}
	return s.signIn(ctx, need{rejected: rejected, challenge: c, remedy: signedIn, unattended: rejection.Unattended})
}

// stepUp asks for more scopes, unless that has already failed to help.
func (s *Source) stepUp(ctx context.Context, rejection auth.Rejection, rejected string, c challenge) (auth.Remedy, error) {
	if s.adopt(rejected) {
		return auth.Adopted, nil
	}
	held, tries := s.held.Load(), count(rejection.Tried, steppedUp)
	asked := held != nil && includes(held.Scopes, c.scopes)
	s.mu.Lock()
	spent := s.stepUps[strings.Join(c.scopes, " ")] >= stepUpsPerScope
	s.mu.Unlock()
	if tries >= stepUpsPerRequest || asked && (tries > 0 || spent) {
		return "", noRemedy("it needs the scope %q, which signing in did not grant; once the account has that permission, "+
			"run `mcp-tether logout URL` and try again", excerpt(strings.Join(c.scopes, " ")))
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

// SigningIn reports whether a person's sign-in is awaited, here or in another process.
func (s *Source) SigningIn() bool { return s.awaiting.Load() }

// Close abandons a sign-in, but gives a token exchange under way a moment to be saved.
func (s *Source) Close() error {
	closed := make(chan struct{})
	go func() {
		s.flights.Close()
		close(closed)
	}()
	select {
	case <-closed:
		return nil
	case <-time.After(exchangeGrace + time.Second/2):
		return errors.New("the token store or the keychain is still busy")
	}
}

func (s *Source) pause(p *pause, length time.Duration, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*p = pause{until: time.Now().Add(length), cause: cause}
}

func (s *Source) paused(p *pause) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := time.Until(p.until); left > 0 {
		return fmt.Errorf("%w (not trying again for %s)", p.cause, max(left.Round(time.Second), time.Second))
	}
	return nil
}

func count(tried []auth.Remedy, remedy auth.Remedy) (n int) {
	for _, each := range tried {
		if each == remedy {
			n++
		}
	}
	return n
}
