package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/zalando/go-keyring"
)

func (w *world) secrets() (all []string) {
	w.With(func(s *issuer) {
		for _, tokens := range []map[string]string{s.Access, s.Refresh} {
			for token := range tokens {
				all = append(all, token)
			}
		}
	})
	return all
}

func TestDamagedStoreIsSetAside(t *testing.T) {
	for _, damage := range []string{"", `{"version":1,"data":{"rec`, `{"version":1,"data":null}`, `{"version":1,"data":{"record":{"accounts":{"":{"dpop_key":"AA"}}}}}`} {
		w := newWorld(t)
		w.succeeds(w.process())
		w.check(os.WriteFile(w.storePath(), []byte(damage), 0o600))
		w.succeeds(w.process())
		kept, err := os.ReadFile(w.storePath() + ".damaged")
		w.check(err)
		w.equal("the file set aside", string(kept), damage)
		w.says(w.output.String(), "damaged")
		w.counted(2, 0)
	}
}

func TestNewerStoreIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	const newer = `{"version":2,"data":{}}`
	w.check(os.WriteFile(w.storePath(), []byte(newer), 0o600))
	w.fails(w.process(), "upgrade")
	_, err := source.SignOut(t.Context(), Stored{Identity: "me"})
	w.says(fmt.Sprint(err), "upgrade")
	w.equal("file", w.stored(), newer)
}

func TestUnwritableHomeKeepsTheSignInInMemory(t *testing.T) {
	w := newWorld(t)
	w.root = w.file("not a folder")
	source := w.succeeds(w.process())
	for range 2 {
		w.Expire()
		w.succeeds(source)
	}
	w.equal("warnings", strings.Count(w.output.String(), "cannot be saved"), 1)
	status, _ := source.Status()
	w.says(fmt.Sprint(status.Err), "--state-dir")
	w.counted(1, 2)
}

func TestIdentitiesAreApartAndInspectShowsNoSecret(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) {
		s.TokenReply["scope"], s.TokenReply["id_token"] = "read", unsigned(t, jwt.MapClaims{"sub": "1", "email": "ada@example.com"})
	})
	w.succeeds(w.process())
	w.succeeds(w.process(func(c *Config) { c.Identity = "other" }))
	w.counted(2, 0)
	all := Inspect(w.dir)
	w.equal("sign-ins", len(all), 2)
	w.equal("hours left", time.Until(all[0].Expiry).Round(time.Hour), time.Hour)
	w.equal("status", all[0], Status{Identity: "me", Issuer: origin, User: "ada@example.com", Scopes: []string{"read"}, Expiry: all[0].Expiry, CanRefresh: true})
	w.omits(fmt.Sprint(all)+w.output.String(), append(w.secrets(), w.key)...)
}

func TestSignOutRevokesAndLeavesNoToken(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process())
	for _, leftover := range []string{"oauth-me.json.damaged", ".oauth-me.json.1.tmp"} {
		w.check(os.WriteFile(filepath.Join(w.dir, leftover), nil, 0o600))
	}
	w.check(errors.Join(source.SignOut(t.Context(), Stored{Identity: "me"})))
	w.equal("live tokens", w.secrets(), "[]")
	left, err := filepath.Glob(filepath.Join(w.dir, "*.json*"))
	w.equal("files", fmt.Sprint(left, err), "[] <nil>")

	w.With(func(s *issuer) { s.Metadata["revocation_endpoint"] = nil })
	w.succeeds(source)
	unrevoked, err := source.SignOut(t.Context(), Stored{Identity: "me"})
	w.check(err)
	w.says(fmt.Sprint(unrevoked), "no revocation")
	w.equal("sign-ins", len(Inspect(w.dir)), 0)
}

func mockKeychain(t *testing.T) {
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unused:")
	keyring.MockInit()
}

func TestKeychainSealsTheRecord(t *testing.T) {
	mockKeychain(t)
	w := newWorld(t)
	w.check(w.succeeds(w.process()).UseKeychain(t.Context()))
	w.Expire()
	w.succeeds(w.process())
	sealed := w.stored()
	w.omits(sealed, append(w.secrets(), origin)...)
	w.equal("status", Inspect(w.dir), []Status{{Identity: "me", Keychain: true}})
	w.Expire()
	w.intercept("/token", 1, replying(http.StatusBadRequest, nil))
	ended := w.process(noBrowser)
	w.fails(ended)
	w.check(ended.Close())
	w.equal("status", Inspect(w.dir), []Status{{Identity: "me", Keychain: true, Ended: true}})

	w.check(os.WriteFile(w.storePath(), []byte(strings.Replace(sealed, `"sealed":"`, `"sealed":"AAAA`, 1)), 0o600))
	w.succeeds(w.process())
	sealed = w.stored()
	w.omits(sealed, w.secrets()...)

	keyring.MockInitWithError(errors.New("no session bus"))
	w.fails(w.process(), "keychain", "no session bus")
	w.equal("file", w.stored(), sealed)
	w.says(fmt.Sprint(newWorld(t).process().UseKeychain(t.Context())), "no session bus")
	w.counted(2, 1)
}
