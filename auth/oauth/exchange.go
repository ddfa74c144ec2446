package oauth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// An exchange is given up late: the server may already have spent the old token, and then its
// answer is the only copy of the grant.
const (
	exchangeTimeout = time.Minute
	exchangeGrace   = 3 * time.Second // after Close
)

// exchange makes one request to the account's token endpoint, and a second if the first was
// only told the DPoP nonce to use.
func (s *Source) exchange(lifetime context.Context, a account, fields map[string]string) (*oauth2.Token, error) {
	if err := lifetime.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(lifetime))
	defer cancel()
	defer context.AfterFunc(lifetime, func() { time.AfterFunc(exchangeGrace, cancel) })()

	token, err := s.requestToken(ctx, a, fields, "")
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code == nonceNeeded {
		return s.requestToken(ctx, a, fields, refused.header.Get(nonceHeader))
	}
	return token, err
}

func (s *Source) requestToken(ctx context.Context, a account, fields map[string]string, nonce string) (*oauth2.Token, error) {
	form, err := s.authenticate(a, fields)
	if err != nil {
		return nil, err
	}
	if a.Resource != "" {
		form.values.Set("resource", a.Resource)
	}
	client := s.httpClient(func(request *http.Request) error {
		if a.ProofKey == nil {
			return form.prepare(request)
		}
		return errors.Join(form.prepare(request), a.ProofKey.prove(request, "", nonce))
	})
	client.Transport, client.Timeout = tidyReplies(client.Transport), exchangeTimeout
	// This Config lets grant_type be replaced, so it serves every grant, and unlike a TokenSource
	// it can send the resource with a refresh. A fixed AuthStyle keeps it from trying twice.
	endpoint := a.Provider.TokenEndpoint
	config := clientcredentials.Config{TokenURL: endpoint, EndpointParams: form.values, AuthStyle: oauth2.AuthStyleInParams}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, newRefusal(endpoint, refused.Response, refused.ErrorCode, refused.ErrorDescription, form.secrets)
	}
	if err != nil {
		return nil, transportError(endpoint, err)
	}
	return token, nil
}

// tidyReplies mends two habits of token endpoints that x/oauth2 does not bear, each of which would
// lose a rotated refresh token: JSON labelled text/plain, and a lifetime with a fraction.
func tidyReplies(next http.RoundTripper) roundTripFunc {
	return func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize))
		_ = response.Body.Close()
		if err != nil {
			return nil, err
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal(body, &fields) == nil {
			if whole, _, fractional := bytes.Cut(fields["expires_in"], []byte(".")); fractional {
				fields["expires_in"] = bytes.TrimPrefix(whole, []byte(`"`))
			}
			body, _ = json.Marshal(fields) // if that was no number, x/oauth2 refuses the empty reply
			response.Header.Set("Content-Type", "application/json")
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	}
}
