package cli

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/placeholder"
	"github.com/mcp-tether/mcp-tether/internal/secret"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

const homeVariable = "MCP_TETHER_HOME"

// revealSecrets puts the stored secrets in the place of their references, in the arguments and in
// this process's environment. No flag or library then needs to know of references.
func revealSecrets(con *console, args []string) ([]string, error) {
	started := install.Server{Args: args, Env: map[string]string{}}
	for _, setting := range os.Environ() {
		if secret.References(setting) != nil {
			name, value, _ := strings.Cut(setting, "=")
			started.Env[name] = value
		}
	}
	revealed, err := newVault(con).reveal(started)
	if err != nil {
		return nil, err
	}
	return revealed.Args, setVariables(revealed.Env)
}

func setVariables(env map[string]string) error {
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// A vault is the secret stores of all entries, each of which may have a state folder of its own.
type vault struct {
	con    *console
	stores map[state.Dir]*secret.Store
}

func newVault(con *console) vault { return vault{con, map[state.Dir]*secret.Store{}} }

func (v vault) storeOf(server install.Server) (*secret.Store, error) {
	root, err := state.Locate(cmp.Or(server.Env[homeVariable], v.con.getenv(homeVariable)))
	if err == nil && v.stores[root] == nil {
		v.stores[root] = secret.Open(root)
	}
	return v.stores[root], err
}

func (v vault) reveal(server install.Server) (install.Server, error) {
	if server.References() == nil {
		return server, nil
	}
	store, err := v.storeOf(server)
	if err != nil {
		return server, err
	}
	return mapTexts(server, store.Reveal)
}

// mapTexts returns a copy with each argument and each variable's value changed, or else the server itself.
func mapTexts(server install.Server, change func(string) (string, error)) (_ install.Server, err error) {
	changed := server
	changed.Args, changed.Env = slices.Clone(server.Args), maps.Clone(server.Env)
	for i, arg := range server.Args {
		if changed.Args[i], err = change(arg); err != nil {
			return server, err
		}
	}
	for name, value := range server.Env {
		if changed.Env[name], err = change(value); err != nil {
			return server, err
		}
	}
	return changed, nil
}

// seal returns the server with references in the place of its secrets and of the values of the
// headers that were asked for. With inKeychain, secrets that it had before move there too.
func (v vault) seal(system install.System, server install.Server, asked []askedHeader, inKeychain bool) (install.Server, error) {
	store, err := v.storeOf(server)
	if err != nil {
		return server, err
	}
	keep := func(value string) string { return store.Add(value, inKeychain) }
	if inKeychain {
		server, err = mapTexts(server, func(value string) (string, error) {
			for _, reference := range secret.References(value) {
				revealed, err := store.Reveal(reference)
				if err != nil {
					return "", err
				}
				value = strings.ReplaceAll(value, reference, keep(revealed))
			}
			return value, nil
		})
	}
	var headers install.Arguments
	for _, header := range asked {
		headers = append(headers, install.Argument{Flag: "--header", Value: header.name + ": " + keep(header.value)})
	}
	server.Args = system.Flags.Merge(system.Flags.Split(server.Args), headers).Words()
	server = system.Seal(server, keep)
	// The bridge must look where the secrets are.
	if home := v.con.getenv(homeVariable); home != "" && server.References() != nil && server.Env[homeVariable] == "" {
		server.Env[homeVariable] = system.Absolute(home)
	}
	return server, err
}

// sealSuccessors stores the new value of a header whose old one was stored, however harmless it looks.
func (v vault) sealSuccessors(flags install.Grammar, server install.Server, added install.Arguments, inKeychain bool) (install.Arguments, error) {
	added, earlier := slices.Clone(added), flags.Split(server.Args).Only("--header")
	for i, a := range added {
		name, value, _ := strings.Cut(a.Value, ":")
		if value = strings.TrimSpace(value); value == "" || placeholder.All(value) != nil || !slices.ContainsFunc(earlier, func(old install.Argument) bool {
			return flags.Matches(old, a.Flag, a.Value) && secret.References(old.Value) != nil
		}) {
			continue
		}
		store, err := v.storeOf(server)
		if err != nil {
			return nil, err
		}
		added[i].Value = name + ": " + store.Add(value, inKeychain)
	}
	return added, nil
}

func (v vault) save(server install.Server) error {
	if server.References() == nil {
		return nil
	}
	store, err := v.storeOf(server)
	if err != nil {
		return err
	}
	return store.Save(server.References())
}

// sweep deletes those of the server's secrets that no host's file refers to, and counts them.
func (v vault) sweep(system install.System, server install.Server) (deleted int, err error) {
	store, err := v.storeOf(server)
	if err != nil {
		return 0, err
	}
	for _, reference := range system.Unused(server.References()) {
		found, err := store.Remove(reference)
		if err != nil {
			return deleted, err
		}
		if found {
			deleted++
		}
	}
	return deleted, nil
}
