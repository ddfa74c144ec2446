package cloud

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// A signer belongs to one set of keys: the SDK's caches what it derives by the key's ID alone.
type signer struct {
	v4              *v4.Signer
	keys            aws.Credentials
	service, region string
}

func newSigner(keys aws.Credentials, service, region string) signer {
	return signer{v4.NewSigner(), keys, service, region}
}

// sign covers the method, URL, body and AWS's own headers. The relay sets others later.
func (s signer) sign(request *http.Request) error {
	hash, err := hashBody(request)
	if err != nil {
		return err
	}
	target := request.URL.Clone() // the SDK rewrites its query, and requests share it
	signed := &http.Request{Method: request.Method, URL: target, Host: request.Host, Header: http.Header{"X-Amz-Content-Sha256": {hash}}}
	for name, values := range request.Header {
		if strings.HasPrefix(name, "X-Amz-") {
			signed.Header[name] = values
		}
	}
	if err := s.v4.SignHTTP(request.Context(), s.keys, signed, hash, s.service, s.region, time.Now()); err != nil {
		return err
	}
	if request.Host == "" && signed.Host != "" {
		target.Host = signed.Host // without its default port
	}
	request.URL = target
	maps.Copy(request.Header, signed.Header)
	return nil
}

func hashBody(request *http.Request) (string, error) {
	hash := sha256.New()
	if request.GetBody != nil {
		body, err := request.GetBody()
		if err != nil {
			return "", err
		}
		defer body.Close()
		if _, err := io.Copy(hash, body); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func (s signer) signed(sent http.Header) bool {
	return strings.Contains(sent.Get("Authorization"), "Credential="+s.keys.AccessKeyID+"/")
}
