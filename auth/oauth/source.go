package oauth

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/flight"
)

const (
	// A request whose token is still good waits this long for an early renewal.
	earlyRenewalWait = 2 * time.Second
	// One whose token has expired waits this long. The renewal goes on, and the caller's patience
	// decides whether to come back for it.
	lateRenewalWait = 5 * time.Second
	// After an early renewal fails, requests go on with the old token for this long.
	earlyRenewalPause = 10 * time.Second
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

	renewalPause pause // asked for by the token endpoint
	earlyPause   pause
	tabPause     pause

	mu      sync.Mutex // guards the fields below
	prompt  string     // tells how to finish this process's sign-in
	stepUps map[string]int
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

// Observe keeps the DPoP nonce that the server wants in the next proof.
func (s *Source) Observe(received http.Header) {
	if nonce := received[nonceHeader]; len(nonce) > 0 {
		s.nonce.Store(nonce[0])
	}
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
	wait := earlyRenewalWait
	switch expired := held.Tokens.expired(); {
	case expired && s.config.AtTerminal:
		wait = lockPatience // the command would end, and lose the answer
	case expired:
		wait = lateRenewalWait
	case s.earlyPause.err() != nil:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_, err := s.renew(ctx, "", auth.Challenge{})
	switch {
	case err == nil:
	case !held.Tokens.expired():
		s.earlyPause.start(earlyRenewalPause, err)
	case errors.Is(err, errSignInNeeded):
		s.held.CompareAndSwap(held, nil) // the server's challenge starts the sign-in
	default:
		return err
	}
	return nil
}

// SigningIn reports whether this process waits for a person's sign-in, its own or another's.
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
