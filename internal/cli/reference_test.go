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

A duration is ` + "`45s`, `2m`" + ` or seconds. A value after a flag is its default, unless it is in capitals.
The exit status is 0 for success, 2 for a mistake on the command line, 3 for a call with an unknown outcome, and
otherwise 1. [Names](commands.md#names) explains NAME.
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

// A reference describes each flag once, and only names it where it comes again.
type reference struct {
	strings.Builder
	described []string
}

func (r *reference) writeFlags(flags []*kong.Flag, also ...string) {
	var lines []string
	for _, f := range flags {
		line := fmt.Sprintf("- `%s`: %s", flagSyntax(f), strings.NewReplacer("*", `\*`, "${VAR}", "`${VAR}`").Replace(f.Help))
		if slices.Contains(r.described, line) {
			also = append(also, "`--"+f.Name+"`")
		} else {
			lines, r.described = append(lines, line), append(r.described, line)
		}
	}
	if also != nil {
		lines = append(lines, "- As above: "+strings.Join(also, ", ")+".")
	}
	if lines != nil {
		r.WriteString("\n" + strings.Join(lines, "\n") + "\n")
	}
}

func TestReferenceIsTrueToTheCommandLine(t *testing.T) {
	var page reference
	page.WriteString(referenceIntroduction)
	bridge := bridgeCommand()
	fmt.Fprintf(&page, "\n## The bridge\n\n`%s %s`\n\n%s.\n", program, bridge.usage, bridge.summary)
	for _, group := range groupsOf(t, bridge) {
		fmt.Fprintf(&page, "\n### %s\n", group.title)
		page.writeFlags(group.flags)
	}
	shared := flagNames(groupsOf(t, bridge))
	for _, c := range commands() {
		fmt.Fprintf(&page, "\n## %s\n\n`%s %[1]s %[3]s`\n\n%s.\n", c.name, program, c.usage, c.summary)
		var flags []*kong.Flag
		for _, group := range groupsOf(t, c) {
			flags = append(flags, group.flags...)
		}
		// Those of every command that takes a name are in commands.md.
		if _, takesName := c.new().(nameTaker); takesName {
			flags = slices.DeleteFunc(flags, func(f *kong.Flag) bool { return f.Name == "client" || f.Name == "project" })
		}
		own := slices.DeleteFunc(slices.Clone(flags), func(f *kong.Flag) bool { return slices.Contains(shared, "--"+f.Name) })
		if len(flags)-len(own) == len(shared) || c.name == "install" {
			page.writeFlags(own, "the bridge's flags")
		} else {
			page.writeFlags(flags)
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
