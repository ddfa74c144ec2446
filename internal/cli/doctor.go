package cli

import (
	"context"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/doctor"
)

// doctorCommand takes the bridge's whole command line, so that a host's entry can be pasted after it.
type doctorCommand struct {
	URL          string `arg:"" name:"SERVER" optional:"" help:"An entry's name, or a URL. Default: every entry."`
	CallbackPort port   `arg:"" name:"CALLBACK-PORT" optional:"" help:"The port on which a sign-in returns."`

	Idle          duration `placeholder:"DURATION" help:"Also watch a stream this long, say 6m, to find an idle or lifetime limit on the path."`
	reportFlags   `embed:""`
	entryFlags    `embed:""`
	bridgeOptions `embed:""`
}

func (c *doctorCommand) written() string { return c.URL }

func (c *doctorCommand) run(ctx context.Context, con *console) error {
	printer := c.printer(con)
	if c.URL == "" {
		return reported(c.checkAll(ctx, con, printer))
	}
	flags := bridgeFlags{c.URL, c.CallbackPort, c.bridgeOptions}
	config, err := flags.configureAtTerminal(&console{con.stdin, con.stdout, printer, con.lookupEnv})
	if err != nil {
		return printer.Abort(err)
	}
	defer closeCredentials(config)
	return reported(doctor.Run(ctx, doctor.Options{Config: config, SignIn: credentialsOf(config).signIn, Idle: time.Duration(c.Idle)}, printer))
}
