package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/keychain"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// SignOut deletes the stored sign-in of an identity, and asks its authorization servers to revoke
// the tokens (RFC 7009). unrevoked says why some may stay valid. err means that a file remains.
func (s *Source) SignOut(ctx context.Context, identity string) (unrevoked, err error) {
	stored := newStore(s.config.Dir, identity, s.config.Log)
	unlock, err := stored.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	r, unrevoked := stored.read()
	if errors.Is(unrevoked, state.ErrNewer) {
		return nil, unrevoked
	}
	if unrevoked != nil {
		unrevoked = errors.New("the stored sign-in could not be read")
	}
	for _, location := range slices.Sorted(maps.Keys(r.Accounts)) {
		unrevoked = cmp.Or(s.revoke(ctx, r.Accounts[location]), unrevoked)
	}
	if r.keyID != "" {
		_ = keychain.Delete(r.keyID) // without the file, the key opens nothing
	}
	// A file set aside as damaged holds tokens too, and so does a write that was killed half-way.
	entries, err := os.ReadDir(s.config.Dir)
	for _, entry := range entries {
		if strings.HasPrefix(strings.TrimPrefix(entry.Name(), "."), stored.file()) {
			err = errors.Join(err, os.Remove(stored.dir.Path(entry.Name())))
		}
	}
	return unrevoked, err
}

func (s *Source) revoke(ctx context.Context, a account) error {
	if a.Tokens.Access == "" {
		return nil
	}
	if a.Provider.RevocationEndpoint == "" {
		return fmt.Errorf("%s offers no revocation", originOf(a.Provider.Issuer))
	}
	ask := func(kind, token string) error {
		return s.postForm(ctx, a, a.Provider.RevocationEndpoint, map[string]string{"token": token, "token_type_hint": kind}, nil)
	}
	if a.Tokens.Refresh == "" {
		return ask("access_token", a.Tokens.Access)
	}
	err := ask("refresh_token", a.Tokens.Refresh)
	if err == nil {
		_ = ask("access_token", a.Tokens.Access) // servers that issue JWTs cannot, and the grant is gone
	}
	return err
}
