// Package placeholder reads the references to variables that the bridge and the hosts fill in.
package placeholder

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A Style is a way to refer to an environment variable.
type Style string

// The first is also the bridge's.
const (
	Shell    Style = "${%s}"
	VSCode   Style = "${env:%s}"
	Opencode Style = "{env:%s}"
)

// Of spells a reference to a variable.
func (s Style) Of(name string) string { return fmt.Sprintf(string(s), name) }

// A Placeholder is ${NAME}, ${NAME:-default}, ${env:NAME} or {env:NAME}, or one of a host's own:
// ${userHome}, ${input:id}, ${{ secrets.NAME }}, {file:path}.
type Placeholder struct {
	Text     string // as written
	Variable string // "" for a host's own
	Default  string
}

// The patterns are compiled at their first use, which most starts of the bridge never reach.
var patterns = sync.OnceValue(func() (p struct{ all, variable, editorsOwn *regexp.Regexp }) {
	p.all = regexp.MustCompile(`\$\{\{[^}]*\}\}|\$\{[^}]+\}|\{(?:env|file):[^}]+\}`)
	p.variable = regexp.MustCompile(`^(?:\$\{(?:env:)?|\{env:)(\w+)(?::-(.*))?\}$`)
	p.editorsOwn = regexp.MustCompile(`^\$\{(?:userHome|workspace[A-Z]\w*|pathSeparator|cwd)\}$`)
	return p
})

// Split returns the placeholders in s, and the literal texts around them, of which there is one more.
func Split(s string) (literals []string, found []Placeholder) {
	if !strings.Contains(s, "{") {
		return []string{s}, nil
	}
	p, done := patterns(), 0
	for _, at := range p.all.FindAllStringIndex(s, -1) {
		one := Placeholder{Text: s[at[0]:at[1]]}
		if parts := p.variable.FindStringSubmatch(one.Text); parts != nil && !p.editorsOwn.MatchString(one.Text) {
			one.Variable, one.Default = parts[1], parts[2]
		}
		literals, found, done = append(literals, s[done:at[0]]), append(found, one), at[1]
	}
	return append(literals, s[done:]), found
}

// All returns the placeholders in s.
func All(s string) []Placeholder {
	_, found := Split(s)
	return found
}

// Replace puts what replace returns in the place of each placeholder.
func Replace(s string, replace func(Placeholder) string) string {
	literals, found := Split(s)
	for i, one := range found {
		literals[i] += replace(one)
	}
	return strings.Join(literals, "")
}

// Expand fills in each ${…} as the bridge does: from the environment, where it must be set.
// So one that the host should have filled in is an error, and is not sent.
func Expand(s string, lookupEnv func(string) (string, bool)) (expanded string, err error) {
	expanded = Replace(s, func(p Placeholder) string {
		name, ours := strings.CutPrefix(strings.TrimSuffix(p.Text, "}"), "${")
		if !ours {
			return p.Text
		}
		value, set := lookupEnv(name)
		if !set {
			err = cmp.Or(err, fmt.Errorf("the environment variable %.64s is not set", text.Sanitize(name)))
		}
		return value
	})
	if err != nil {
		return "", err
	}
	return expanded, nil
}
