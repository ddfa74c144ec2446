package cli

import (
	"errors"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
)

// reportFlags are those of status and doctor.
type reportFlags struct {
	JSON bool `name:"json" help:"Print the report as JSON."`
}

func (f reportFlags) printer(con *console) *report.Printer {
	return report.NewPrinter(con.stdout, con.stderr, con.lookupEnv, f.JSON)
}

// A reporter is a command with reportFlags.
type reporter interface {
	printer(con *console) *report.Printer
}

// reported keeps a report that ends badly from being followed by an error message.
func reported(err error) error {
	if errors.Is(err, report.ErrFindings) {
		return errReported
	}
	return err
}
