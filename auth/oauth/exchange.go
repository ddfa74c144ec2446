package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// An exchange is given up late: the server may already have spent the old token, and then its
// answer is the only copy of the grant.
const (
	exchangeTimeout = time.Minute
	exchangeGrace   = 3 * time.Second // after Close
)

// postForm calls an endpoint, other than the token endpoint, as the login's client.
func (r requester) postForm(ctx context.Context, l login, address string, fields map[string]string) (*document, error) {
	c, err := r.formCall(l, address, fields)
	if err != nil {
		return nil, err
	}
	return r.fetch(ctx, c)
}

// exchange makes one request to the login's token endpoint, and a second if the first was
// only told the DPoP nonce to use.
func (r requester) exchange(lifetime context.Context, l login, fields map[string]string) (*document, error) {
	if err := lifetime.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(lifetime))
	defer cancel()
	defer context.AfterFunc(lifetime, func() { time.AfterFunc(exchangeGrace, cancel) })()

	fields["resource"] = l.Resource
	reply, err := r.requestToken(ctx, l, fields)
	if refusedWith(err, nonceNeeded) {
		reply, err = r.requestToken(ctx, l, fields)
	}
	switch refused, ok := firmRefusal(err); {
	case errors.Is(err, errNotJSON): // a captive portal, perhaps
		err = unavailable(fmt.Errorf("no access_token came from %w", err))
	case ok && refused.status == http.StatusOK:
		err = fmt.Errorf("no access_token came: %w", err)
	}
	return reply, err
}

func (r requester) requestToken(ctx context.Context, l login, fields map[string]string) (*document, error) {
	c, err := r.formCall(l, l.Provider.TokenEndpoint, fields)
	if err != nil {
		return nil, err
	}
	if authenticate := c.prepare; l.ProofKey != nil {
		latest, _ := r.nonces.Load(c.address)
		nonce, _ := latest.(string)
		c.prepare = func(request *http.Request) (err error) {
			if authenticate != nil {
				err = authenticate(request)
			}
			return errors.Join(err, l.ProofKey.prove(request, "", nonce))
		}
	}
	c.timeout = exchangeTimeout
	return r.fetch(ctx, c)
}
