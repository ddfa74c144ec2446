package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
)

// installCommand adds an entry to hosts' config files.
type installCommand struct {
	Name   string   `arg:"" name:"NAME" help:"What the host calls the server."`
	URL    string   `arg:"" name:"URL" help:"The server's MCP endpoint."`
	Bridge []string `arg:"" optional:"" sep:"none" help:"The bridge's flags."`

	Client  []string `placeholder:"CLIENT" help:"The host to add it to. Repeatable. Without it, the hosts that are found are offered."`
	Project bool     `help:"Write to this folder's project file, not the user's."`
	Env     []string `sep:"none" placeholder:"NAME[=VALUE]" help:"Set a variable in the entry, by default to its value in this shell. Repeatable."`
	Command string   `placeholder:"PATH" help:"What the entry runs. Default: a stable path to this program, or its bare name in a project file."`
	Offline bool     `help:"Do not connect or sign in."`
	DryRun  bool     `help:"Show the diff and change nothing."`
	Print   bool     `help:"Print a snippet to paste into any host, and change nothing."`
	Yes     bool     `short:"y" help:"Replace a different entry of that name without asking."`
}

func (*installCommand) epilogue() string {
	return `Examples:
  mcp-tether install example https://example.com/mcp
  mcp-tether install example https://example.com/mcp --client codex --project \
    -- --header 'Authorization: Bearer ${TOKEN}'

` + clientsHelp()
}

func (c *installCommand) run(ctx context.Context, con *console) error {
	editor, err := newConfigEditor(con, c.Command)
	if err != nil {
		return err
	}
	server, err := c.server(editor)
	if err != nil {
		return usageError{err}
	}
	clients, err := clientsNamed(c.Client)
	if err != nil {
		return err
	}
	if c.Print {
		return printSnippets(con, clients, server)
	}
	if clients == nil {
		if clients, err = c.offerClients(ctx, editor); err != nil {
			return err
		}
	}
	changes := c.plan(ctx, editor, clients, server)
	if c.DryRun || len(changes) == 0 {
		return editor.outcome()
	}
	if !c.Offline {
		if err := editor.signIn(ctx, server, c.Project); err != nil {
			return fmt.Errorf("nothing was installed, since %w; --offline installs without connecting", err)
		}
	}
	for _, change := range changes {
		editor.apply(ctx, change, "Added "+server.Name+" to")
	}
	for _, name := range server.Inherited() {
		editor.sayf("The host must have %s in its environment. Desktop apps do not see a shell's: use --env or --header-file for those.", name)
	}
	return editor.conclude()
}

// server returns the entry, once its flags have been checked.
func (c *installCommand) server(editor *configEditor) (install.Server, error) {
	server := install.Server{
		Name: c.Name, Command: editor.command(c.Project),
		Args: append([]string{strings.TrimSpace(c.URL)}, c.Bridge...), Env: map[string]string{},
	}
	for _, setting := range c.Env {
		name, value, set := strings.Cut(setting, "=")
		if !set {
			value, set = editor.con.lookupEnv(name)
		}
		if name == "" || !set {
			return server, errors.New("--env takes NAME=VALUE, or the name of a variable that is set in this shell")
		}
		server.Env[name] = value
	}
	if !c.Project {
		server = editor.system.ForUser(server)
	}
	if strings.Contains(c.Name, "://") {
		return server, errors.New("the name comes first, then the URL")
	}
	if err := server.Check(); err != nil {
		return server, err
	}
	return server, editor.checkFlags(server, true)
}

func printSnippets(con *console, clients []install.Client, server install.Server) error {
	if clients == nil {
		clients = []install.Client{{}}
	}
	for _, client := range clients {
		snippet, err := install.Snippet(client, server)
		if err != nil {
			return err
		}
		fmt.Fprint(con.stdout, snippet)
	}
	return nil
}

// offerClients lets a person choose among the hosts that are found.
func (c *installCommand) offerClients(ctx context.Context, editor *configEditor) ([]install.Client, error) {
	var offered []install.Client
	for _, client := range editor.system.Detect() {
		if file, err := editor.system.Target(client, c.Project); err == nil {
			offered = append(offered, client)
			editor.sayf("%3d  %-16s %s", len(offered), client.ID, file.Path)
		}
	}
	if offered == nil {
		return nil, usageError{fmt.Errorf("no host was found: use --print, or --client with one of %s", clientIDs(", "))}
	}
	if !editor.interactive {
		return nil, usageError{errors.New("choose among these hosts with --client")}
	}
	answer, answered := editor.ask(ctx, "Add "+c.Name+" to which? Give numbers or names, or press Enter for all:")
	choices := strings.Fields(strings.ReplaceAll(answer, ",", " "))
	switch {
	case !answered:
		return nil, errors.New("no host was chosen")
	case len(choices) == 0:
		return offered, nil
	}
	for i, choice := range choices {
		if number, err := strconv.Atoi(choice); err == nil && number >= 1 && number <= len(offered) {
			choices[i] = offered[number-1].ID
		}
	}
	return clientsNamed(choices)
}

// plan returns the changes that may go ahead. A file that cannot take the entry does not stop the others.
func (c *installCommand) plan(ctx context.Context, editor *configEditor, clients []install.Client, server install.Server) (changes []*install.Change) {
	var planned []string
	for _, client := range clients {
		file, err := editor.system.Target(client, c.Project)
		if editor.failed(err) {
			continue
		}
		if slices.Contains(planned, file.Path) {
			editor.sayf("%s reads the same file (%s).", client.Title, file.Path)
			continue
		}
		planned = append(planned, file.Path)
		change, err := editor.system.Install(file, server)
		if editor.failed(err) {
			continue
		}
		switch {
		case change.Empty() && len(change.Enabled) == 0:
			editor.sayf("%s already has %s, but it is switched off there (%s).", client.Title, server.Name, file.Path)
		case change.Empty():
			editor.sayf("%s already has %s (%s).", client.Title, server.Name, file.Path)
		case c.DryRun || len(change.Old) > 0:
			editor.show(change)
		}
		if len(change.Old) == 0 || c.DryRun || c.Yes || editor.confirm(ctx, "replace the other "+server.Name+" in "+client.Title) {
			changes = append(changes, change)
		}
	}
	return changes
}
