package mcptest

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
)

// Credentials is an auth.Source that can always fetch the token that the server wants.
type Credentials struct {
	// SignIn, if set, is how long a person takes over each new token. Set it before the bridge starts.
	SignIn time.Duration

	server *Server

	mu         sync.Mutex // guards the rest
	token      string
	failure    error
	signingIn  chan struct{}
	rejections []auth.Rejection
}

// RequireToken makes the server want a token, and gives the bridge a source that holds it.
func (w *World) RequireToken() *Credentials {
	c := &Credentials{server: w.Server}
	c.token = w.Server.RotateToken()
	w.Config.Credentials = c
	return c
}

// RotateToken makes the server want a new token, and returns it.
func (s *Server) RotateToken() string {
	token := s.nextName(Secret)
	s.Set(func(settings *Settings) { settings.Token = token })
	return token
}

// Fail makes every refresh end with the error, until it is called with nil.
func (c *Credentials) Fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = err
}

// Rejections returns what Refresh has been told.
func (c *Credentials) Rejections() []auth.Rejection {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.rejections)
}

// Authorize implements auth.Source.
func (c *Credentials) Authorize(request *http.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	request.Header.Set("Authorization", "Bearer "+c.token)
	return nil
}

// SigningIn implements auth.Interactive.
func (c *Credentials) SigningIn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.signingIn != nil
}

// Refresh implements auth.Source.
func (c *Credentials) Refresh(ctx context.Context, rejection auth.Rejection) (auth.Remedy, error) {
	const renewed auth.Remedy = "renewed"
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rejections = append(c.rejections, rejection)
	switch {
	case c.failure != nil:
		return "", c.failure
	case rejection.Sent.Get("Authorization") != "Bearer "+c.token:
		return auth.Adopted, nil
	case slices.Contains(rejection.Tried, renewed), c.SignIn > 0 && rejection.Unattended:
		return "", auth.ErrNoRemedy
	case c.SignIn == 0:
		c.fetch()
		return renewed, nil
	case c.signingIn == nil:
		c.signingIn = make(chan struct{})
		time.AfterFunc(c.SignIn, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.fetch()
			close(c.signingIn)
			c.signingIn = nil
		})
	}
	signedIn := c.signingIn
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-signedIn:
		return renewed, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (c *Credentials) fetch() { c.server.locked(func() { c.token = c.server.Token }) }
