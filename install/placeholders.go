package install

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// These are the ways in which hosts refer to a variable. The first is also the bridge's.
const (
	shellStyle    = "${%s}"
	vscodeStyle   = "${env:%s}"
	opencodeStyle = "{env:%s}"
)

var (
	// placeholder matches what the bridge or some host fills in: ${NAME}, ${env:NAME},
	// ${input:id}, ${{ secrets.NAME }}, {env:NAME} and {file:path}.
	placeholder = lazily(`\$\{\{[^}]*\}\}|\$\{[^}]+\}|\{(?:env|file):[^}]+\}`)
	variable    = lazily(`^(?:\$\{(?:env:)?|\{env:)(\w+)(?::-(.*))?\}$`)
	editorsOwn  = lazily(`^\$\{(?:userHome|workspace[A-Z]\w*|pathSeparator|cwd)\}$`)
)

// variableIn returns the environment variable that a placeholder stands for, if any, and its default.
func variableIn(found string) (name, fallback string) {
	if parts := variable().FindStringSubmatch(found); parts != nil && !editorsOwn().MatchString(found) {
		return parts[1], parts[2]
	}
	return "", ""
}

// bridgeExpands reports whether the bridge fills in ${NAME} in a flag's value.
func bridgeExpands(flag string) bool {
	return slices.Contains([]string{"--header", "--static-oauth-client-info", "--idp-client-secret"}, flag)
}

// Inherited names the variables that the arguments refer to and the entry does not set.
// The bridge gets them only from a host that has them and passes them on.
func (s Server) Inherited() []string {
	var names []string
	for _, found := range placeholder().FindAllString(strings.Join(s.Args, "\n"), -1) {
		name, _ := variableIn(found)
		if _, set := s.Env[name]; name != "" && !set && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Resolve fills in the placeholders as a host would, and returns those that have no value here.
// Those that the bridge expands itself stay, which keeps their values out of the process list.
// The result is for running, never for writing to a file.
func (s Server) Resolve(getenv func(string) string) (resolved Server, unknown []string) {
	resolved = s.mapPlaceholders(func(found, flag string, env map[string]string) string {
		name, fallback := variableIn(found)
		value := cmp.Or(env[name], getenv(name), fallback)
		if name == "" || value == "" {
			unknown = append(unknown, found)
			return found
		}
		if bridgeExpands(flag) && found == fmt.Sprintf(shellStyle, name) {
			return found
		}
		return value
	})
	slices.Sort(unknown)
	return resolved, slices.Compact(unknown)
}

// adapt writes a server's variables as the host or the bridge will fill them in. It refuses
// what neither would, and a value that the host would change or run.
func (c Client) adapt(server Server) (adapted Server, err error) {
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		if c.interprets != "" && regexp.MustCompile(c.interprets).MatchString(server.Env[name]) {
			return server, fmt.Errorf("%s would not take the value of %s literally: write ${NAME} for a variable, "+
				"percent-encode a password in a URL, or use --header-file", c.Title, name)
		}
	}
	adapted = server.mapPlaceholders(func(found, flag string, env map[string]string) string {
		name, fallback := variableIn(found)
		_, own := env[name]
		switch {
		case name == "" || flag == "--header-command": // that has a shell
		case bridgeExpands(flag) && fallback == "":
			if own || found != fmt.Sprintf(c.variables, name) {
				return fmt.Sprintf(shellStyle, name)
			}
		case own:
			err = fmt.Errorf("hosts do not take ${%s} from the entry's own variables: outside --header, give the value itself", name)
		case c.variables == "":
			err = fmt.Errorf("%s is not known to fill in ${%s}: outside --header, give the value itself", c.Title, name)
		case fallback == "":
			return fmt.Sprintf(c.variables, name)
		case c.variables == shellStyle:
			return fmt.Sprintf(shellStyle, name+":-"+fallback)
		default:
			err = fmt.Errorf("%s is not known to fill in a default for ${%s}: leave that out", c.Title, name)
		}
		return found
	})
	return adapted, err
}

// mapPlaceholders returns a copy with each placeholder replaced, first in the variables and then
// in the arguments. For an argument, replace is also given its flag and the new variables.
func (s Server) mapPlaceholders(replace func(found, flag string, env map[string]string) string) Server {
	mapped := Server{Name: s.Name, Command: s.Command, Args: slices.Clone(s.Args), Env: map[string]string{}}
	for name, value := range s.Env {
		mapped.Env[name] = placeholder().ReplaceAllStringFunc(value, func(found string) string { return replace(found, "", nil) })
	}
	s.flags(func(i int, flag, _ string) {
		mapped.Args[i] = placeholder().ReplaceAllStringFunc(s.Args[i], func(found string) string { return replace(found, flag, mapped.Env) })
	})
	return mapped
}
