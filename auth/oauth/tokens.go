package oauth

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/golang-jwt/jwt/v5"
)

// tokens are what a token endpoint last gave.
type tokens struct {
	Access  string   `json:"access,omitempty"`
	ID      string   `json:"id,omitempty"` // only under Config.UseIDToken, and then it is what is sent
	Refresh string   `json:"refresh,omitempty"`
	Bound   bool     `json:"dpop,omitempty"`
	Granted []string `json:"scopes,omitempty"`
	User    string   `json:"user,omitempty"`

	ScopedRefresh bool `json:"scoped_refresh,omitempty"` // the last refresh named the scopes
	// Ended means that only a sign-in is known to help. The refresh token is still tried first.
	Ended bool `json:"ended,omitempty"`

	// These are wall-clock times: the monotonic clock stops while a machine sleeps.
	Issued  time.Time `json:"issued,omitzero"`
	Expiry  time.Time `json:"expiry,omitzero"`
	RenewAt time.Time `json:"renew_at,omitzero"`
}

// bearer is the token that goes to the server.
func (t *tokens) bearer() string { return cmp.Or(t.ID, t.Access) }

func (t *tokens) due() bool     { return reached(t.RenewAt) }
func (t *tokens) expired() bool { return reached(t.Expiry) }

// mayServe reports whether the server may take t in place of rejected. An access token can outlive its grant.
func (t *tokens) mayServe(rejected string) bool {
	return t.Access != "" && t.bearer() != rejected && !t.expired()
}

// replace reports whether t is so good that rejected needs no renewal.
func (t *tokens) replace(rejected string) bool { return t.mayServe(rejected) && !t.due() && !t.Ended }

func reached(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

var (
	errNoAccessToken = errors.New("the authorization server's reply has no access_token")
	errNoIDToken     = errors.New("the authorization server sent no ID token, which --use-id-token needs")
	errUnsendable    = errors.New("the authorization server sent a token that cannot be sent in a header")
)

// take lays a token endpoint's reply over the login. What the reply omits stays as it was.
// Of a reply that is of no use it takes the refresh token alone, since the old one may be spent.
func (l *login) take(reply *document, useIDToken bool) error {
	t := &l.Tokens
	t.Refresh = cmp.Or(reply.text("refresh_token"), t.Refresh)
	accessToken, idToken := reply.text("access_token"), reply.text("id_token")
	switch {
	case accessToken == "":
		return errNoAccessToken
	case useIDToken && idToken == "":
		return errNoIDToken
	case strings.ContainsFunc(accessToken+idToken, unicode.IsControl):
		return errUnsendable // kept, it would fail every request before any server could reject it
	}
	t.Access, t.Ended = accessToken, false
	if granted := reply.words("scope"); len(granted) > 0 {
		t.Granted = granted
	}
	access, identity := claimsOf(t.Access), claimsOf(idToken)
	t.User = cmp.Or(identity.user(), t.User, access.user())
	t.Bound = l.ProofKey != nil && strings.EqualFold(reply.text("token_type"), "DPoP") && !useIDToken

	lifetime := cmp.Or(reply.seconds("expires_in"), access.lifetime())
	if useIDToken {
		t.ID, lifetime = idToken, identity.lifetime()
	}
	t.Issued, t.Expiry, t.RenewAt = time.Now().UTC(), time.Time{}, time.Time{}
	if lifetime > 0 {
		t.Expiry = t.Issued.Add(lifetime)
		t.RenewAt = t.Expiry.Add(-min(lifetime/4, time.Minute))
	}
	return nil
}

// claims are read without checking the signature: they only label a token and time its renewal.
type claims struct {
	jwt.RegisteredClaims
	Email    string `json:"email"`
	Username string `json:"preferred_username"`
}

func claimsOf(token string) claims {
	var c claims
	_, _, _ = jwt.NewParser().ParseUnverified(token, &c) // an opaque token has none
	return c
}

func (c *claims) user() string { return excerpt(cmp.Or(c.Email, c.Username, c.Subject)) }

// lifetime goes by the issuer's clock where it can, since this machine's may be wrong.
func (c *claims) lifetime() time.Duration {
	switch {
	case c.ExpiresAt == nil:
		return 0
	case c.IssuedAt == nil:
		return time.Until(c.ExpiresAt.Time)
	}
	return c.ExpiresAt.Sub(c.IssuedAt.Time)
}

// union keeps the order of first mention.
func union(lists ...[]string) []string {
	var all []string
	seen := map[string]bool{"": true}
	for _, scope := range slices.Concat(lists...) {
		if !seen[scope] {
			seen[scope], all = true, append(all, scope)
		}
	}
	return all
}

func includes(have, wanted []string) bool { return len(union(have, wanted)) == len(union(have)) }
