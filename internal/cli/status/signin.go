package status

import (
	"time"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
)

const topicSignIn = "Sign-in"

// A SignIn is one stored OAuth sign-in, without its tokens.
type SignIn struct {
	User       string    `json:"user,omitempty"`
	Issuer     string    `json:"issuer,omitempty"`
	Scopes     []string  `json:"scopes,omitempty"`
	Expiry     time.Time `json:"expiry,omitzero"`
	CanRefresh bool      `json:"canRefresh"`
	Ended      bool      `json:"ended,omitempty"`
	Keychain   bool      `json:"keychain"`
}

func signInOf(s oauth.Status) SignIn {
	return SignIn{User: s.User, Issuer: s.Issuer, Scopes: s.Scopes, Expiry: s.Expiry, CanRefresh: s.CanRefresh && !s.Ended, Ended: s.Ended, Keychain: s.Keychain}
}

// DescribeSignIn says who is signed in and until when.
func DescribeSignIn(topic string, s oauth.Status, now time.Time) report.Finding {
	const login = "Run mcp-tether login URL with the flags that your host passes, or logout if you no longer use the server."
	who := "Signed in"
	if s.User != "" {
		who += " as " + s.User
	}
	if s.Issuer != "" {
		who += " at " + s.Issuer
	}
	switch {
	case s.Err != nil:
		return report.Findingf(report.Fail, topic, "The stored sign-in cannot be read: %v.", s.Err).Diagnosed("sign-in-unreadable", login)
	case s.Ended:
		return report.Findingf(report.Fail, topic, "%s, but that sign-in has since been refused.", who).Diagnosed("sign-in-ended", login)
	case s.Keychain && s.Issuer == "":
		return report.Findingf(report.Note, topic, "A sign-in is stored under a key in the keychain. mcp-tether doctor URL opens it.")
	case s.Expiry.IsZero():
		return report.Findingf(report.OK, topic, "%s, with no expiry given.", who)
	case s.CanRefresh && s.Expiry.After(now):
		return report.Findingf(report.OK, topic, "%s until %s, then renewed automatically.", who, report.Time(s.Expiry))
	case s.CanRefresh:
		return report.Findingf(report.OK, topic, "%s. The token expired at %s and is renewed on the next use.", who, report.Time(s.Expiry))
	case s.Expiry.After(now):
		return report.Findingf(report.OK, topic, "%s until %s. There is no refresh token.", who, report.Time(s.Expiry))
	}
	return report.Findingf(report.Warn, topic, "%s until %s. That has passed, and there is no refresh token.", who, report.Time(s.Expiry)).
		Diagnosed("sign-in-expired", login)
}
