package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const helpWidth, helpIndent = 80, 30

const introduction = `Relay a stdio MCP host to a remote server, through restarts and expired tokens.

Examples:
  mcp-tether https://example.com/mcp
  mcp-tether https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'
  mcp-tether install example https://example.com/mcp --client cursor
  mcp-tether doctor example
  mcp-tether call example search query=invoices

OAuth needs no flag. CALLBACK-PORT fixes the port on which a sign-in returns.
`

func printHelp(out io.Writer, chosen command, flags runner) error {
	parser, err := grammar(flags)
	if err != nil {
		return err
	}
	var help strings.Builder
	fmt.Fprintf(&help, "Usage: %s %s\n\n", chosen.invocation(), chosen.usage)
	if chosen.name == "" {
		help.WriteString(introduction + "\nCommands (each has its own --help):\n")
		for _, c := range commands() {
			fmt.Fprintf(&help, "  %-12s%s\n", c.name, c.summary)
		}
	} else {
		help.WriteString(chosen.summary + ".\n")
	}
	for _, group := range flagGroups(parser) {
		fmt.Fprintf(&help, "\n%s:\n", group.title)
		for _, flag := range group.flags {
			writeEntry(&help, flagSyntax(flag), flag.Help)
		}
	}
	help.WriteString("\n")
	writeEntry(&help, "-h, --help", "Show this help.")
	writeEntry(&help, "--version", "Show the version.")
	if more, ok := flags.(interface{ epilogue() string }); ok {
		help.WriteString("\n" + more.epilogue())
	}
	_, err = io.WriteString(out, help.String())
	return err
}

type flagGroup struct {
	title string
	flags []*kong.Flag
}

// flagGroups returns a command's flags in the order of their declaration, its own first.
func flagGroups(parser *kong.Kong) []flagGroup {
	groups := []flagGroup{{title: "Flags"}}
	for _, flag := range parser.Model.Flags {
		if flag.Hidden {
			continue
		}
		i := 0
		if flag.Group != nil {
			if i = slices.IndexFunc(groups, func(g flagGroup) bool { return g.title == flag.Group.Title }); i < 0 {
				i, groups = len(groups), append(groups, flagGroup{title: flag.Group.Title})
			}
		}
		groups[i].flags = append(groups[i].flags, flag)
	}
	return slices.DeleteFunc(groups, func(g flagGroup) bool { return g.flags == nil })
}

func flagSyntax(flag *kong.Flag) string {
	syntax := "--" + flag.Name
	if flag.Short != 0 {
		syntax = fmt.Sprintf("-%c, %s", flag.Short, syntax)
	}
	if flag.IsBool() {
		return syntax
	}
	return syntax + " " + cmp.Or(flag.PlaceHolder, flag.Default, "VALUE")
}

func writeEntry(help *strings.Builder, syntax, description string) {
	line := "  " + syntax
	if len(line) > helpIndent-2 {
		help.WriteString(line + "\n")
		line = ""
	}
	for word := range strings.FieldsSeq(description) {
		if len(line) >= helpIndent && len(line)+1+len(word) > helpWidth {
			help.WriteString(line + "\n")
			line = ""
		}
		line = fmt.Sprintf("%-*s %s", helpIndent-1, line, word)
	}
	help.WriteString(line + "\n")
}
