package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
)

// migrateCommand puts this program in the place of mcp-remote.
type migrateCommand struct {
	Client  []string `placeholder:"HOST" help:"Look only at this host. Repeatable. Default: every host."`
	Native  bool     `help:"Also convert entries with a url, and those of supergateway and mcp-proxy."`
	Command string   `placeholder:"PATH" help:"What the entry runs. Default: a stable path to this program, or its bare name in a project file."`
	Offline bool     `help:"Do not connect or sign in."`
	DryRun  bool     `help:"Show the diff and change nothing."`
	Yes     bool     `short:"y" help:"Make the changes without asking."`
}

func (*migrateCommand) epilogue() string { return hostsHelp() }

// A migration is one run of the command.
type migration struct {
	*migrateCommand
	editor *configEditor
	// trials has the result of each server's trial connection, by its key.
	trials map[string]error
}

func (c *migrateCommand) run(ctx context.Context, con *console) error {
	editor, err := newConfigEditor(con, c.Command)
	if err != nil {
		return err
	}
	files, err := hostFiles(editor.system, c.Client...)
	if err != nil {
		return err
	}
	m := migration{c, editor, map[string]error{}}
	changes := m.plan(files)
	for _, change := range changes {
		if editor.reportSkipped(change); !change.Empty() {
			editor.sayf("%s: %s", change.File.Host.Title, serverNames(change.New))
			editor.show(change)
		}
	}
	if c.DryRun || !slices.ContainsFunc(changes, func(change *install.Change) bool { return !change.Empty() }) {
		m.summarize(changes)
		return editor.outcome()
	}
	if !c.Yes && !editor.confirm(ctx, "make these changes") {
		return editor.outcome()
	}
	if !c.Offline {
		if changes = m.plan(m.tryEach(ctx, changes)); ctx.Err() != nil {
			return errors.New("interrupted, so nothing was changed")
		}
	}
	for _, change := range changes {
		if !editor.apply(ctx, change, "Migrated "+serverNames(change.New)+" in") {
			for _, server := range change.New {
				change.Skipped = append(change.Skipped, install.Skip{Name: server.Name})
			}
			change.New = nil
		}
	}
	m.summarize(changes)
	return editor.conclude()
}

func (m migration) plan(files []install.File) (changes []*install.Change) {
	for _, file := range files {
		change, err := m.editor.system.Migrate(file, install.Migration{
			Command: m.editor.command(file.Shared), Native: m.Native,
			Check: func(server install.Server) error { return m.check(file, server) },
		})
		if !m.editor.failed(err) {
			changes = append(changes, change)
		}
	}
	return changes
}

func (m migration) check(file install.File, server install.Server) error {
	// A missing file stops mcp-remote too, or has a path that is right where the host starts it.
	if err := m.editor.checkFlags(server, !file.Shared); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s would refuse its arguments (%w): correct or drop that one, then migrate again", program, err)
	}
	if m.Command != "" && !file.Shared {
		if _, err := exec.LookPath(server.Command); err != nil {
			return fmt.Errorf("%s is not a program that this shell can start: correct --command", server.Command)
		}
	}
	return m.trials[m.editor.system.Key(server)]
}

// tryEach connects before anything is changed, and returns the files. It goes one server at a time,
// so that one browser tab opens at a time.
func (m migration) tryEach(ctx context.Context, changes []*install.Change) (files []install.File) {
	for _, change := range changes {
		files = append(files, change.File)
		for _, server := range change.Enabled {
			key := m.editor.system.Key(server)
			if _, tried := m.trials[key]; !tried && ctx.Err() == nil {
				m.trials[key] = m.try(ctx, change.File, server)
			}
			if err := m.trials[key]; err != nil {
				m.editor.sayLeft(change.File, install.Skip{Name: server.Name, Reason: err.Error()})
			}
		}
	}
	return files
}

// try returns why an entry must stay as it is.
func (m migration) try(ctx context.Context, file install.File, server install.Server) error {
	// Anyone may have written a project's file, and its flags can run a command or send a variable away.
	untried := errors.New("it is from a project's file, so it was not run")
	if !file.Shared {
		if untried = m.editor.signIn(ctx, server, false); untried == nil {
			return nil
		}
	}
	switch fault := m.editor.knock(ctx, server); {
	case errors.Is(fault, errAway):
		untried = fault
	case errors.Is(untried, errNoConnection):
		return fmt.Errorf("%s could not connect with its settings: follow the advice above and migrate again, or pass --offline to migrate it anyway", program)
	case fault != nil:
		return fault
	}
	m.editor.sayf("%s is migrated, but %v. It will sign in when the host starts it.", server.Name, untried)
	return nil
}

func (m migration) summarize(changes []*install.Change) {
	var moved, left int
	var native []string
	for _, change := range changes {
		moved, left, native = moved+len(change.New), left+len(change.Skipped), append(native, change.Native...)
	}
	switch {
	case moved+left == 0:
		m.editor.sayf("There is no mcp-remote entry to migrate.")
	case m.DryRun:
		m.editor.sayf("Entries: %d to migrate, %d to be left as they are.", moved, left)
	default:
		m.editor.sayf("Entries: %d migrated, %d left as they are.", moved, left)
	}
	if slices.Sort(native); native != nil {
		m.editor.sayf("With --native, these would be converted too: %s.", strings.Join(slices.Compact(native), ", "))
	}
}

func serverNames(servers []install.Server) string {
	var names []string
	for _, server := range servers {
		names = append(names, server.Name)
	}
	return strings.Join(names, ", ")
}
