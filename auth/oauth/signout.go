package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/keychain"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// A Stored names one sign-in to a server, as Config does.
type Stored struct{ Account, Identity string }

// AllStored lists the server's sign-ins under every account and identity, whatever their condition.
func (s *Source) AllStored() (all []Stored) {
	for _, dir := range s.serverDir.Accounts() {
		for _, identity := range identities(dir) {
			all = append(all, Stored{dir.AccountName(), identity})
		}
	}
	return all
}

// SignOut deletes a stored sign-in, and asks its authorization servers to revoke the tokens
// (RFC 7009). unrevoked says why some may stay valid. err means that a file remains.
func (s *Source) SignOut(ctx context.Context, which Stored) (unrevoked, err error) {
	store := newStore(s.serverDir.Account(which.Account), which.Identity, s.config)
	store.takesOver = true
	if _, err := store.lock(ctx); err != nil {
		return nil, err
	}
	defer store.unlock()
	r, unrevoked := store.read()
	if errors.Is(unrevoked, state.ErrNewer) {
		return nil, unrevoked
	}
	if unrevoked != nil {
		unrevoked = errors.New("the stored sign-in could not be read")
	}
	for _, location := range slices.Sorted(maps.Keys(r.Logins)) {
		unrevoked = cmp.Or(s.renewer.revoke(ctx, r.Logins[location]), unrevoked)
	}
	if r.keyID != "" {
		_ = keychain.Delete(r.keyID) // without the file, the key opens nothing
	}
	// A file set aside as damaged holds tokens too, and so does a write that was killed half-way.
	entries, err := store.dir.List()
	for _, entry := range entries {
		if strings.HasPrefix(strings.TrimPrefix(entry.Name(), "."), store.file()) {
			err = errors.Join(err, store.dir.Remove(entry.Name()))
		}
	}
	return unrevoked, err
}

func (r requester) revoke(ctx context.Context, l login) error {
	if l.Tokens.Access == "" {
		return nil
	}
	if l.Provider.RevocationEndpoint == "" {
		return fmt.Errorf("%s offers no revocation", originOf(l.Provider.Issuer))
	}
	ask := func(kind, token string) error {
		_, err := r.postForm(ctx, l, l.Provider.RevocationEndpoint, map[string]string{"token": token, "token_type_hint": kind})
		if errors.Is(err, errNotJSON) { // success has no body
			return nil
		}
		return err
	}
	if l.Tokens.Refresh == "" {
		return ask("access_token", l.Tokens.Access)
	}
	err := ask("refresh_token", l.Tokens.Refresh)
	if err == nil {
		_ = ask("access_token", l.Tokens.Access) // servers that issue JWTs cannot, and the grant is gone
	}
	return err
}
