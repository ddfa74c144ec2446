package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/auth/oauth"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/cli/status"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// listCommand shows what is installed. It makes no network request and runs no entry's command.
type listCommand struct {
	Client      []string `placeholder:"HOST" help:"Look only at this host. Repeatable. Default: every host."`
	reportFlags `embed:""`
}

func (*listCommand) epilogue() string { return hostsHelp() }

// A listedServer is one row.
type listedServer struct {
	Name    string       `json:"name"`
	Origin  string       `json:"origin,omitempty"`
	Project bool         `json:"project"`
	Hosts   []listedHost `json:"hosts"`
	Account string       `json:"account,omitempty"`
	SignIn  string       `json:"signIn,omitempty"`
	User    string       `json:"user,omitempty"`
	Error   string       `json:"error,omitempty"`
}

type listedHost struct {
	ID       string `json:"id"`
	File     string `json:"file"`
	Disabled bool   `json:"disabled"`
}

func (c *listCommand) run(_ context.Context, con *console) error {
	printer := c.printer(con)
	inv, err := takeInventory(con, c.Client...)
	if err != nil {
		return printer.Abort(err)
	}
	rows := []listedServer{}
	for _, server := range inv.servers(anyEntry) {
		rows = append(rows, inv.describe(server))
	}
	if c.JSON {
		err = report.JSON(con.stdout, struct {
			Version int            `json:"version"`
			OK      bool           `json:"ok"`
			Servers []listedServer `json:"servers"`
		}{report.Version, inv.errs == nil, rows})
	} else {
		err = printList(con, rows)
	}
	for _, unreadable := range inv.errs {
		con.printError(unreadable)
		err = errReported
	}
	return err
}

func (inv *inventory) describe(server namedServer) listedServer {
	row := listedServer{Name: server[0].Name, Project: server[0].File.Shared}
	for _, entry := range server {
		row.Hosts = append(row.Hosts, listedHost{entry.File.Host.ID, entry.File.Path, entry.Disabled})
	}
	started, err := inv.inspect(server[0])
	if err != nil {
		row.Error = err.Error()
		return row
	}
	row.Origin, row.Account = text.Origin(started.url), started.flags.Account
	if !row.Project { // who is signed in depends on files, and a project may name any
		row.SignIn, row.User = started.signIn()
	}
	return row
}

// signIn says in a word or two how the entry proves who the user is.
func (e startedEntry) signIn() (condition, user string) {
	stored, identity := oauth.Inspect(string(e.dir)), ""
	if stored != nil {
		// Without a value that only the host has, there is no telling who is signed in.
		if config, err := e.flags.configure(e.con, zerolog.Nop()); err == nil {
			identity = config.Identity
			closeCredentials(config)
		}
	}
	i := slices.IndexFunc(stored, func(s oauth.Status) bool { return s.Identity == identity })
	switch f := e.flags; {
	case i >= 0 && status.DescribeSignIn("", stored[i], time.Now()).NeedsAction():
		return "needs login", stored[i].User
	case i >= 0:
		return "signed in", stored[i].User
	case f.Cloud.flag() != "":
		return strings.TrimPrefix(f.Cloud.flag(), "--"), ""
	case f.HeaderCommand != "":
		return "command", ""
	case len(f.Header)+len(f.HeaderFile) > 0:
		return "header", ""
	}
	return "none", ""
}

func printList(con *console, rows []listedServer) error {
	if len(rows) == 0 {
		_, err := fmt.Fprintf(con.stdout, "No server is installed. Add one with %s install NAME URL, or run %[1]s migrate.\n", program)
		return err
	}
	table := tabwriter.NewWriter(con.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSERVER\tACCOUNT\tSIGN-IN\tHOSTS")
	for _, row := range rows {
		var hosts []string
		for _, host := range row.Hosts {
			if host.Disabled {
				host.ID += " (off)"
			}
			hosts = append(hosts, host.ID)
		}
		if row.Project {
			row.Name += " (project)"
		}
		if row.User != "" {
			row.SignIn += " as " + row.User
		}
		cells := []string{row.Name, row.Origin, row.Account, row.SignIn, strings.Join(slices.Compact(hosts), ", ")}
		for i, cell := range cells {
			cells[i] = text.Sanitize(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	err := table.Flush()
	for _, row := range rows {
		if row.Error != "" {
			con.printError(fmt.Errorf("%s: %s", row.Name, row.Error))
		}
	}
	return err
}
