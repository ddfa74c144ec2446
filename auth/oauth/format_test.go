package oauth

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// These are files as users have them. A change that fails here signs them out: raise storeVersion.
const (
	version1 = `{"version":1,"data":{"record":{"revision":7,"current":"https://mcp.test","accounts":{"https://mcp.test":{` +
		`"provider":{"issuer":"https://mcp.test","authorization_endpoint":"https://mcp.test/authorize",` +
		`"token_endpoint":"https://mcp.test/token","registration_endpoint":"https://mcp.test/register",` +
		`"device_authorization_endpoint":"https://mcp.test/device","revocation_endpoint":"https://mcp.test/revoke",` +
		`"scopes_supported":["read"],"grant_types_supported":["refresh_token"],"token_endpoint_auth_methods_supported":["none"],` +
		`"code_challenge_methods_supported":["S256"],"dpop_signing_alg_values_supported":["ES256"],` +
		`"authorization_response_iss_parameter_supported":true,"client_id_metadata_document_supported":true},` +
		`"resource_metadata":"https://mcp.test/about","resource":"https://mcp.test/mcp","scopes":["read"],` +
		`"client":{"client_id":"fixed","client_secret":"hush","token_endpoint_auth_method":"client_secret_post","secret_expires_at":9,` +
		`"fixed":true,"redirect_uri":"http://localhost:9696/oauth/callback","scopes":["read"],"doubtful":true},` +
		`"dpop_key":"AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE",` +
		`"tokens":{"access":"old","id":"old-id","refresh":"kept","dpop":true,"scopes":["read"],"user":"ada",` +
		`"issued":"2001-01-01T00:00:00Z","expiry":"2001-01-01T01:00:00Z","renew_at":"2001-01-01T00:59:00Z"},"repeatable":true}}}}}` + "\n"

	sealedVersion1 = `{"version":1,"data":{"keychain_key":"KEY","sealed":"asAyI8/+ysNPR2gtsViUTZ3p74RQ/eT+GByniDa7htHg0kETsXCvoxkrF9pX4eFkYD9SRAHQFQvgg4gANz/QLtMLcCVvVIBNaNr8C3fO9VEioAvLvvL7Q7zViHArcO9J8Q/yP8O3ToHplf3+y+ZzSFp67H+RwspdYBNnD9Kyet3j0xCx//9WEcHY8y8h6+ur6DhbohHt4nYEn9NNJpaziCyUdoAfPwNHcseNlEd1GDHe0zvLObhr"}}`
)

func (w *world) seed(content string) {
	w.check(os.MkdirAll(w.dir, 0o700))
	w.check(os.WriteFile(w.storePath(), []byte(content), 0o600))
}

func TestVersion1IsReadAndWrittenAsItWas(t *testing.T) {
	w := newWorld(t)
	w.seed(version1)
	source := w.process()
	w.check(source.store.update(t.Context(), func(*record) {}))
	w.equal("file", w.stored(), strings.Replace(version1, `"revision":7`, `"revision":8`, 1))

	w.seed(strings.Replace(version1, `"id":"old-id",`, "", 1)) // only --use-id-token stores one
	w.With(func(s *issuer) { s.Refresh["kept"] = "read" })
	w.succeeds(source)
	w.counted(0, 1)
}

func TestSealedVersion1Opens(t *testing.T) {
	mockKeychain(t)
	w := newWorld(t)
	w.check(keyring.Set("mcp-tether", "KEY", "the keychain's secret"))
	w.seed(sealedVersion1)
	status, signedIn := w.process().Status()
	w.equal("status", fmt.Sprintln(status.User, status.Keychain, status.Err, signedIn), "ada true <nil> true\n")
}

// Two releases that run side by side exclude each other only if they agree on the locks' names.
func TestLockNames(t *testing.T) {
	w := newWorld(t)
	source := w.process(w.idlePerson, func(c *Config) { c.AtTerminal = true })
	w.start(source)
	<-w.tabs
	_, err := source.store.lock(t.Context())
	w.check(err)
	defer source.store.unlock()
	for _, name := range []string{"oauth-me", "signin-me", "login-me"} {
		w.equal(name+" is locked", state.Dir(w.dir).Locked(name), true)
	}
}
