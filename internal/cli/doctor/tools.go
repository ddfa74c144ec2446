package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/catalog"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/transport"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// A Tool is a row of the replay table.
type Tool struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"` // read, keyed, write or hidden
	Replayed bool   `json:"replayed"`
	Reason   string `json:"reason"`
	// AfterReset is what meets a call after a lost session: run, held, or held if a context was set.
	AfterReset string `json:"afterReset,omitempty"`
}

const hidden = "hidden"

type toolList struct {
	byName    map[string]catalog.Tool
	filter    catalog.Filter
	problem   *transport.Problem
	annotated bool // some tool says whether it only reads
	took      time.Duration
}

func (e *exam) listTools(ctx context.Context) (list toolList) {
	if !e.terms.Offers("tools").IsSet() { // hosts would not ask either
		return list
	}
	defer e.printer.Waiting("Listing the tools")()
	limited, cancel := context.WithTimeout(ctx, 3*trialTimeout)
	defer cancel()
	began := time.Now()
	items, _, err := e.link.Collect(limited, catalog.Tools, reconnect.ForTerminal)
	list.took = time.Since(began)
	if list.filter = e.link.Catalog.Filter; err != nil {
		failure := reconnect.ProblemError{Seen: err.Error()}
		errors.As(err, &failure)
		list.problem = &failure.Problem
		return list
	}
	list.annotated = slices.ContainsFunc(items, func(item jsonrpc.Value) bool { return item.Get("annotations", "readOnlyHint").IsSet() })
	list.byName = e.link.Catalog.Learn(items, true, e.link.Catalog.Epoch())
	return list
}

func (e *exam) showTools() {
	list := e.tools
	if e.interrupted() {
		return
	}
	if list.problem != nil {
		list.problem.Seen = "the list cannot be read: " + list.problem.Seen
		list.problem.Advice = cmp.Or(list.problem.Advice, "Fix any fault above, then read the server's log for tools/list")
		e.fail(topicTools, "tools-list", *list.problem)
		return
	}
	names := slices.Sorted(maps.Keys(list.byName))
	e.checkPatterns(names)
	contexts := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !classify.MayLeaveState(name) })
	rows, replayed := make([][]string, len(names)), 0
	for i, name := range names {
		tool := e.describe(list.byName[name], list.filter, contexts)
		verdict := "no"
		if tool.Replayed {
			verdict, replayed = "yes", replayed+1
		} else if tool.Kind == hidden {
			verdict = hidden
		}
		e.report.Tools, rows[i] = append(e.report.Tools, tool), []string{tool.Name, verdict, tool.AfterReset, tool.Reason}
	}
	if len(names) == 0 {
		e.ok(topicTools, "The server offers none.")
		return
	}
	e.ok(topicTools, "%s, of which %d would be sent again after a broken connection.", report.Count(len(names), "tool"), replayed)
	if !list.annotated && replayed == 0 {
		e.add(unannotated(e.report.Tools))
	}
	e.printer.Blank()
	e.printer.Table([]string{"Tool", "Replayed", "After a reset", "Why"}, rows)
}

func (e *exam) describe(tool catalog.Tool, filter catalog.Filter, contexts []string) Tool {
	row := Tool{Name: text.Sanitize(tool.Name), Kind: hidden, Reason: filter.Hides(tool)}
	if row.Reason == "" && e.terms.IsModern() && tool.Invalid != nil {
		row.Reason = text.Sanitize(tool.Invalid.Error())
	}
	if row.Reason != "" {
		return row
	}
	policy := e.Config.Policy
	key := policy.KeyArgument(tool.Name)
	kind, reason := policy.Kind(classify.Request{Method: jsonrpc.CallTool, Tool: tool.Name, HasKey: key != ""}, tool.Hints)
	row.Kind, row.Reason = kind.String(), reason
	row.Replayed = kind != classify.Write
	row.AfterReset = e.afterReset(tool, contexts)
	policy.ReplayIdempotent = true
	if trusting, _ := policy.Kind(classify.Request{Method: jsonrpc.CallTool, Tool: tool.Name}, tool.Hints); kind == classify.Write && trusting != kind {
		row.Reason += "; idempotentHint counts only with --replay-idempotent"
	} else if kind == classify.Keyed && key != "" {
		row.Reason += ", if the call has " + text.Sanitize(key)
	}
	return row
}

// afterReset is given the tools that are named as if they set a context.
func (e *exam) afterReset(tool catalog.Tool, contexts []string) string {
	request := classify.Request{Method: jsonrpc.CallTool, Tool: tool.Name}
	switch policy := e.Config.Policy; {
	case !e.terms.KeepsState(), !policy.Holds(request, tool.Hints, contexts):
		return "run"
	case policy.Holds(request, tool.Hints, nil):
		return "held"
	}
	return fmt.Sprintf("held if %.40s or the like was called", text.Sanitize(contexts[0]))
}

// checkPatterns finds the typing mistakes that leave a flag without effect.
func (e *exam) checkPatterns(names []string) {
	check := func(flag string, patterns []string, match func(classify.Patterns, string) bool) {
		for _, pattern := range patterns {
			if !slices.ContainsFunc(names, func(name string) bool { return match(classify.Patterns{pattern}, name) }) {
				e.add(report.Findingf(report.Note, topicTools, "%s %q matches no tool.", flag, pattern).Diagnosed("unused-pattern", "Check its spelling."))
			}
		}
	}
	policy := e.Config.Policy
	check("--never-replay", policy.NeverReplay, classify.Patterns.MatchFold)
	check("--ignore-tool", e.Config.IgnoreTools, classify.Patterns.MatchFold)
	check("--read-only-tool", policy.ReadOnlyTools, classify.Patterns.Match)
	check("--allow-tool", e.Config.AllowTools, classify.Patterns.Match)
	for _, rule := range e.Config.ReadBacks {
		check("--read-back", []string{rule.Tool, rule.Reader}, classify.Patterns.Match)
	}
	for _, key := range policy.IdempotencyKeys {
		check("--idempotency-key", []string{key.Tool}, classify.Patterns.Match)
	}
}
