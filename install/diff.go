package install

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
	"github.com/mcp-tether/mcp-tether/internal/redact"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// longLine is the length from which a diff shows only the part of a line that changes.
const longLine = 400

// Diff shows the change for a terminal. It has no lines of context and hides what looks like a
// secret, since config files are full of them.
func (c *Change) Diff() string {
	known := c.entrySecrets()
	before, after := string(c.before), string(c.after)
	var diff strings.Builder
	fmt.Fprintf(&diff, "--- %s\n+++ %[1]s\n", text.Sanitize(c.File.Path))
	line, done, shift := 1, 0, 0
	for _, edit := range joinAdjacent(udiff.Lines(before, after)) {
		line += strings.Count(before[done:edit.Start], "\n")
		done = edit.Start
		old, fresh := before[edit.Start:edit.End], edit.New
		removed, added := slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(fresh))
		fmt.Fprintf(&diff, "@@ -%d,%d +%d,%d @@\n", line, len(removed), line+shift, len(added))
		shift += len(added) - len(removed)
		old, fresh = hide(old, known), hide(fresh, known)
		if len(removed) == 1 && len(added) == 1 && len(old) > longLine {
			head, tail := commonEnds(old, fresh)
			old, fresh = excerpt(old[head:len(old)-tail]), excerpt(fresh[head:len(fresh)-tail])
		}
		others := secretsIn(old)
		old, fresh = hide(old, others), hide(fresh, others)
		writeLines(&diff, "-", old)
		writeLines(&diff, "+", fresh)
	}
	return diff.String()
}

// excerpt marks a part of a line, and leaves out what lies between changes that are far apart.
func excerpt(part string) string {
	if len(part) > 4*longLine {
		part = part[:longLine] + "…" + part[len(part)-longLine:]
	}
	return "…" + part + "…"
}

func joinAdjacent(edits []udiff.Edit) (joined []udiff.Edit) {
	for _, edit := range edits {
		if last := len(joined) - 1; last >= 0 && joined[last].End == edit.Start {
			joined[last].End, joined[last].New = edit.End, joined[last].New+edit.New
		} else {
			joined = append(joined, edit)
		}
	}
	return joined
}

func writeLines(diff *strings.Builder, sign, lines string) {
	for line := range strings.Lines(lines) {
		line = strings.Trim(strings.ReplaceAll(line, "\t", "    "), "\r\n\uFEFF")
		diff.WriteString(sign + text.Sanitize(line) + "\n")
	}
}

// entrySecrets returns the secrets of every entry, since one line can hold several entries.
func (c *Change) entrySecrets() (secrets []credential) {
	servers := slices.Clone(c.New)
	if doc, err := document.Parse(c.File.syntax(), c.before); err == nil {
		for _, e := range c.File.allEntries(doc.Root) {
			for _, header := range e.node.Get("headers").Items() {
				e.Args = append(e.Args, "--header", header.Key+":"+header.Text)
			}
			e.Args = append(e.Args, strings.Fields(e.Command)...)
			servers = append(servers, e.Server)
		}
	}
	for _, server := range servers {
		secrets = append(secrets, c.system.secrets(server)...)
	}
	return secrets
}

func hide(lines string, found []credential) string {
	var values []string
	for _, c := range found {
		if c.value != "true" && c.value != "false" { // a setting, which would match all over
			values = append(values, c.value)
		}
	}
	return redact.Text(lines, values...)
}
