package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A configEditor is what install, uninstall and migrate share: it asks, applies and reports.
type configEditor struct {
	con         *console
	system      install.System
	executable  string
	given       string // --command
	interactive bool
	answers     *bufio.Reader

	applied  []*install.Change
	troubled bool
}

func newConfigEditor(con *console, command string) (*configEditor, error) {
	root, err := new(stateFlags).root(con)
	if err != nil {
		return nil, err
	}
	e := &configEditor{con: con, given: command, answers: bufio.NewReader(con.stdin)}
	if e.system, err = install.Local(string(root)); err != nil {
		return nil, err
	}
	if file, isFile := con.stdin.(*os.File); isFile {
		e.interactive = term.IsTerminal(int(file.Fd()))
	}
	e.executable, err = os.Executable()
	return e, err
}

// command is what an entry runs, in a project's file or in the user's.
func (e *configEditor) command(shared bool) string {
	if shared {
		return cmp.Or(e.given, install.Program)
	}
	if filepath.Dir(e.given) != "." || strings.HasPrefix(e.given, ".") {
		return e.system.Absolute(e.given) // hosts start it in another folder
	}
	return cmp.Or(e.given, install.StableCommand(e.executable))
}

// files returns the existing files of the named hosts, or of all.
func (e *configEditor) files(ids []string) ([]install.File, error) {
	if len(ids) == 0 {
		return e.system.Files(install.Clients()), nil
	}
	clients, err := clientsNamed(ids)
	return e.system.Files(clients), err
}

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
		e.sayf("Left %s in %s as it is: %s.", skip.Name, change.File.Path, skip.Reason)
	}
}

// ask returns a line from the terminal, unless the input ends or a signal comes first.
func (e *configEditor) ask(ctx context.Context, question string) (answer string, answered bool) {
	if ctx.Err() != nil {
		return "", false
	}
	fmt.Fprint(e.con.stderr, text.Sanitize(question), " ")
	lines := make(chan string, 1)
	go func() {
		defer close(lines)
		if line, err := e.answers.ReadString('\n'); err == nil {
			lines <- line
		}
	}()
	select {
	case answer, answered = <-lines:
	case <-ctx.Done():
	}
	if !answered {
		fmt.Fprintln(e.con.stderr)
	}
	return strings.TrimSpace(answer), answered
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
	if change.Empty() {
		return true
	}
	backup, err := change.Apply(ctx)
	if e.failed(err) {
		return false
	}
	e.applied = append(e.applied, change)
	if e.sayf("%s %s (%s).", done, change.File.Client.Title, change.File.Path); backup != "" {
		e.sayf("  Backup: %s", backup)
	}
	return true
}

// conclude says what is left for the person to do.
func (e *configEditor) conclude() error {
	var hosts, commands []string
	for _, change := range e.applied {
		if !slices.Contains(hosts, change.File.Client.Title) {
			hosts = append(hosts, change.File.Client.Title)
			if caveat := change.File.Client.Caveat; caveat != "" {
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
		} else if strings.Contains(command, "go-build") {
			e.sayf("The entry runs %s, which go run may delete: use go install, and install again.", command)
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
