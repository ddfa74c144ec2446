package cli

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/status"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

type statusCommand struct {
	URL         string `arg:"" name:"URL" optional:"" help:"Show only this server."`
	Dismiss     bool   `help:"Clear the unknown outcomes and disconnects so far from the report, once you have dealt with them."`
	reportFlags `embed:""`
	stateFlags  `embed:""`
}

func (c *statusCommand) run(_ context.Context, con *console) error {
	printer := c.printer(con)
	dirs, err := c.servers(con)
	if err != nil {
		return printer.Abort(err)
	}
	collect, now := status.Collect, time.Now()
	if c.Dismiss {
		collect = status.Dismiss
	}
	return reported(collect(dirs, now).Print(printer, now))
}

func (c *statusCommand) servers(con *console) ([]state.Dir, error) {
	root, err := c.root(con)
	if err != nil {
		return nil, usageError{err}
	}
	if c.URL == "" {
		return root.Servers()
	}
	server, err := serverURL(c.URL, true)
	if err != nil {
		return nil, usageError{err}
	}
	return root.Server(server.String()).Accounts(), nil
}
