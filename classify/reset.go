package classify

import (
	"slices"
	"strings"
	"unicode"
)

// SessionState says whether the server keeps state in its sessions. The default is StateAuto.
type SessionState string

// The values of --session-state.
const (
	StateAuto SessionState = "auto" // the tools' names decide
	StateKept SessionState = "kept"
	StateNone SessionState = "none"
)

// The words that make a tool's name suspect. A name may add caution. It never permits a replay.
const (
	destroys = "delete del remove rm rmdir drop purge destroy truncate erase wipe clear reset kill terminate revoke overwrite prune cleanup expunge discard flush unlink uninstall"
	runsCode = "exec execute eval evaluate run shell bash sh cmd command script sql python repl terminal"
	sets     = "use select switch change set cd chdir open connect attach activate checkout login begin start init configure navigate load choose enter"
)

// Holds reports whether a call is held once after a session was lost in which the named tools were called.
func (p Policy) Holds(r Request, hints Hints, called []string) bool {
	switch kind, _ := p.Kind(r, hints); {
	case p.SessionState == StateNone, kind == Read, hints.Additive:
		return false
	case hints.Destructive, p.SessionState == StateKept:
		return true
	}
	return hasWord(r.Tool, destroys) || hasWord(r.Tool, runsCode) || slices.ContainsFunc(called, MayLeaveState)
}

// MayLeaveState reports whether a tool is named as if it set a context or ran code.
func MayLeaveState(tool string) bool { return hasWord(tool, sets) || hasWord(tool, runsCode) }

// hasWord splits a name at punctuation, digits and the humps of camel case.
func hasWord(name, list string) bool {
	var spaced strings.Builder
	letters := []rune(name)
	for i, r := range letters {
		endsAcronym := i+1 < len(letters) && unicode.IsLower(letters[i+1])
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(letters[i-1]) || endsAcronym) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(strings.Fields(list), func(word string) bool { return slices.Contains(words, word) })
}
