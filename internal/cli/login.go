package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/cli/hostless"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// loginCommand signs in at a terminal, for the copies that hosts start with the same flags.
type loginCommand struct {
	bridgeFlags `embed:""`
	entryFlags  `embed:""`

	Keychain bool `help:"Encrypt the stored sign-in under a key in the OS keychain."`
	IfNeeded bool `help:"Sign in only if the server demands it."`
	Scripted bool `hidden:"" help:"Nobody reads the address, so fail if no browser opens."`
}

var errNoBrowser = errors.New("a sign-in is needed, and there is neither a browser nor a terminal: run `" + program + " login URL` with the same flags first")

func (c *loginCommand) run(ctx context.Context, con *console) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	config, err := c.configureAtTerminal(con, func(signIn *oauth.Config) {
		signIn.AtTerminal, signIn.Keyboard, signIn.Insist = true, con.stdin, !c.IfNeeded
		if open := signIn.OpenBrowser; c.Scripted && !c.OAuth.DeviceCode {
			signIn.OpenBrowser = func(page string) error {
				if err := open(page); err != nil {
					giveUp(errNoBrowser)
				}
				return nil
			}
		}
	})
	if err != nil {
		return err
	}
	defer closeCredentials(config)
	opened := credentialsOf(config)
	if c.Keychain {
		if opened.signIn == nil {
			return usageError{fmt.Errorf("%s cannot go with --keychain", cmp.Or(c.Cloud.flag(), "--no-oauth"))}
		}
		if err := opened.signIn.UseKeychain(ctx); err != nil {
			return err
		}
	}
	summary, err := hostless.Prefetch(ctx, config)
	if _, signedIn := opened.signInStatus(); err == nil && !signedIn && opened.signIn != nil && !c.IfNeeded {
		// Some servers ask only when a tool is called, and list more for someone they know.
		if err = opened.signIn.SignIn(ctx); err == nil {
			summary, err = hostless.Prefetch(ctx, config)
		} else if errors.Is(err, oauth.ErrNotOffered) {
			err = nil
		}
	}
	if errors.Is(context.Cause(ctx), errNoBrowser) {
		return errNoBrowser
	} else if ctx.Err() != nil {
		return errInterrupted
	}
	status, signedIn := opened.signInStatus()
	if err = cmp.Or(err, status.Err); err != nil {
		return err
	}
	_, err = fmt.Fprintf(con.stdout, "Connected to %s: %s.\n%s\n", text.Origin(config.URL), describeServer(summary), describeSignIn(status, signedIn))
	return err
}

func (c credentials) signInStatus() (status oauth.Status, signedIn bool) {
	if c.signIn == nil {
		return status, false
	}
	return c.signIn.Status()
}

func describeServer(s hostless.Summary) string {
	return fmt.Sprintf("%.60q, revision %s, %d tools", s.Name, s.Revision, s.Tools)
}

func describeSignIn(status oauth.Status, signedIn bool) string {
	if !signedIn {
		return "It needs no sign-in with these flags."
	}
	words := "Signed in at " + status.Issuer
	if status.User != "" {
		words += " as " + status.User
	}
	if len(status.Scopes) > 0 {
		words += ", with the scopes: " + strings.Join(status.Scopes, " ")
	}
	if status.Keychain {
		words += ". The key to the stored tokens is in the OS keychain"
	}
	return words + "."
}
