package oauth

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const offlineAccess = "offline_access"

// A grant is one way to get tokens.
type grant interface {
	// name is the grant_type.
	name() string
	// check refuses settings that the grant cannot work with. It makes no request.
	check(*Config) error
	obtain(context.Context, *attempt) (*oauth2.Token, error)
}

// needsPerson is false for a grant that can simply be run again when its token expires.
func needsPerson(g grant) bool { return g == codeGrant{} || g == deviceGrant{} }

// An attempt is one run of a grant. It fills in the account that its tokens will be stored with.
type attempt struct {
	*Source
	account
	location     string
	guessed      bool
	reregistered bool
	back         *receiver // if a browser was sent out
}

func (a *attempt) run(ctx context.Context) (err error) {
	// The page comes last: a person who reads "Signed in" may quit the host at once.
	defer func() {
		if a.back != nil {
			a.back.finish(err)
		}
	}()
	reply, err := a.grant.obtain(ctx, a)
	if refusedWith(err, "invalid_scope") {
		a.forgetEarlierScopes(ctx)
	}
	if err == nil {
		err = a.take(&a.account, reply)
	}
	if err != nil {
		return err
	}
	err = a.store.update(context.WithoutCancel(ctx), func(r *record) {
		r.Current, r.Accounts[a.location] = a.location, a.account
		a.hold(a.account)
	})
	if err == nil {
		a.config.Log.Info().Msgf("signed in to %s", text.Origin(a.config.Server))
	}
	return err
}

// forgetEarlierScopes keeps a scope that the server has withdrawn from spoiling every later sign-in.
func (a *attempt) forgetEarlierScopes(ctx context.Context) {
	_ = a.store.update(ctx, func(r *record) { // the refusal is the error to report
		if stored, ok := r.Accounts[a.location]; ok {
			stored.Scopes = nil
			r.Accounts[a.location] = stored
		}
	})
}

func (a *attempt) scope() string { return strings.Join(a.Scopes, " ") }

// amend changes what err objects to, and reports whether another try is worthwhile.
func (a *attempt) amend(err error) bool {
	// Keycloak has a code of its own for a user who may not have offline tokens.
	switch {
	case refusedWith(err, "invalid_scope", "not_allowed") && slices.Contains(a.Scopes, offlineAccess):
		a.Scopes = slices.DeleteFunc(slices.Clone(a.Scopes), func(scope string) bool { return scope == offlineAccess })
	case refusedWith(err, "invalid_client", "unauthorized_client") && a.Client.dynamic() && !a.reregistered:
		a.Client, a.reregistered = registration{}, true
	default:
		return false
	}
	return true
}

// readAssertion reads a JWT afresh for each use, since platforms rotate such files.
func readAssertion(flag, path string) (string, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	if content = strings.TrimSpace(content); content == "" || len(strings.Fields(content)) > 1 {
		return "", fmt.Errorf("%s: %s must hold one token and nothing else", flag, path)
	}
	return content, nil
}
