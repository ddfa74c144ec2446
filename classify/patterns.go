package classify

import (
	"slices"
	"strings"
)

// Patterns are tool names in which * stands for any run of characters.
type Patterns []string

// Match reports whether a pattern matches name exactly. It is for patterns that permit.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return matches(pattern, name) })
}

// MatchFold is Match without regard to case. It is for patterns that forbid, which err on the wide side.
func (p Patterns) MatchFold(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		return matches(strings.ToLower(pattern), strings.ToLower(name))
	})
}

func matches(pattern, name string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, prefix)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
	}
}
