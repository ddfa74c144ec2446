package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// uninstallCommand removes an entry from hosts' config files.
type uninstallCommand struct {
	Name string `arg:"" name:"NAME" help:"What the host calls the server."`

	Client  []string `placeholder:"HOST" help:"The host to remove it from. Repeatable. Default: every host."`
	Project bool     `help:"Remove it from this folder's project files, not the user's."`
	DryRun  bool     `help:"Show the diff and change nothing."`
	Yes     bool     `short:"y" help:"With --client: remove the entry without asking even if it does not run mcp-tether."`
}

func (*uninstallCommand) epilogue() string { return hostsHelp() }

func (c *uninstallCommand) run(ctx context.Context, con *console) error {
	if strings.Contains(c.Name, "://") { // which may hold a key, so it is not quoted
		return usageError{errors.New("uninstall takes an entry's name, not a URL: " + program + " list shows the names")}
	}
	editor, err := newConfigEditor(con, "")
	if err != nil {
		return err
	}
	files, err := hostFiles(editor.system, c.Client...)
	if err != nil {
		return err
	}
	ours := editor.system.RunsTether
	chosen := len(c.Client) > 0 && !slices.Contains(c.Client, allHosts)
	removable := func(server install.Server) bool { return chosen || ours(server) }
	found := false
	for _, file := range files {
		if file.Shared && !c.Project {
			continue
		}
		change, err := editor.system.Uninstall(file, c.Name, c.Project, removable)
		if editor.failed(err) {
			continue
		}
		if editor.reportSkipped(change); change.Empty() {
			continue
		}
		found = true
		foreign := slices.ContainsFunc(change.Old, func(server install.Server) bool { return !ours(server) })
		if c.DryRun || foreign {
			editor.show(change)
		}
		if !c.DryRun && (!foreign || c.Yes || editor.confirm(ctx, "remove "+c.Name+", which does not run "+program+", from "+file.Host.Title)) {
			editor.apply(ctx, change, "Removed "+c.Name+" from")
		}
	}
	if found {
		return editor.conclude()
	}
	names, _ := installedNames(con, true) // only for a suggestion
	switch advice := text.Suggest(c.Name, names); {
	case advice != "" && !slices.Contains(names, c.Name):
		editor.sayf("Nothing to remove: there is no %s entry called %s%s", program, c.Name, advice)
	case c.Project:
		editor.sayf("Nothing to remove: this project has no %s entry called %s.", program, c.Name)
	default:
		editor.sayf("Nothing to remove: no user file has an %s entry called %s. For a project's, add --project.", program, c.Name)
	}
	return editor.conclude()
}
