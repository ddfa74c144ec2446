// Package cli is the command line: flags fill a struct, its run method acts on it, and one
// function turns errors into exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/process"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

const program = "mcp-tether"

// A console is the process's surroundings.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	lookupEnv      func(string) (string, bool)
}

func (c *console) getenv(name string) string {
	value, _ := c.lookupEnv(name)
	return value
}

// withVariables returns the console of a process that has these variables too.
func (c *console) withVariables(env map[string]string) *console {
	return &console{c.stdin, c.stdout, c.stderr, func(name string) (string, bool) {
		if value, set := env[name]; set {
			return value, true
		}
		return c.lookupEnv(name)
	}}
}

func (c *console) printError(err error) {
	fmt.Fprintf(c.stderr, "%s: %s\n", program, text.Sanitize(err.Error()))
}

// A runner is a command's flags, as a kong grammar, and what it does with them.
type runner interface {
	run(ctx context.Context, con *console) error
}

// A command has a grammar of its own, so that the bridge's start pays for no other.
type command struct {
	name    string // empty for the bridge
	usage   string // what follows the name
	summary string
	new     func() runner
}

// invocation is what a person types to run the command.
func (c command) invocation() string { return strings.TrimSpace(program + " " + c.name) }

// commands returns the subcommands, in the order of the help.
func commands() []command {
	return []command{
		{"install", "NAME [URL] [flags]", "Add a server to hosts' config files, or change or copy its entry", func() runner { return &installCommand{} }},
		{"uninstall", "NAME [flags]", "Remove a server from hosts' config files", func() runner { return &uninstallCommand{} }},
		{"migrate", "[flags]", "Replace mcp-remote in every host's config files", func() runner { return &migrateCommand{} }},
		{"list", "[flags]", "Show the installed servers, their hosts and sign-ins", func() runner { return &listCommand{} }},
		{"tools", "NAME|URL [TOOL] [flags]", "Show a server's tools, or one tool's arguments", func() runner { return &toolsCommand{} }},
		{"call", "NAME|URL TOOL [KEY=VALUE ...] [flags]", "Call a tool", func() runner { return &callCommand{} }},
		{"login", "NAME|URL [CALLBACK-PORT] [flags]", "Sign in now, for hosts that run the bridge with the same flags", func() runner { return &loginCommand{} }},
		{"logout", "NAME|URL [flags]", "Revoke and delete the sign-ins to a server", func() runner { return &logoutCommand{} }},
		{"doctor", "[NAME|URL] [CALLBACK-PORT] [flags]", "Find out what works, what does not, and what to change", func() runner { return &doctorCommand{} }},
		{"status", "[NAME|URL] [flags]", "Show sign-ins, unknown outcomes and disconnect patterns", func() runner { return &statusCommand{} }},
		{"logs", "NAME|URL [flags]", "Show a server's calls, reconnects and warnings", func() runner { return &logsCommand{} }},
		{"completion", "bash|zsh|fish", "Print a shell's completion script", func() runner { return &completionCommand{} }},
	}
}

func commandNames() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

func bridgeCommand() command {
	return command{"", "URL [CALLBACK-PORT] [flags]", "Relay a host on stdio to the server at URL", func() runner { return &relayCommand{} }}
}

// A usageError is a mistake on the command line, or in a file that it names.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

var (
	// errReported ends a command that has already said what is wrong.
	errReported = errors.New("the failure has been reported")
	// errOutcomeUnknown ends one that has said that a write may have run.
	errOutcomeUnknown = fmt.Errorf("%w: outcome unknown", errReported)
	errInterrupted    = errors.New("interrupted")
)

// Main runs the program and returns its exit status.
func Main(args []string) int {
	ctx, stop := process.UntilSignal(context.Background())
	defer stop()
	return execute(ctx, args, &console{os.Stdin, os.Stdout, os.Stderr, os.LookupEnv})
}

func execute(ctx context.Context, args []string, con *console) int {
	err := dispatch(ctx, args, con)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		con.printError(err)
	}
	switch {
	case errors.As(err, new(usageError)):
		return 2
	case errors.Is(err, errOutcomeUnknown):
		return 3
	}
	return 1
}

func dispatch(ctx context.Context, args []string, con *console) error {
	if len(args) > 0 && args[0] == "help" {
		args = append(args[1:len(args):len(args)], "--help")
	}
	chosen := bridgeCommand()
	for _, candidate := range commands() {
		if len(args) > 0 && args[0] == candidate.name {
			chosen, args = candidate, args[1:]
			break
		}
	}
	flags := chosen.new()
	for _, arg := range args {
		if arg == "--" {
			break
		}
		switch arg {
		case "-h", "--help":
			return printHelp(con.stdout, chosen, flags)
		case "--version":
			_, err := fmt.Fprintln(con.stdout, program, currentVersion())
			return err
		}
	}
	if chosen.name == "" && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		// A mistyped command is the mistake to name, not whatever follows it.
		if err := checkIsURL(args[0]); err != nil {
			return usageError{err}
		}
	}
	if err := fill(con, chosen, flags, args); err != nil {
		return err
	}
	return flags.run(ctx, con)
}

// fill parses a command line, with stored secrets and an entry's name standing for what they mean.
func fill(con *console, chosen command, flags runner, args []string) error {
	args, err := revealSecrets(con, args)
	if installing, keeps := flags.(*installCommand); keeps && err == nil {
		args, err = installing.setAside(args)
	}
	if err != nil {
		return err
	}
	if err := parse(flags, args); err != nil {
		return usageError{fmt.Errorf("%w (see %s --help)", err, chosen.invocation())}
	}
	if named, takesName := flags.(nameTaker); takesName {
		err = fillFromEntry(con, named, args)
	}
	if err == nil {
		return nil
	}
	if command, reports := flags.(reporter); reports {
		err = command.printer(con).Abort(err)
	}
	return usageError{err}
}
