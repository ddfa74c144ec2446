package oauth

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const offlineAccess = "offline_access"

// An attempt is one run of a grant. It fills in the login that its tokens will be stored with.
// A renewal runs a grant without a person again, and sets only the first two fields.
type attempt struct {
	requester
	login
	store  *store
	person *person

	location          string
	guessed           bool
	replacesSuspended bool

	otherAuthMethods []string  // to try if the client is refused
	reregistered     bool      // which is done once
	back             *receiver // if a browser was sent out
}

// run gives the stored login to hold, with the store still locked.
func (a *attempt) run(ctx context.Context, hold func(login)) (err error) {
	// The page comes last: a person who reads "Signed in" may quit the host at once.
	defer func() {
		if a.back != nil {
			a.back.finish(err)
		}
	}()
	reply, err := a.config.Grant.obtain(ctx, a)
	if refused, ok := firmRefusal(err); ok && refused.advice() == "" && len(a.Scopes) == 0 {
		return a.suggestScopes(err)
	}
	if err == nil {
		err = a.take(reply, a.config.UseIDToken)
	}
	if err != nil {
		return err
	}
	err = a.store.update(context.WithoutCancel(ctx), func(r *record) {
		r.Current, r.Logins[a.location] = a.location, a.login
		hold(a.login)
	})
	if err == nil {
		a.config.Log.Info().Msgf("signed in to %s", text.Origin(a.config.Server))
	}
	return err
}

func (a *attempt) suggestScopes(refusal error) error {
	advice := "no scope was asked for, so if it needs some, name them with --scope"
	if len(a.Provider.Scopes) > 0 {
		advice += " (it lists: " + excerpt(strings.Join(a.Provider.Scopes, " ")) + ")"
	}
	return fmt.Errorf("%w; %s", refusal, advice)
}

func (a *attempt) scope() string { return strings.Join(a.Scopes, " ") }

// amend changes what err objects to, and reports whether another try is worthwhile.
func (a *attempt) amend(err error) bool {
	refused, firm := firmRefusal(err)
	if !firm {
		return false
	}
	switch {
	// Keycloak has a code of its own for a user who may not have offline tokens.
	case refusedWith(err, "invalid_scope", "not_allowed") && slices.Contains(a.Scopes, offlineAccess):
		a.Scopes = slices.DeleteFunc(slices.Clone(a.Scopes), func(scope string) bool { return scope == offlineAccess })
	case len(a.otherAuthMethods) > 0 && refused.mayBlameSecret():
		a.Client.AuthMethod, a.otherAuthMethods = a.otherAuthMethods[0], a.otherAuthMethods[1:]
		a.reregistered = true // the client is new
	case refusedWith(err, "invalid_client", "unauthorized_client") && a.Client.dynamic() && !a.reregistered:
		a.Client, a.reregistered = registration{}, true
	default:
		return false
	}
	return true
}
