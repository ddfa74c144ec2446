package oauth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
)

func TestClientAuthenticationFollowsTheMetadata(t *testing.T) {
	for _, c := range []struct {
		offered      []string
		pinned, want string
	}{
		{nil, "", "basic hush, post "},
		{[]string{secretPost}, "", "basic , post hush"},
		{[]string{noSecret}, "", "basic , post "},
		{[]string{secretPost, secretBasic}, secretPost, "basic , post hush"},
	} {
		w := newWorld(t)
		w.With(func(s *issuer) { s.Metadata["token_endpoint_auth_methods_supported"] = c.offered })
		w.succeeds(w.process(machine, func(config *Config) { config.Client.AuthMethod = c.pinned }))
		_, password, _ := w.last("/token").BasicAuth()
		w.equal(fmt.Sprint(c.offered), "basic "+password+", post "+w.last("/token").Form.Get("client_secret"), c.want)
	}
}

func TestExplicitTokenEndpointSkipsDiscovery(t *testing.T) {
	w := newWorld(t)
	source := w.succeeds(w.process(machine, func(c *Config) { c.Grant = ClientCredentials{TokenEndpoint: "https://id.test/token"} }))
	w.Expire()
	w.succeeds(source)
	w.equal("requests", len(w.Seen("/")), 2)
	w.equal("form", w.last("/token").PostForm.Encode(), "grant_type=client_credentials")
}

func TestPrivateKeyJWT(t *testing.T) {
	ec, _ := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	_, ed, _ := ed25519.GenerateKey(rand.Reader)
	rs, _ := rsa.GenerateKey(rand.Reader, 2048)
	for algorithm, private := range map[string]crypto.Signer{"ES512": ec, "EdDSA": ed, "RS256": rs} {
		w := newWorld(t)
		der, err := x509.MarshalPKCS8PrivateKey(private)
		w.check(err)
		file := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE"}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
		_, err = ParseSigningKey(file, "ES256", "")
		w.says(fmt.Sprint(err), "cannot sign with ES256")
		key, err := ParseSigningKey(file, "", "k1")
		w.check(err)

		w.succeeds(w.process(machine, func(c *Config) { c.SigningKey = key }))
		assertion, err := jwt.Parse(w.last("/token").Form.Get("client_assertion"), func(*jwt.Token) (any, error) { return private.Public(), nil },
			jwt.WithValidMethods([]string{algorithm}), jwt.WithAudience(origin), jwt.WithIssuer("fixed"), jwt.WithSubject("fixed"), jwt.WithExpirationRequired())
		w.check(err)
		w.equal("kid", assertion.Header["kid"], "k1")
	}
}

func TestWorkloadJWTIsReadAfreshAndNotRetried(t *testing.T) {
	w := newWorld(t)
	file := w.file("\ufefffirst\r\n")
	source := w.succeeds(w.process(func(c *Config) { c.Grant, c.Client.ID = JWTBearer{file}, "fixed" }))
	w.equal("assertion", w.last("/token").Form.Get("assertion"), "first")
	w.check(os.WriteFile(file, []byte("second"), 0o600))
	w.Expire()
	w.intercept("/token", always, replying(http.StatusBadRequest, object{"error": "invalid_grant"}))
	w.fails(source, "invalid_grant")
	w.equal("assertion", w.last("/token").Form.Get("assertion"), "second")
	w.equal("token requests and tabs", len(w.Seen("/token"))+len(w.tabs), 2)
}

func TestEnterpriseTokenExchange(t *testing.T) {
	w := newWorld(t)
	w.intercept("/exchange", always, replying(http.StatusOK, object{"access_token": "jag", "token_type": "N_A"}))
	w.succeeds(w.process(func(c *Config) {
		c.Client = Client{ID: "fixed", Secret: "hush"}
		c.Grant = IdentityProvider{TokenEndpoint: "https://idp.test/exchange", ClientID: "fixed", IDTokenFile: w.file("id")}
	}))
	asked := w.last("/exchange")
	w.equal("exchange", []string{asked.Form.Get("subject_token"), asked.Form.Get("audience"), asked.Form.Get("resource")}, []string{"id", origin, endpoint})
	w.equal("the other client's secret", asked.Form.Get("client_secret")+asked.Header.Get("Authorization"), "")
	w.equal("assertion", w.last("/token").Form.Get("assertion"), "jag")
}

func TestDevicePollingSlowsDownAndOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		answers := []http.HandlerFunc{
			replying(http.StatusBadRequest, object{"error": "slow_down"}),
			replying(http.StatusBadGateway, nil),
			func(rw http.ResponseWriter, _ *http.Request) {
				rw.Header().Set("Retry-After", "21")
				rw.WriteHeader(http.StatusTooManyRequests)
			},
			replying(http.StatusTooManyRequests, nil),
			replying(http.StatusOK, object{"error": "authorization_pending"}),
		}
		w.intercept("/token", len(answers), func(rw http.ResponseWriter, r *http.Request) {
			answers[0](rw, r)
			answers = answers[1:]
		})
		start := time.Now()
		source := w.process(device)
		w.fails(source, "WXYZ") // after a minute
		w.visit(origin + "/confirm")
		w.succeeds(source)
		w.equal("time taken", time.Since(start), (5+10+10+21+15+15)*time.Second)
	})
}

// proofOf checks the signature of a request's DPoP proof, and returns its claims and key.
func (w *world) proofOf(request *http.Request) (jwt.MapClaims, string) {
	w.t.Helper()
	claims, point := jwt.MapClaims{}, []byte{4}
	_, err := jwt.ParseWithClaims(request.Header.Get("DPoP"), claims, func(token *jwt.Token) (any, error) {
		for _, coordinate := range []string{"x", "y"} {
			point, _ = base64.RawURLEncoding.AppendDecode(point, []byte(token.Header["jwk"].(object)[coordinate].(string)))
		}
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
	})
	w.check(err)
	return claims, string(point)
}

func TestDPoPWithNonces(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) {
		s.Challenge, s.TokenReply["token_type"] = `DPoP algs="ES256"`, "DPoP"
		s.Metadata["dpop_signing_alg_values_supported"] = []string{"ES256"}
	})
	w.intercept("/token", 1, func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set(nonceHeader, "issuer's")
		oauthtest.Reply(rw, http.StatusBadRequest, object{"error": nonceNeeded})
	})
	w.handler = w.Guard(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if proof, _ := w.proofOf(r); proof["nonce"] != "server's" {
			rw.Header().Set(nonceHeader, "server's")
			rw.Header().Set("WWW-Authenticate", `DPoP error="use_dpop_nonce"`)
			rw.WriteHeader(http.StatusUnauthorized)
		}
	}))
	w.succeeds(w.process())
	proof, firstKey := w.proofOf(w.last("/token"))
	w.equal("token proof", []any{proof["nonce"], proof["htu"], proof["ath"]}, []any{"issuer's", origin + "/token", nil})

	w.Expire()
	request, err := w.call(t.Context(), w.process())
	w.check(err)
	proof, key := w.proofOf(request)
	hash := sha256.Sum256([]byte(request.Header.Get("Authorization")[len("DPoP "):]))
	w.equal("call proof", []any{proof["htm"], proof["htu"], proof["ath"]}, []any{"POST", endpoint, base64.RawURLEncoding.EncodeToString(hash[:])})
	w.equal("the key survives a restart", key == firstKey, true)
	w.counted(1, 1)
}

func TestDPoPNonceOnASuccessGoesInTheNextProof(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) {
		s.ResourceMetadata["dpop_bound_access_tokens_required"], s.TokenReply["token_type"] = true, "DPoP"
	})
	w.handler = w.Guard(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { rw.Header().Set(nonceHeader, "next") }))
	w.With(func(s *issuer) {
		s.Intercept = func(rw http.ResponseWriter, _ *http.Request) bool {
			rw.Header().Set(nonceHeader, "issuer's next")
			return false
		}
	})
	source := w.succeeds(w.process())
	w.Expire()
	request, err := w.call(t.Context(), source)
	w.check(err)
	toServer, _ := w.proofOf(request)
	toIssuer, _ := w.proofOf(w.last("/token"))
	w.equal("nonces", []any{toServer["nonce"], toIssuer["nonce"]}, []any{"next", "issuer's next"})
}

func TestNoDPoPForAServerThatDoesNotOfferIt(t *testing.T) {
	w := newWorld(t)
	w.With(func(s *issuer) { s.Metadata["dpop_signing_alg_values_supported"] = []string{"ES256"} })
	w.succeeds(w.process())
	w.equal("proof", w.last("/token").Header.Get("DPoP"), "")
}
