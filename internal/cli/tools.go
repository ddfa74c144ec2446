package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/cli/caller"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/wait"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

const callbackPortFlag = "--callback-port"

// callerFlags are those of tools and call, whose positional arguments leave no place for the port.
type callerFlags struct {
	CallbackPort  port `placeholder:"PORT" help:"The port on which a sign-in returns."`
	reportFlags   `embed:""`
	entryFlags    `embed:""`
	bridgeOptions `embed:""`
}

func (f *callerFlags) bridge(address string) *bridgeFlags {
	return &bridgeFlags{address, f.CallbackPort, f.bridgeOptions}
}

// startCaller runs the bridge and lists the tools.
func startCaller(ctx context.Context, config reconnect.Config) (*caller.Host, []caller.Tool, error) {
	host, err := caller.Start(ctx, config, currentVersion())
	if err != nil {
		return nil, nil, err
	}
	signIn := credentialsOf(config).signIn
	signingIn := func() bool { return signIn != nil && signIn.SigningIn() }
	tools, err := host.Tools()
	if signingIn() { // the bridge answered without the server, since hosts do not wait for a person
		for waiting := true; waiting; {
			waiting = wait.Sleep(ctx, 100*time.Millisecond) && signingIn()
		}
		tools, err = host.Tools()
	}
	if err != nil {
		host.Close()
		return nil, nil, err
	}
	return host, tools, nil
}

func toolNamed(tools []caller.Tool, name string) (caller.Tool, error) {
	var names []string
	for _, tool := range tools {
		if names = append(names, tool.Name); tool.Name == name {
			return tool, nil
		}
	}
	return caller.Tool{}, fmt.Errorf("the server offers no tool %.100q, or the flags hide it%s", name, text.Suggest(name, names))
}

// toolsCommand shows the tools that a host would be offered.
type toolsCommand struct {
	URL  string `arg:"" name:"SERVER" help:"An entry's name, or a URL."`
	Tool string `arg:"" name:"TOOL" optional:"" help:"Show all about this tool."`

	callerFlags `embed:""`
}

func (c *toolsCommand) written() string { return c.URL }

// A shownTool adds the bridge's verdict to what the server says.
type shownTool struct {
	caller.Tool
	Replayed bool   `json:"replayed"`
	Reason   string `json:"reason"`
}

func (c *toolsCommand) run(ctx context.Context, con *console) error {
	tools, err := c.list(ctx, con)
	if err != nil {
		return c.printer(con).Abort(err)
	}
	if c.JSON {
		return report.JSON(con.stdout, struct {
			Version int         `json:"version"`
			OK      bool        `json:"ok"`
			Tools   []shownTool `json:"tools"`
		}{report.Version, true, tools})
	}
	var page strings.Builder
	for i, tool := range tools {
		if i > 0 {
			page.WriteString("\n")
		}
		tool.write(&page, c.Tool != "")
	}
	_, err = fmt.Fprint(con.stdout, cmp.Or(page.String(), "The server offers no tools.\n"))
	return err
}

func (c *toolsCommand) list(ctx context.Context, con *console) ([]shownTool, error) {
	config, err := c.bridge(c.URL).configureAtTerminal(con)
	if err != nil {
		return nil, err
	}
	defer closeCredentials(config)
	config.StateDir = "" // a remembered list would pass for the server's
	host, tools, err := startCaller(ctx, config)
	if err != nil {
		return nil, err
	}
	host.Close()
	if c.Tool != "" {
		var tool caller.Tool
		tool, err = toolNamed(tools, c.Tool)
		tools = []caller.Tool{tool}
	}
	shown := []shownTool{}
	for _, tool := range tools {
		shown = append(shown, judge(config.Policy, tool))
	}
	return shown, err
}

func judge(policy classify.Policy, tool caller.Tool) shownTool {
	hints := classify.Hints{ReadOnly: tool.Annotations["readOnlyHint"] == true, Idempotent: tool.Annotations["idempotentHint"] == true}
	kind, reason := policy.Kind(classify.Request{Method: "tools/call", Tool: tool.Name, HasKey: policy.KeyArgument(tool.Name) != ""}, hints)
	return shownTool{tool, kind != classify.Write, reason}
}

// write shows a tool in three lines, or in full.
func (t shownTool) write(page *strings.Builder, full bool) {
	indented := func(depth int, lines string) {
		for line := range strings.Lines(strings.TrimSpace(lines)) {
			page.WriteString(strings.TrimRight(strings.Repeat("    ", depth)+text.Sanitize(line), " ") + "\n")
		}
	}
	parameters, signature := t.Parameters(), []string{t.Name}
	for _, p := range parameters {
		word := p.Name + "=<" + p.Type() + ">"
		if !p.Required {
			word = "[" + word + "]"
		}
		signature = append(signature, word)
	}
	description, verdict := strings.TrimSpace(cmp.Or(t.Description, t.Title)), "Not replayed"
	if !full {
		description, _, _ = strings.Cut(description, "\n")
		parameters = nil
	}
	if t.Replayed {
		verdict = "Replayed"
	}
	indented(0, text.Sanitize(strings.Join(signature, " ")))
	indented(1, description)
	indented(1, verdict+" after a broken connection ("+t.Reason+").")
	for _, p := range parameters {
		page.WriteString("\n")
		indented(1, p.Name+": "+p.Summary())
		indented(2, p.Description)
	}
}
