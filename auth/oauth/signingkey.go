package oauth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A SigningKey proves a client with private_key_jwt (RFC 7523) in place of a secret.
type SigningKey struct {
	id      string
	private any
	method  jwt.SigningMethod
}

// ParseSigningKey reads an RSA, EC or Ed25519 key in PEM form. An empty algorithm follows from
// the key. id is the "kid" to send, if any.
func ParseSigningKey(content []byte, algorithm, id string) (*SigningKey, error) {
	private, err := parsePrivateKey(content)
	if err != nil {
		return nil, err
	}
	if algorithm == "" {
		algorithm = usualAlgorithm(private)
	}
	key := &SigningKey{id: id, private: private, method: jwt.GetSigningMethod(algorithm)}
	if key.method == nil {
		return nil, fmt.Errorf("%q is not an algorithm such as ES256, RS256, PS256 or EdDSA", algorithm)
	}
	if _, err := key.assert("", ""); err != nil {
		return nil, fmt.Errorf("the key cannot sign with %s", algorithm)
	}
	return key, nil
}

// parsePrivateKey passes over the certificates and curve parameters that tools put beside a key.
func parsePrivateKey(content []byte) (any, error) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "PRIVATE KEY":
			return x509.ParsePKCS8PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		}
	}
	return nil, errors.New("no private key in PEM form without a passphrase")
}

func usualAlgorithm(private any) string {
	switch key := private.(type) {
	case *ecdsa.PrivateKey:
		return fmt.Sprint("ES", min(key.Params().BitSize, 512))
	case ed25519.PrivateKey:
		return "EdDSA"
	}
	return "RS256"
}

func (k *SigningKey) assert(clientID, audience string) (string, error) {
	now := time.Now()
	token := jwt.NewWithClaims(k.method, jwt.MapClaims{
		"iss": clientID, "sub": clientID, "aud": audience, "jti": rand.Text(),
		"iat": now.Unix(), "exp": now.Add(5 * time.Minute).Unix(),
	})
	if k.id != "" {
		token.Header["kid"] = k.id
	}
	return token.SignedString(k.private)
}
