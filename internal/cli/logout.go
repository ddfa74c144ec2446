package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// logoutCommand ends every sign-in to a server, or the one that its flags single out.
type logoutCommand struct {
	bridgeFlags `embed:""`
	entryFlags  `embed:""`
}

func (c *logoutCommand) run(ctx context.Context, con *console) error {
	c.NoOAuth = false // the flag stops new sign-ins, not the removal of old ones
	config, err := c.configureAtTerminal(con)
	if err != nil {
		return err
	}
	defer closeCredentials(config)
	origin, signIn := text.Origin(config.URL), credentialsOf(config).signIn
	failure := config.Forget()
	if signIn == nil {
		fmt.Fprintf(con.stdout, "With %s the cloud's own tool keeps the login, so log out there. What was remembered of %s is deleted.\n", c.Cloud.flag(), origin)
		return failure
	}
	stored := signIn.AllStored()
	anyIdentity := c.name == "" && config.Identity == identify(oauth.Config{}, nil, "", con.lookupEnv)
	chosen := slices.DeleteFunc(slices.Clone(stored), func(s oauth.Stored) bool {
		if anyIdentity {
			return c.Account != "" && s.Account != c.Account
		}
		return s != oauth.Stored{Account: c.Account, Identity: config.Identity}
	})
	for _, which := range chosen {
		config.Account, config.Identity = which.Account, which.Identity
		failure = errors.Join(failure, config.Forget())
		name := origin
		if which.Account != "" {
			name += " (account " + text.Sanitize(which.Account) + ")"
		}
		switch unrevoked, err := signIn.SignOut(ctx, which); {
		case err != nil:
			failure = errors.Join(failure, err)
		case unrevoked != nil:
			fmt.Fprintf(con.stdout, "Signed out of %s. The tokens are deleted here, but may stay valid until they expire: %s\n", name, unrevoked)
		default:
			fmt.Fprintf(con.stdout, "Signed out of %s. The tokens are revoked and deleted.\n", name)
		}
	}
	switch {
	case len(stored) == 0:
		fmt.Fprintf(con.stdout, "Not signed in to %s under this URL.\n", origin)
	case len(chosen) == 0:
		fmt.Fprintf(con.stdout, "Not signed in to %s with these flags. Give the URL alone to end every sign-in to it.\n", origin)
	}
	return failure
}
