package oauth

import "github.com/mcp-tether/mcp-tether/auth"

// The remedies, cheapest first.
const (
	newNonce  auth.Remedy = "dpop-nonce"
	refreshed auth.Remedy = "refresh"
	signedIn  auth.Remedy = "sign-in"
	steppedUp auth.Remedy = "step-up"
)

// Limits for one request.
const (
	maxNonces = 3
	// A refresh goes with and without scopes, and a token can be revoked while its request is under way.
	maxRefreshes = 3
	maxStepUps   = 3
)

// maxStepUpsPerScope limits the tabs that one process opens for a scope that is never granted.
const maxStepUpsPerScope = 2

// Why a rejection stands.
const (
	errNonceRefused    auth.Advice = "it refuses its own DPoP nonce"
	errForbidden       auth.Advice = "the account may lack permission; to use another, run `mcp-tether logout URL` or add --account NAME"
	errNewTokenRefused auth.Advice = "it refuses even a new token; check --scope, --resource and --use-id-token against what it expects"
	errScopeNotGranted auth.Advice = "signing in did not grant it; once the account has that permission, run `mcp-tether logout URL` and try again"
	errScopeDenied     auth.Advice = "the sign-in for it was denied or not finished; to be asked again, restart this server in the host"
)

// A situation is all that the choice of a remedy depends on.
type situation struct {
	// The rejection.
	forbidden  bool // a 403, which a new token seldom fixes
	wantsNonce bool
	wantsScope bool
	invites    bool // the challenge names resource metadata
	sentToken  bool

	// What the request has already been resent with.
	nonces, refreshes, signIns, stepUps int

	replaced     bool  // another call or process has got a new token
	renewable    bool  // false once a renewal has shown that a sign-in is needed
	aged         bool  // the token is old enough for that to be the cause
	scopeAsked   bool  // the wanted scope was asked for at the last sign-in
	scopeStepUps tally // that this process has made for the wanted scope

	needsPerson bool // the grant does
	insist      bool // see Config.Insist
}

// chooseRemedy returns the cheapest remedy that may help, or why the rejection stands.
func chooseRemedy(s situation) (auth.Remedy, error) {
	switch {
	case s.wantsNonce && s.sentToken && s.nonces >= maxNonces:
		return "", errNonceRefused
	case s.wantsNonce && s.sentToken:
		return newNonce, nil
	case s.replaced:
		return auth.Adopted, nil
	case s.wantsScope && s.scopeStepUps.lastFailed && s.scopeStepUps.count >= maxStepUpsPerScope:
		return "", errScopeDenied
	case s.wantsScope && (s.stepUps >= maxStepUps || s.scopeAsked && (s.stepUps > 0 || s.scopeStepUps.count >= maxStepUpsPerScope)):
		return "", errScopeNotGranted
	case s.wantsScope:
		return steppedUp, nil
	case s.renewable && s.refreshes == 0:
		return refreshed, nil
	case s.renewable && !s.forbidden && (s.aged || s.needsPerson && s.refreshes < maxRefreshes):
		return refreshed, nil // anything but the browser
	case s.forbidden && s.sentToken:
		return "", errForbidden
	case s.forbidden && s.needsPerson && !s.invites && !s.insist:
		return "", auth.ErrNoRemedy // a firewall's 403 must open no tab
	case s.signIns > 0:
		return "", errNewTokenRefused
	}
	return signedIn, nil
}
