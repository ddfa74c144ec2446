package cli

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A configEditor is what install, uninstall and migrate share: it asks, applies and reports.
type configEditor struct {
	prompter
	system install.System
	vault  vault
	given  string // --command

	applied  []*install.Change
	touched  []install.Server // whose secrets may be left unused
	troubled bool
}

func newConfigEditor(con *console, command string) (*configEditor, error) {
	system, err := localSystem(con)
	e := &configEditor{prompter: newPrompter(con), system: system, vault: newVault(con), given: command}
	if command != "" {
		e.system.Commands = append(e.system.Commands, command, e.command(false))
	}
	return e, err
}

// command is what an entry runs, in a project's file or in the user's.
func (e *configEditor) command(shared bool) string {
	if !shared && (filepath.Dir(e.given) != "." || strings.HasPrefix(e.given, ".")) {
		return e.system.Absolute(e.given) // hosts start it in another folder
	}
	return cmp.Or(e.given, e.system.CommandFor(shared))
}

// ephemeral reports whether this program runs from a package runner's cache, so that entries run a copy of it.
func (e *configEditor) ephemeral() bool { return e.system.LastingCopy() != "" }

func (e *configEditor) sayf(format string, args ...any) {
	fmt.Fprintln(e.con.stdout, text.Sanitize(fmt.Sprintf(format, args...)))
}

func (e *configEditor) show(change *install.Change) { fmt.Fprintln(e.con.stdout, change.Diff()) }

// failed reports an error that concerns one file, and remembers it for the exit status.
func (e *configEditor) failed(err error) bool {
	if err != nil {
		e.con.printError(err)
		e.troubled = true
	}
	return err != nil
}

func (e *configEditor) reportSkipped(change *install.Change) {
	for _, skip := range change.Skipped {
		e.sayLeft(change.File, skip)
	}
}

func (e *configEditor) sayLeft(file install.File, skip install.Skip) {
	e.sayf("Left %s in %s as it is: %s.", skip.Name, file.Path, skip.Reason)
}

// confirm asks whether to do something. Anything but a yes counts as a failure.
func (e *configEditor) confirm(ctx context.Context, action string) bool {
	if !e.interactive {
		return !e.failed(fmt.Errorf("there is no terminal to ask on: pass --yes to %s", action))
	}
	answer, _ := e.ask(ctx, strings.ToUpper(action[:1])+action[1:]+"? [y/N]")
	agreed := strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
	e.troubled = e.troubled || !agreed
	return agreed
}

// apply writes a change. done is the start of the sentence that says so.
func (e *configEditor) apply(ctx context.Context, change *install.Change, done string) bool {
	lasting := e.system.CommandFor(false)
	if e.ephemeral() && slices.ContainsFunc(slices.Concat(change.New, change.Enabled), func(s install.Server) bool { return s.Command == lasting }) &&
		e.failed(install.CopyExecutable(e.system.Executable, lasting)) {
		return false
	}
	if change.Empty() {
		return true
	}
	backup, err := change.Apply(ctx)
	if e.failed(err) {
		return false
	}
	e.applied, e.touched = append(e.applied, change), append(e.touched, change.Old...)
	if e.sayf("%s %s (%s).", done, change.File.Host.Title, change.File.Path); backup != "" {
		e.sayf("  Backup: %s", backup)
	}
	return true
}

func (e *configEditor) sweepSecrets() (deleted int) {
	for _, server := range e.touched {
		n, err := e.vault.sweep(e.system, server)
		deleted += n
		e.failed(err)
		if e.system.RunsTether(server) {
			e.failed(e.system.ScrubBackups(server))
		}
	}
	return deleted
}

// conclude says what is left for the person to do.
func (e *configEditor) conclude() error {
	if deleted := e.sweepSecrets(); deleted > 0 {
		e.sayf("Deleted %s that no entry uses.", report.Count(deleted, "stored secret"))
	}
	var hosts, commands []string
	for _, change := range e.applied {
		if !slices.Contains(hosts, change.File.Host.Title) {
			hosts = append(hosts, change.File.Host.Title)
			if caveat := change.File.Host.Caveat; caveat != "" {
				e.sayf("%s", caveat)
			}
		}
		if len(change.New) > 0 && !slices.Contains(commands, change.New[0].Command) {
			commands = append(commands, change.New[0].Command)
		}
	}
	for _, command := range commands {
		if _, err := exec.LookPath(command); err != nil {
			e.sayf("The entry runs %s, which this shell cannot find: put it on the PATH, or use --command.", command)
		} else if e.ephemeral() && command == e.system.CommandFor(false) {
			e.sayf("The entry runs a copy of this program, %s, which outlives the cache. The next install or migrate renews it.", command)
		}
	}
	if hosts != nil {
		e.sayf("Restart %s to pick this up.", strings.Join(hosts, ", "))
	}
	return e.outcome()
}

func (e *configEditor) outcome() error {
	if e.troubled {
		return errReported
	}
	return nil
}
