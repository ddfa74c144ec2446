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
		{"install", "NAME URL [flags] [-- bridge flags]", "Add a server to hosts' config files", func() runner { return &installCommand{} }},
		{"uninstall", "NAME [flags]", "Remove a server from hosts' config files", func() runner { return &uninstallCommand{} }},
		{"migrate", "[flags]", "Replace mcp-remote in every host's config files", func() runner { return &migrateCommand{} }},
		{"login", "URL [CALLBACK-PORT] [flags]", "Sign in now, for hosts that run the bridge with the same flags", func() runner { return &loginCommand{} }},
		{"logout", "URL [flags]", "Revoke and delete the sign-ins to a server", func() runner { return &logoutCommand{} }},
		{"doctor", "URL [CALLBACK-PORT] [flags]", "Find out what works, what does not, and what to change", func() runner { return &doctorCommand{} }},
		{"status", "[URL] [flags]", "Show sign-ins, unknown outcomes and disconnect patterns", func() runner { return &statusCommand{} }},
		{"completion", "bash|zsh|fish", "Print a shell's completion script", func() runner { return &completionCommand{} }},
	}
}

func bridgeCommand() command {
	return command{"", "URL [CALLBACK-PORT] [flags]", "Relay a host on stdio to the server at URL", func() runner { return &relayCommand{} }}
}

// A usageError is a mistake on the command line, or in a file that it names.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// errReported ends a command that has already said what is wrong.
var errReported = errors.New("the failure has been reported")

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
	if errors.As(err, new(usageError)) {
		return 2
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
	if err := parse(flags, args); err != nil {
		return usageError{fmt.Errorf("%w (see %s --help)", err, chosen.invocation())}
	}
	return flags.run(ctx, con)
}
