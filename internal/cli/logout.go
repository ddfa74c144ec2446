package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// logoutCommand ends every sign-in to a server, or the one that its flags single out.
type logoutCommand struct {
	bridgeFlags `embed:""`
}

func (c *logoutCommand) run(ctx context.Context, con *console) error {
	c.NoOAuth = false // the flag stops new sign-ins, not the removal of old ones
	config, err := c.configureAtTerminal(con)
	if err != nil {
		return err
	}
	defer closeCredentials(config)
	dir, origin := state.Dir(config.StateDir).Server(config.URL.String()).Account(c.Account), text.Origin(config.URL)
	stored := oauth.Identities(string(dir))
	chosen := slices.Clone(stored)
	if config.Identity != new(credentialFlags).identity(con.lookupEnv) {
		chosen = slices.DeleteFunc(chosen, func(identity string) bool { return identity != config.Identity })
	}

	var failure error
	for _, identity := range append(chosen, config.Identity) {
		config.Identity = identity
		failure = errors.Join(failure, config.Forget())
	}
	for _, identity := range chosen {
		switch unrevoked, err := c.signIn.SignOut(ctx, identity); {
		case err != nil:
			failure = errors.Join(failure, err)
		case unrevoked != nil:
			fmt.Fprintf(con.stdout, "Signed out of %s. The tokens are deleted here, but may stay valid until they expire: %s\n", origin, unrevoked)
		default:
			fmt.Fprintf(con.stdout, "Signed out of %s. The tokens are revoked and deleted.\n", origin)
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
