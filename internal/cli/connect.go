package cli

import (
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/reconnect"
)

// terminalRetryFor is how long a person at a terminal is kept waiting for a server that is away.
const terminalRetryFor = 3 * time.Second

// parseBridgeFlags reads a bridge's command line, such as the arguments in a host's entry.
func parseBridgeFlags(args []string) (*bridgeFlags, error) {
	flags := &bridgeFlags{}
	if err := parse(flags, args); err != nil {
		return nil, usageError{err}
	}
	return flags, nil
}

// configureAtTerminal is configure for a command that a person is watching.
func (f *bridgeFlags) configureAtTerminal(con *console) (reconnect.Config, error) {
	config, err := f.configure(con, f.logger(con.stderr, zerolog.ErrorLevel))
	config.RetryFor = min(config.RetryFor, terminalRetryFor)
	return config, err
}

func describe(s reconnect.Summary) string {
	return fmt.Sprintf("%.60q, revision %s, %d tools", s.Name, s.Revision, s.Tools)
}
