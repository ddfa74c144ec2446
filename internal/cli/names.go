package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/placeholder"
)

// entryFlags belong to a command that takes an entry's name in the place of a URL.
type entryFlags struct {
	Client  string `placeholder:"HOST" help:"Use this host's entry, where those of one name differ."`
	Project bool   `help:"Use this folder's project files too. Their flags can run commands."`

	typed []string // the command line
	name  string   // of the entry that it was filled from
}

func (f *entryFlags) entry() *entryFlags { return f }

// A nameTaker is a command with entryFlags.
type nameTaker interface {
	entry() *entryFlags
	// written is its first argument: a URL, a name or nothing.
	written() string
}

func (f *entryFlags) inventory(con *console) (*inventory, error) {
	return takeInventory(con, strings.Fields(f.Client)...)
}

// fillFromEntry parses the command line again, with the named entry's URL and flags in the place of
// its name. The entry's variables and folder become this process's, as they would under its host.
func fillFromEntry(con *console, command nameTaker, args []string) error {
	name, choice := command.written(), command.entry()
	choice.typed = args
	if name == "" || strings.Contains(name, "://") {
		return nil
	}
	inv, err := choice.inventory(con)
	if err != nil {
		return err
	}
	entry, err := inv.find(name, choice.Project, "--client")
	if err != nil {
		return err
	}
	if err := inv.enter(entry, command, args); err != nil {
		return fmt.Errorf("%s in %s: %w", name, entry.File.Path, err)
	}
	choice.name = name
	return nil
}

func (inv *inventory) enter(entry install.Installed, command nameTaker, typed []string) error {
	server, unknown := inv.system.Resolve(inv.system.ForAnyHost(entry.Server))
	// What only the host can fill in may be given by this shell instead.
	maps.DeleteFunc(server.Env, func(_, value string) bool { return unfilled(value, unknown) != "" })
	server, err := inv.vault.reveal(server)
	if err != nil {
		return err
	}
	bridge, err := parseBridgeFlags(server.Args)
	if err != nil {
		return err
	}
	own, err := grammarOf(command)
	if err != nil {
		return err
	}
	// The typed flags come last, and so win.
	taken, _ := inv.system.Flags.Split(server.Args).Partition(func(a install.Argument) bool {
		_, takes := own[a.Flag]
		return takes
	})
	arguments := own.Split(typed)
	if i := slices.Index(arguments, install.Argument{Value: entry.Name}); i >= 0 {
		arguments[i].Value = bridge.URL
	}
	if port := strconv.Itoa(int(bridge.CallbackPort)); bridge.CallbackPort != 0 {
		if _, isFlag := own[callbackPortFlag]; isFlag {
			taken = append(taken, install.Argument{Flag: callbackPortFlag, Value: port})
		} else if _, connects := own["--header"]; connects && len(arguments.Only("")) == 1 {
			arguments = append(arguments, install.Argument{Value: port})
		}
	}
	for _, a := range append(taken, install.Argument{Value: bridge.URL}) {
		if missing := unfilled(a.Value, unknown); missing != "" {
			return fmt.Errorf("%s has no value here: set it in this shell, or give the URL and the flags in place of the name", missing)
		}
	}
	if entry.Dir != "" {
		folder, _ := inv.system.Resolve(install.Server{Args: []string{entry.Dir}})
		if err := os.Chdir(inv.system.Absolute(folder.Args[0])); err != nil {
			return err
		}
	}
	if err := setVariables(server.Env); err != nil {
		return err
	}
	return parse(command, slices.Concat(taken.Words(), arguments.Words()))
}

// unfilled returns the first of the unknown placeholders that a value holds, or "".
func unfilled(value string, unknown []string) string {
	for _, p := range placeholder.All(value) {
		if slices.Contains(unknown, p.Text) {
			return p.Text
		}
	}
	return ""
}
