package transport

import (
	"net/http"
	"testing"
)

func TestSignaturesOfOneKeyAreTheSameCredentials(t *testing.T) {
	signed := func(key, request string) string {
		return (&Exchange{SentHeader: http.Header{
			"Authorization": {"AWS4-HMAC-SHA256 Credential=" + key + "/scope, SignedHeaders=host, Signature=" + request},
			"X-Amz-Date":    {request}, "X-Amz-Content-Sha256": {request},
		}}).Credentials()
	}
	if signed("A", "1") != signed("A", "2") || signed("A", "1") == signed("B", "1") {
		t.Errorf("got %s", signed("A", "1"))
	}
}
