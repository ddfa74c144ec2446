package cli

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/doctor"
)

// doctorCommand takes the bridge's whole command line, so that a host's entry can be pasted after it.
type doctorCommand struct {
	Idle        duration `placeholder:"DURATION" help:"Also watch a stream this long, say 6m, to find an idle or lifetime limit on the path."`
	reportFlags `embed:""`
	bridgeFlags `embed:""`
}

func (c *doctorCommand) run(ctx context.Context, con *console) error {
	printer := c.printer(con)
	config, err := c.configureAtTerminal(&console{con.stdin, con.stdout, printer, con.lookupEnv})
	if err != nil {
		return printer.Abort(err)
	}
	defer closeCredentials(config)
	return reported(doctor.Run(ctx, doctor.Options{Config: config, SignIn: credentialsOf(config).signIn, Cloud: c.Cloud.flag() != "", Idle: time.Duration(c.Idle)}, printer))
}
