package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
)

// installCommand adds an entry to hosts' config files, or changes one.
type installCommand struct {
	Name         string `arg:"" name:"NAME" help:"What the host calls the server."`
	URL          string `arg:"" name:"URL" optional:"" help:"The server's MCP endpoint. Without it, the entries of that name are changed."`
	CallbackPort string `arg:"" name:"CALLBACK-PORT" optional:"" help:"The port on which a sign-in returns."`

	Client    []string `placeholder:"HOST" help:"The host to add it to, or all that are found. Repeatable. Default: ask, or without a URL those that have it."`
	From      string   `placeholder:"HOST" help:"Copy this host's entry, where those of one name differ."`
	Project   bool     `help:"Write to this folder's project file, not the user's."`
	Env       []string `sep:"none" placeholder:"NAME[=VALUE]" help:"Set a variable in the entry, by default to its value in this shell. Repeatable."`
	AskHeader []string `placeholder:"NAME" help:"Ask for this header's value without showing it, or read it from a line of stdin. Repeatable."`
	Remove    []string `sep:"none" placeholder:"FLAG[=VALUE]" help:"Take a flag out of the entry: keep-alive, header=X-Team, or env=NAME for a variable. Repeatable."`
	Keychain  bool     `help:"Keep the entry's secrets in the OS keychain, not in a private file."`
	Command   string   `placeholder:"PATH" help:"What the entry runs. Default: a stable path to this program, or its bare name in a project file."`
	Offline   bool     `help:"Do not connect or sign in."`
	DryRun    bool     `help:"Show the diff and change nothing."`
	Print     bool     `help:"Print a snippet to paste into any host, and change nothing."`
	Yes       bool     `short:"y" help:"Replace a different entry of that name without asking."`

	bridge install.Arguments
}

func (*installCommand) epilogue() string {
	return `It takes every flag of the bridge, and writes those into the entry.

Examples:
  mcp-tether install example https://example.com/mcp
  mcp-tether install example https://example.com/mcp --ask-header X-Api-Key
  mcp-tether install example --read-only-tool 'search_*' --remove keep-alive
  mcp-tether install example --client all

` + hostsHelp()
}

// setAside keeps the bridge's arguments as they were typed, and returns the command's own.
func (c *installCommand) setAside(args []string) ([]string, error) {
	bridge, err := grammarOf(&bridgeFlags{})
	if err != nil {
		return nil, err
	}
	both, err := grammarOf(c)
	if err != nil {
		return nil, err
	}
	maps.Copy(both, bridge)
	var rest []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, rest = args[:i], args[i+1:]
	}
	if err := checkSplit(both.Split(slices.Concat(args, rest))); err != nil {
		return nil, usageError{err}
	}
	theirs, own := both.Split(args).Partition(func(a install.Argument) bool {
		_, known := bridge[a.Flag]
		return known
	})
	c.bridge = slices.Concat(theirs, bridge.Split(rest))
	for i, a := range own {
		if a.Flag == "--remove" { // kong would take a value with dashes for the next flag
			own[i].Value = strings.TrimLeft(a.Value, "-")
		}
	}
	return own.Words(), nil
}

// A placement is the server that one file should have.
type placement struct {
	file   install.File
	server install.Server
	// inPlace is set if the file has the server already, so that nobody need be asked.
	inPlace bool
}

func (c *installCommand) run(ctx context.Context, con *console) error {
	editor, err := newConfigEditor(con, c.Command)
	if err != nil {
		return err
	}
	if err := c.checkUsage(); err != nil {
		return usageError{err}
	}
	if c.Print {
		return c.printSnippets(editor)
	}
	asked, err := editor.askHeaders(ctx, c.AskHeader)
	if err != nil {
		return err
	}
	place := c.placeNew
	if c.URL == "" {
		place = c.placeExisting
	}
	placements, err := place(ctx, editor, func(server install.Server) (install.Server, error) {
		return c.finish(editor, server, asked)
	})
	if err != nil {
		return err
	}
	placements, changes := c.plan(ctx, editor, placements)
	if c.DryRun || len(changes) == 0 {
		return editor.outcome()
	}
	if err := c.try(ctx, editor, placements); err != nil {
		editor.sweepSecrets()
		return err
	}
	for i, change := range changes {
		done := "Added " + c.Name + " to"
		if placements[i].inPlace {
			done = "Changed " + c.Name + " in"
		}
		editor.apply(ctx, change, done)
	}
	adviseOn(editor, placements[0].server)
	return editor.conclude()
}

