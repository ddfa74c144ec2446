package oauth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// A Status describes one stored sign-in. It holds no secret, and its text is fit for a terminal.
type Status struct {
	Identity string // as in Config
	Err      error  // the file cannot be read, or Source.Status could not write it
	Keychain bool   // the record is encrypted; Inspect then leaves the fields below empty

	Issuer     string
	User       string // if a token says
	Scopes     []string
	Expiry     time.Time // of the access token; zero if unknown
	CanRefresh bool      // without a person
	Ended      bool      // it was refused, and a person has to sign in again
}

// Inspect describes the sign-ins in a server's state folder. It changes nothing, and uses neither
// the network nor the keychain.
func Inspect(dir string) []Status {
	var all []Status
	for _, identity := range identities(state.Dir(dir)) {
		var file storeFile
		status := Status{Identity: identity, Err: state.Dir(dir).Load(storePrefix+identity+storeSuffix, storeVersion, &file)}
		status.Keychain, status.Ended = file.KeyID != "", file.Ended
		if errors.Is(status.Err, fs.ErrNotExist) || status.Err == nil && file.Record != nil && !status.describe(file.Record.current()) {
			continue
		}
		all = append(all, status)
	}
	return all
}

// Status describes the sign-in whose token s sends, if it has one.
func (s *Source) Status() (status Status, signedIn bool) {
	r, err := s.store.peek()
	status = Status{Identity: s.config.Identity, Err: err, Keychain: r.keyID != ""}
	if s.store.unsaved.Load() != nil {
		status.Err = fmt.Errorf("the sign-in cannot be saved in %s: set --state-dir to a writable folder", s.store.dir)
	}
	signedIn = status.describe(r.current())
	return status, signedIn && !status.Ended && (status.CanRefresh || !reached(status.Expiry))
}

func (s *Status) describe(a login) (signedIn bool) {
	scopes := a.Tokens.Granted
	if scopes == nil {
		scopes = a.Scopes
	}
	for _, scope := range scopes {
		s.Scopes = append(s.Scopes, excerpt(scope))
	}
	issuer, _, _ := strings.Cut(a.Provider.Issuer, "?")
	s.Issuer, s.User, s.Expiry, s.CanRefresh = excerpt(issuer), excerpt(a.Tokens.User), a.Tokens.Expiry, a.Tokens.Refresh != "" || a.Repeatable
	s.Ended = a.Tokens.Ended
	return a.Tokens.Access != ""
}

// identities lists those that have a file in a server's state folder, whatever its condition.
func identities(dir state.Dir) (found []string) {
	entries, _ := dir.List() // a folder that cannot be read shows no sign-in
	for _, entry := range entries {
		name, isStore := strings.CutPrefix(strings.TrimPrefix(entry.Name(), "."), storePrefix)
		if identity, _, ok := strings.Cut(name, storeSuffix); isStore && ok && !slices.Contains(found, identity) {
			found = append(found, identity)
		}
	}
	return found
}

// LacksMetadata reports whether a server that sent this challenge publishes no OAuth metadata,
// and so more likely wants a key. It changes nothing.
func (s *Source) LacksMetadata(ctx context.Context, challenge auth.Challenge) bool {
	found, err := discover(ctx, s.authorizer.requester, challenge, "")
	return err == nil && found.guessed
}

// SignInPending reports whether any process is asking a person to sign in as this identity.
func (s *Source) SignInPending() bool { return s.person.lock.held() }

// CheckCallback tries the port that a browser sign-in would listen on first. If it is taken, err
// says so, and a sign-in fails if the port is pinned and moves to another if not.
func (s *Source) CheckCallback() (redirectURI string, pinned bool, err error) {
	config := s.config
	port := config.callbackPort()
	listeners, _, err := config.Callback.bind(port)
	for _, listener := range listeners {
		_ = listener.Close()
	}
	if err != nil {
		err = portConflict(port, err)
	}
	return config.Callback.redirectURI(port), config.pinsPort(), err
}
