package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
)

// migrateCommand puts this program in the place of mcp-remote.
type migrateCommand struct {
	Client  []string `placeholder:"CLIENT" help:"Look only at this host. Repeatable. Default: every host."`
	Command string   `placeholder:"PATH" help:"What the entries run. Default: a stable path to this program, or its bare name in a project file."`
	Offline bool     `help:"Do not connect or sign in."`
	DryRun  bool     `help:"Show the diff and change nothing."`
	Yes     bool     `short:"y" help:"Make the changes without asking."`
}

func (*migrateCommand) epilogue() string { return clientsHelp() }

func (c *migrateCommand) run(ctx context.Context, con *console) error {
	editor, err := newConfigEditor(con, c.Command)
	if err != nil {
		return err
	}
	changes, err := c.plan(editor)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		editor.sayf("There is no mcp-remote entry to migrate.")
		return editor.outcome()
	}
	if c.DryRun || !c.Yes && !editor.confirm(ctx, "make these changes") {
		return editor.outcome()
	}
	changes = slices.DeleteFunc(changes, func(change *install.Change) bool {
		return !editor.apply(ctx, change, "Migrated "+serverNames(change.New)+" in")
	})
	if !c.Offline {
		signInToEach(ctx, editor, changes)
	}
	return editor.conclude()
}

func (c *migrateCommand) plan(editor *configEditor) (changes []*install.Change, err error) {
	files, err := editor.files(c.Client)
	for _, file := range files {
		change, err := editor.system.Migrate(file, editor.command(file.Shared), func(server install.Server) error {
			// A missing file stops mcp-remote too, or has a path that is right where the host starts it.
			if err := editor.checkFlags(server, !file.Shared); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s would refuse its arguments: %w", program, err)
			}
			return nil
		})
		if editor.failed(err) {
			continue
		}
		if editor.reportSkipped(change); !change.Empty() {
			editor.sayf("%s: %s", file.Client.Title, serverNames(change.New))
			editor.show(change)
			changes = append(changes, change)
		}
	}
	return changes, err
}

// signInToEach goes one server at a time, so that one browser tab opens at a time.
func signInToEach(ctx context.Context, editor *configEditor, changes []*install.Change) {
	var tried []install.Server
	for _, change := range changes {
		for _, server := range change.Enabled {
			if ctx.Err() != nil || slices.ContainsFunc(tried, server.RunsLike) {
				continue
			}
			tried = append(tried, server)
			// Anyone may have written a project's file, and its flags can run a command or send a variable away.
			if change.File.Shared {
				editor.sayf("%s is from a project's file, so it will sign in when the host starts it.", server.Name)
			} else if err := editor.signIn(ctx, server, false); err != nil {
				editor.sayf("%s is migrated, but %v. It will try again when the host starts it.", server.Name, err)
			}
		}
	}
}

func serverNames(servers []install.Server) string {
	var names []string
	for _, server := range servers {
		names = append(names, server.Name)
	}
	return strings.Join(names, ", ")
}
