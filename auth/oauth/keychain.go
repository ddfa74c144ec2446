package oauth

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/keychain"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// A sealer encrypts records under keys that the OS keeps. It holds a key and not the record,
// because Windows limits an entry to 2,560 bytes and a refresh must not wait for a prompt.
type sealer struct{ ciphers sync.Map } // key ID to cipher.AEAD

// UseKeychain encrypts the stored record, now and from now on, under a key in the OS keychain.
func (s *Source) UseKeychain(ctx context.Context) error {
	var created error
	err := s.store.update(ctx, func(r *record) {
		if r.keyID != "" {
			return
		}
		id := rand.Text()
		created = keychain.Set(id, rand.Text()+rand.Text())
		if created == nil {
			r.keyID = id
		}
	})
	if created != nil {
		return fmt.Errorf("--keychain: the OS keychain cannot be reached: %w", created)
	}
	return err
}

// seal leaves a record without a key in the clear.
func (k *sealer) seal(r record) (storeFile, error) {
	if r.keyID == "" {
		return storeFile{Record: &r}, nil
	}
	aead, err := k.cipher(r.keyID)
	if err != nil {
		return storeFile{}, err
	}
	plain, err := json.Marshal(r)
	sealed := aead.Seal(nil, nil, plain, nil) //nolint:gosec // this cipher draws its own nonce
	return storeFile{KeyID: r.keyID, Sealed: sealed, Ended: r.current().Tokens.Ended}, err
}

func (k *sealer) open(file storeFile) (record, error) {
	r := record{keyID: file.KeyID}
	aead, err := k.cipher(file.KeyID)
	if err != nil {
		return r, err
	}
	if plain, err := aead.Open(nil, nil, file.Sealed, nil); err != nil || json.Unmarshal(plain, &r) != nil {
		return record{keyID: file.KeyID}, state.ErrDamaged
	}
	return r, nil
}

func (k *sealer) cipher(id string) (cipher.AEAD, error) {
	cached, _ := k.ciphers.Load(id)
	if aead, ok := cached.(cipher.AEAD); ok {
		return aead, nil
	}
	secret, err := keychain.Get(id)
	if err != nil {
		return nil, fmt.Errorf("its key is in the OS keychain, and this process cannot get it (%w): unlock the keychain and, on Linux, "+
			"pass DBUS_SESSION_BUS_ADDRESS in the host's config; or run `mcp-tether logout URL` and sign in again", err)
	}
	key := sha256.Sum256([]byte(secret))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err == nil {
		k.ciphers.Store(id, aead)
	}
	return aead, err
}
