package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/status"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// folderFlags choose among the servers' folders, for a command that only looks there.
type folderFlags struct {
	Account    string `placeholder:"NAME" help:"Only this account of the server."`
	entryFlags `embed:""`
	stateFlags `embed:""`
}

// folders returns those of one server, or with no URL those of all.
func (f *folderFlags) folders(con *console, address string) ([]state.Dir, error) {
	root, err := f.root(con)
	if err != nil {
		return nil, usageError{err}
	}
	if err := root.Check(); err != nil {
		return nil, err
	}
	if address == "" || state.IsDigest(address) {
		all, err := root.Servers()
		return slices.DeleteFunc(all, func(dir state.Dir) bool {
			return address != "" && dir.ServerID() != address || f.Account != "" && dir.AccountName() != f.Account
		}), err
	}
	server, err := serverURL(address, true)
	if err != nil {
		return nil, usageError{err}
	}
	dir := root.Server(server.String())
	if f.name != "" || f.Account != "" {
		return []state.Dir{dir.Account(f.Account)}, nil
	}
	return dir.Accounts(), nil
}

type statusCommand struct {
	URL         string `arg:"" name:"SERVER" optional:"" help:"Show only this server."`
	Dismiss     bool   `help:"Clear the unknown outcomes and disconnects so far from the report, once you have dealt with them."`
	Forget      bool   `help:"Show the server a last time, and delete all that is stored of it. Its entries stay."`
	reportFlags `embed:""`
	folderFlags `embed:""`
}

// written leaves out the name of a folder, which is all that the report shows of a server without an entry.
func (c *statusCommand) written() string {
	if state.IsDigest(c.URL) {
		return ""
	}
	return c.URL
}

func (c *statusCommand) run(_ context.Context, con *console) error {
	printer := c.printer(con)
	if c.Forget && c.URL == "" {
		return printer.Abort(usageError{fmt.Errorf("--forget needs a name, a URL, or the id in brackets that %s status shows", program)})
	}
	dirs, err := c.folders(con, c.URL)
	if err != nil {
		return printer.Abort(err)
	}
	collect, now := status.Collect, time.Now()
	switch {
	case c.Forget && c.Dismiss:
		return printer.Abort(usageError{errors.New("--forget cannot go with --dismiss")})
	case c.Forget:
		collect = status.Forget
	case c.Dismiss:
		collect = status.Dismiss
	}
	return reported(collect(dirs, now).Named(entryNames(con)).Print(printer, now))
}

// entryNames returns the names under which each folder's server is installed.
func entryNames(con *console) map[state.Dir][]string {
	names := map[state.Dir][]string{}
	inv, err := takeInventory(con)
	if err != nil {
		return names // the report does without
	}
	for _, server := range inv.servers(anyEntry) {
		if started, err := inv.inspect(server[0]); err == nil && !slices.Contains(names[started.dir], server[0].Name) {
			names[started.dir] = append(names[started.dir], server[0].Name)
		}
	}
	return names
}
