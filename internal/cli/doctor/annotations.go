package doctor

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
)

// unannotated offers flags for a person to review. A name is no evidence, so the bridge never acts on one.
func unannotated(tools []Tool) report.Finding {
	const shown = 20
	var flags []string
	for _, tool := range tools {
		if tool.Kind != hidden && namedLikeARead(tool.Name) {
			flags = append(flags, "--read-only-tool "+tool.Name)
		}
	}
	remedy := "Have the server set readOnlyHint, or name each tool that only reads with --read-only-tool."
	if flags != nil {
		remedy += " These are named like reads; check each before you add it: " + strings.Join(flags[:min(len(flags), shown)], " ")
	}
	if len(flags) > shown {
		remedy += " (and " + report.Count(len(flags)-shown, "other") + ")"
	}
	return report.Findingf(report.Note, topicTools, "No tool says whether it only reads, so after a broken connection any call ends as outcome unknown.").
		Diagnosed("no-annotations", remedy)
}

// namedLikeARead is false for a name that would need quoting, since the flag is for pasting into a shell.
func namedLikeARead(name string) bool {
	if !plainName().MatchString(name) {
		return false
	}
	words := nameWord().FindAllString(name, -1)
	has := func(list string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(strings.Fields(list), strings.ToLower(word)) })
	}
	return has("get list search read find fetch describe show lookup view count") &&
		!has("and or create update delete remove set add mark write send run execute clear replace")
}

var (
	plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w./-]{0,127}$`) })
	nameWord  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`) })
)
