package install

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/placeholder"
)

// Inherited names the variables that the arguments refer to and the entry does not set.
// The bridge gets them only from a host that has them and passes them on.
func (s Server) Inherited() []string {
	var names []string
	for _, p := range placeholder.All(strings.Join(s.Args, "\n")) {
		if _, set := s.Env[p.Variable]; p.Variable != "" && !set && !slices.Contains(names, p.Variable) {
			names = append(names, p.Variable)
		}
	}
	return names
}

// Resolve fills in the placeholders as a host would, and returns those that have no value here.
// Those that the bridge or a command's shell expands stay, which keeps their values out of the
// process list. The result is for running, never for writing to a file.
func (s System) Resolve(server Server) (resolved Server, unknown []string) {
	editors := map[string]string{"${userHome}": s.Home, "${workspaceFolder}": s.Project, "${pathSeparator}": string(filepath.Separator)}
	resolved = s.mapPlaceholders(server, func(p placeholder.Placeholder, flag Flag, env map[string]string) string {
		value, shellStyle := editors[p.Text], p.Text == placeholder.Shell.Of(p.Variable)
		if p.Variable != "" {
			value = cmp.Or(env[p.Variable], s.Getenv(p.Variable), p.Default)
		}
		switch {
		case flag.Holds == HoldsCommand && (shellStyle || value == ""):
		case value == "":
			unknown = append(unknown, p.Text)
		case !flag.Expands || !shellStyle:
			return value
		}
		return p.Text
	})
	slices.Sort(unknown)
	return resolved, slices.Compact(unknown)
}

var bareVariable = lazily(`\$(\w+)`)

// checkLiteral refuses a variable's value that the host would change or run.
func (h Host) checkLiteral(env map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if h.bareVariables && bareVariable().MatchString(env[name]) || h.runsValues && strings.HasPrefix(env[name], "!") {
			return fmt.Errorf("%s would not take the value of %s literally: write ${NAME} for a variable, or use --header-file", h.Title, name)
		}
	}
	return nil
}

// spell writes a server's variables as the host or the bridge will fill them in, and refuses what neither would.
func (s System) spell(host Host, server Server) (spelled Server, err error) {
	spelled = s.mapPlaceholders(server, func(p placeholder.Placeholder, flag Flag, env map[string]string) string {
		_, own := env[p.Variable]
		switch {
		case p.Variable == "" || flag.Holds == HoldsCommand: // that has a shell
		case flag.Expands && p.Default == "":
			if own || p.Text != host.variables.Of(p.Variable) {
				return placeholder.Shell.Of(p.Variable)
			}
		case own:
			err = fmt.Errorf("hosts do not take ${%s} from the entry's own variables: outside --header, give the value itself", p.Variable)
		case host.variables == "":
			err = fmt.Errorf("%s is not known to fill in ${%s}: outside --header, give the value itself", host.Title, p.Variable)
		case p.Default == "":
			return host.variables.Of(p.Variable)
		case host.variables == placeholder.Shell:
			return placeholder.Shell.Of(p.Variable + ":-" + p.Default)
		default:
			err = fmt.Errorf("%s is not known to fill in a default for ${%s}: leave that out", host.Title, p.Variable)
		}
		return p.Text
	})
	return spelled, err
}

// mapPlaceholders returns a copy with each placeholder replaced, first in the variables and then
// in the arguments. For an argument, replace is also given its flag and the new variables.
func (s System) mapPlaceholders(server Server, replace func(p placeholder.Placeholder, flag Flag, env map[string]string) string) Server {
	env := map[string]string{}
	for name, value := range server.Env {
		env[name] = placeholder.Replace(value, func(p placeholder.Placeholder) string { return replace(p, Flag{}, nil) })
	}
	server.Env = env
	server.Args = s.Flags.mapValues(server.Args, func(a Argument, flag Flag) string {
		return placeholder.Replace(a.Value, func(p placeholder.Placeholder) string { return replace(p, flag, env) })
	})
	return server
}