func (c *installCommand) checkUsage() error {
	switch changes := len(c.bridge) + len(c.Env) + len(c.AskHeader) + len(c.Remove) + len(c.Client) + len(c.Command); {
	case strings.Contains(c.Name, "://"):
		return errors.New("the name comes first, then the URL")
	case c.URL != "" && (c.Remove != nil || c.From != ""):
		return errors.New("--remove and --from are for an entry that exists: leave out the URL")
	case c.URL == "" && changes == 0 && !c.Print && !c.Keychain:
		return errors.New("give a URL to add the server, or flags to change it, or --client to copy it")
	case (c.Project || c.Print) && (c.AskHeader != nil || c.Keychain):
		return errors.New("--project and --print store no secret: write a placeholder such as --header 'X-Api-Key: ${KEY}'")
	}
	return nil
}

// finish takes the secrets out of a server for a user's file, and checks its flags.
func (c *installCommand) finish(editor *configEditor, server install.Server, asked []askedHeader) (_ install.Server, err error) {
	if !c.Project && !c.Print {
		if server, err = editor.vault.seal(editor.system, server, asked, c.Keychain); err != nil {
			return server, err
		}
	}
	if err := editor.checkFlags(server, true); err != nil {
		return server, usageError{err}
	}
	return server, nil
}

func (c *installCommand) printSnippets(editor *configEditor) error {
	server, err := c.template(editor)
	if err == nil {
		server, err = c.finish(editor, server, nil)
	}
	if err != nil {
		return err
	}
	hosts, err := hostsNamed(c.Client, editor.system.Detect())
	if err != nil {
		return err
	}
	if hosts == nil {
		hosts = []install.Host{{}}
	}
	if editor.ephemeral() && c.Command == "" && !c.Project {
		server.Command = install.Program // nothing is copied
	}
	for _, host := range hosts {
		snippet, err := editor.system.Snippet(host, server)
		if err != nil {
			return err
		}
		fmt.Fprint(editor.con.stdout, snippet)
	}
	return nil
}

// plan returns the placements that may go ahead, and their changes. A file that cannot take the entry does not stop the others.
func (c *installCommand) plan(ctx context.Context, editor *configEditor, all []placement) (placements []placement, changes []*install.Change) {
	var planned []string
	for _, p := range all {
		host, path := p.file.Host.Title, p.file.Path
		if slices.Contains(planned, path) {
			editor.sayf("%s reads the same file (%s).", host, path)
			continue
		}
		planned = append(planned, path)
		plan := editor.system.Install
		if p.inPlace {
			plan = editor.system.Update
		}
		change, err := plan(p.file, p.server)
		if editor.failed(err) {
			continue
		}
		switch {
		case change.Empty() && len(change.Enabled) == 0:
			editor.sayf("%s already has %s, but it is switched off there (%s).", host, c.Name, path)
		case change.Empty():
			editor.sayf("%s already has %s (%s).", host, c.Name, path)
		case c.DryRun || len(change.Old) > 0:
			editor.show(change)
		}
		if p.inPlace || len(change.Old) == 0 || c.DryRun || c.Yes || editor.confirm(ctx, "replace the other "+c.Name+" in "+host) {
			placements, changes = append(placements, p), append(changes, change)
		}
	}
	return placements, changes
}

// try stores the secrets, and connects once with each different entry.
func (c *installCommand) try(ctx context.Context, editor *configEditor, placements []placement) error {
	tried := map[string]bool{}
	for _, p := range placements {
		editor.touched = append(editor.touched, p.server)
		if err := editor.vault.save(p.server); err != nil {
			return fmt.Errorf("nothing was installed, since %w", err)
		}
		if key := editor.system.Key(p.server); !c.Offline && !tried[key] {
			tried[key] = true
			if err := editor.signIn(ctx, p.server, c.Project); err != nil {
				return fmt.Errorf("nothing was installed, since %w; --offline installs without connecting", err)
			}
		}
	}
	return nil
}

func adviseOn(editor *configEditor, server install.Server) {
	for _, name := range server.Inherited() {
		editor.sayf("The host must have %s in its environment. Desktop apps do not see a shell's: use --env or --header-file for those.", name)
	}
	if server.References() != nil {
		editor.sayf("The entry's secrets are kept by %s, and the host's file only refers to them.", program)
	}
	if server.Env["AWS_SESSION_TOKEN"] != "" {
		editor.sayf("The AWS keys from this shell will expire. With --aws-profile, the bridge picks up each new login.")
	}
}
