package oauth

import (
	"context"
	"errors"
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
	client.Timeout = exchangeTimeout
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
