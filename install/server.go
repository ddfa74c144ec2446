package install

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A Server is what an entry tells a host to run.
type Server struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
}

// lazily compiles a pattern at its first use, which keeps it out of the bridge's start.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	entryName = lazily(`^[A-Za-z0-9_-]+$`)
	// placeholder matches what the bridge or some host fills in: ${NAME}, ${env:NAME},
	// ${input:id}, ${{ secrets.NAME }}, {env:NAME} and {file:path}.
	placeholder = lazily(`\$\{\{[^}]*\}\}|\$\{[^}]+\}|\{(?:env|file):[^}]+\}`)
	// variable matches the placeholders that stand for an environment variable, with any default.
	variable = lazily(`^(?:\$\{(?:env:)?|\{env:)(\w+)(?::-(.*))?\}$`)
)

// Check reports what would keep a host from accepting the entry.
func (s Server) Check() error {
	if !entryName().MatchString(s.Name) {
		return fmt.Errorf("the name %q will not do for every host: use letters, digits and hyphens", s.Name)
	}
	for _, value := range slices.AppendSeq(s.words(), maps.Values(s.Env)) {
		if !utf8.ValidString(value) {
			return errors.New("an argument or a variable is not UTF-8, which a config file cannot hold")
		}
	}
	return nil
}

func (s Server) words() []string { return append([]string{s.Command}, s.Args...) }

// RunsLike reports whether two servers have the same command, arguments and variables.
func (s Server) RunsLike(other Server) bool {
	return slices.Equal(s.words(), other.words()) && maps.Equal(s.Env, other.Env)
}

// Inherited names the variables that the arguments refer to and the entry does not set.
// The bridge gets them only from a host that has them and passes them on.
func (s Server) Inherited() []string {
	var names []string
	for _, found := range placeholder().FindAllString(strings.Join(s.Args, "\n"), -1) {
		if parts := variable().FindStringSubmatch(found); parts != nil {
			if _, set := s.Env[parts[1]]; !set && !slices.Contains(names, parts[1]) {
				names = append(names, parts[1])
			}
		}
	}
	return names
}

// Resolve fills in the placeholders as a host would, and returns those that have no value here.
// Those that the bridge expands itself stay, which keeps their values out of the process list.
// The result is for running, never for writing to a file.
func (s Server) Resolve(getenv func(string) string) (resolved Server, unknown []string) {
	resolved = Server{Name: s.Name, Command: s.Command, Args: slices.Clone(s.Args), Env: map[string]string{}}
	fill := func(written string, own map[string]string, bridgeExpands bool) string {
		return placeholder().ReplaceAllStringFunc(written, func(found string) string {
			var name, value string
			if parts := variable().FindStringSubmatch(found); parts != nil {
				name, value = parts[1], cmp.Or(own[parts[1]], getenv(parts[1]), parts[2])
			}
			if value == "" {
				unknown = append(unknown, found)
			}
			if value == "" || bridgeExpands && found == "${"+name+"}" {
				return found
			}
			return value
		})
	}
	for name, value := range s.Env {
		resolved.Env[name] = fill(value, nil, false)
	}
	s.flags(func(i int, flag, _ string) {
		expands := slices.Contains([]string{"--header", "--static-oauth-client-info", "--idp-client-secret"}, flag)
		resolved.Args[i] = fill(s.Args[i], resolved.Env, expands)
	})
	slices.Sort(unknown)
	return resolved, slices.Compact(unknown)
}

// flags yields each argument with the flag that it is the value of, if any.
// Of "--flag=value" it yields the flag and the value.
func (s Server) flags(yield func(index int, flag, value string)) {
	for i, value := range s.Args {
		flag := ""
		if name, joined, found := strings.Cut(value, "="); found && strings.HasPrefix(name, "--") {
			flag, value = name, joined
		} else if i > 0 && strings.HasPrefix(s.Args[i-1], "--") && !strings.Contains(s.Args[i-1], "=") {
			flag = s.Args[i-1]
		}
		yield(i, flag, value)
	}
}
