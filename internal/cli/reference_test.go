package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var updateReference = flag.Bool("update-reference", false, "rewrite docs/flags.md")

const referenceIntroduction = `# Commands and flags

<!-- Generated: go test ./internal/cli -run Reference -update-reference -->

A duration is ` + "`45s`, `2m`" + ` or a bare number of seconds. The exit status is 0 for success, 2 for a mistake on the
command line, 3 for a call with an unknown outcome, and 1 for any other failure.
Every command takes ` + "`--help` and `--version`" + `.
A value after a flag is its default, unless it is in capitals. CALLBACK-PORT is the port on which a
browser sign-in returns; by default it follows from the URL. A command that takes [a name](commands.md#names)
also takes --client HOST and --project.
`

func groupsOf(t *testing.T, c command) []flagGroup {
	t.Helper()
	parser, err := grammar(c.new())
	if err != nil {
		t.Fatal(err)
	}
	return flagGroups(parser)
}

func flagNames(groups []flagGroup) (names []string) {
	for _, group := range groups {
		for _, f := range group.flags {
			names = append(names, "--"+f.Name)
		}
	}
	return names
}

func writeFlagTable(page *strings.Builder, flags []*kong.Flag) {
	page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	for _, f := range flags {
		meaning := strings.NewReplacer("*", `\*`, "${VAR}", "`${VAR}`", "|", `\|`).Replace(f.Help)
		fmt.Fprintf(page, "| `%s` | %s |\n", strings.ReplaceAll(flagSyntax(f), "|", `\|`), meaning)
	}
}

func TestReferenceIsTrueToTheCommandLine(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntroduction)
	bridge := bridgeCommand()
	fmt.Fprintf(&page, "\n## The bridge\n\n`%s %s`\n\n%s.\n", program, bridge.usage, bridge.summary)
	for _, group := range groupsOf(t, bridge) {
		fmt.Fprintf(&page, "\n### %s\n", group.title)
		writeFlagTable(&page, group.flags)
	}
	shared := flagNames(groupsOf(t, bridge))
	for _, c := range commands() {
		fmt.Fprintf(&page, "\n## %s\n\n`%s %[1]s %[3]s`\n\n%s.", c.name, program, c.usage, c.summary)
		var flags []*kong.Flag
		for _, group := range groupsOf(t, c) {
			flags = append(flags, group.flags...)
		}
		own := slices.DeleteFunc(slices.Clone(flags), func(f *kong.Flag) bool { return slices.Contains(shared, "--"+f.Name) })
		if len(flags)-len(own) == len(shared) || c.name == "install" {
			page.WriteString(" It takes every flag of the bridge.")
			flags = own
		}
		// Those of every command that takes a name are in commands.md.
		if _, takesName := c.new().(nameTaker); takesName {
			flags = slices.DeleteFunc(flags, func(f *kong.Flag) bool { return f.Name == "client" || f.Name == "project" })
		}
		if page.WriteString("\n"); len(flags) > 0 {
			writeFlagTable(&page, flags)
		}
	}

	const path = "../../docs/flags.md"
	if *updateReference {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(written), "\r\n", "\n") != page.String() {
		t.Errorf("docs/flags.md is out of date (%v): go test ./internal/cli -run Reference -update-reference", err)
	}
}
