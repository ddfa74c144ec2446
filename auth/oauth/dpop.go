package oauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	dpopAlgorithm = "ES256"
	nonceNeeded   = "use_dpop_nonce"
	nonceHeader   = "Dpop-Nonce"
)

// A proofKey binds tokens to this client (RFC 9449). It is stored with them.
type proofKey struct{ private *ecdsa.PrivateKey }

func newProofKey() (*proofKey, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &proofKey{private}, err
}

func (k *proofKey) MarshalText() ([]byte, error) {
	raw, err := k.private.Bytes()
	return base64.RawURLEncoding.AppendEncode(nil, raw), err
}

func (k *proofKey) UnmarshalText(encoded []byte) error {
	raw, err := base64.RawURLEncoding.AppendDecode(nil, encoded)
	if err == nil {
		k.private, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
	}
	return err
}

// prove adds a fresh proof to request. accessToken and nonce may be empty.
func (k *proofKey) prove(request *http.Request, accessToken, nonce string) error {
	encode := base64.RawURLEncoding.EncodeToString
	claims := jwt.MapClaims{
		"jti": rand.Text(), "iat": time.Now().Unix(),
		"htm": request.Method, "htu": text.Origin(request.URL) + request.URL.EscapedPath(),
	}
	if accessToken != "" {
		hash := sha256.Sum256([]byte(accessToken))
		claims["ath"] = encode(hash[:])
	}
	if nonce != "" {
		claims["nonce"] = nonce
	}
	point, err := k.private.PublicKey.Bytes() // 0x04, x, y
	if err != nil {
		return err
	}
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	token.Header["typ"] = "dpop+jwt"
	token.Header["jwk"] = map[string]string{"kty": "EC", "crv": "P-256", "x": encode(point[1:33]), "y": encode(point[33:])}
	proof, err := token.SignedString(k.private)
	request.Header.Set("DPoP", proof)
	return err
}
