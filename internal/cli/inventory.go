package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// An inventory is what hosts' config files hold, which is the only record of what is installed.
type inventory struct {
	con     *console
	system  install.System
	vault   vault
	entries []install.Installed
	foreign []string // the names of entries that run something else
	errs    []error  // of files that cannot be read
}

// takeInventory reads the files of the named hosts, or of all.
func takeInventory(con *console, hosts ...string) (*inventory, error) {
	system, err := localSystem(con)
	if err != nil {
		return nil, err
	}
	files, err := hostFiles(system, hosts...)
	inv := &inventory{con: con, system: system, vault: newVault(con)}
	for _, file := range files {
		ours, foreign, err := system.Read(file)
		if inv.entries, inv.foreign = append(inv.entries, ours...), append(inv.foreign, foreign...); err != nil {
			inv.errs = append(inv.errs, err)
		}
	}
	return inv, err
}

// A namedServer is the entries of one name that run the same bridge, all in user files or all in project files.
type namedServer []install.Installed

func (s namedServer) hosts() (ids []string) {
	for _, entry := range s {
		ids = append(ids, entry.File.Host.ID)
	}
	return slices.Compact(ids)
}

func (s namedServer) disabled() bool {
	return !slices.ContainsFunc(s, func(entry install.Installed) bool { return !entry.Disabled })
}

// servers groups the wanted entries, in the order of their names.
func (inv *inventory) servers(wanted func(install.Installed) bool) (servers []namedServer) {
	places := map[string]int{}
	for _, entry := range inv.entries {
		if !wanted(entry) {
			continue
		}
		key := fmt.Sprintf("%q %t %q %s", entry.Name, entry.File.Shared, entry.Dir, bridgeKey(inv.system, inv.vault, entry.Server))
		if _, seen := places[key]; !seen {
			places[key], servers = len(servers), append(servers, nil)
		}
		servers[places[key]] = append(servers[places[key]], entry)
	}
	slices.SortStableFunc(servers, func(a, b namedServer) int { return cmp.Compare(a[0].Name, b[0].Name) })
	return servers
}

// bridgeKey is equal for entries that run the same bridge, whether they hold a secret or refer to it.
func bridgeKey(system install.System, secrets vault, server install.Server) string {
	server, _ = secrets.reveal(server) // the reference stands in for a secret that is missing
	return system.Key(server)
}

func anyEntry(install.Installed) bool { return true }

func inUserFile(entry install.Installed) bool { return !entry.File.Shared }

// find returns the entry of a name. A project's file comes with a repository and can hold a command,
// so it counts only with project, and then goes first. chooser is the flag that picks a host.
func (inv *inventory) find(name string, project bool, chooser string) (install.Installed, error) {
	in := func(shared bool) []namedServer {
		return inv.servers(func(entry install.Installed) bool { return entry.Name == name && entry.File.Shared == shared })
	}
	found, inProject := in(false), in(true)
	if project && inProject != nil {
		found = inProject
	}
	var hosts []string
	for _, server := range found {
		hosts = append(hosts, strings.Join(server.hosts(), " and "))
	}
	switch hosts = slices.Compact(hosts); {
	case len(hosts) == 1: // of one host's files, the first is its main one
		return found[0][0], nil
	case len(hosts) > 1:
		return install.Installed{}, fmt.Errorf("%s differs between hosts (%s): choose one with %s", name, strings.Join(hosts, "; "), chooser)
	case inProject != nil:
		return install.Installed{}, fmt.Errorf("%s is only in a project's file, whose flags can run commands: if you trust %s, add --project", name, inProject[0][0].File.Path)
	}
	return install.Installed{}, inv.unknown(name)
}

func (inv *inventory) unknown(name string) error {
	if slices.Contains(inv.foreign, name) {
		return fmt.Errorf("the entry %s does not run %s: %[2]s migrate --native converts one for a remote server", name, program)
	}
	message := fmt.Sprintf("%.60q is neither an installed server nor a URL that starts with https://", startOf(name))
	var names []string
	for _, entry := range inv.entries {
		names = append(names, entry.Name)
	}
	if advice := text.Suggest(name, names); advice != "" || inv.errs == nil {
		return errors.New(message + cmp.Or(advice, " (see "+program+" list)"))
	}
	return fmt.Errorf("%w; so it is not known whether %.60q is installed", errors.Join(inv.errs...), startOf(name))
}

// A startedEntry is an entry as the bridge would see it.
type startedEntry struct {
	flags *bridgeFlags
	con   *console // with its variables
	url   *url.URL
	dir   state.Dir
}

// inspect reads an entry's flags. It opens none of the files that they name.
func (inv *inventory) inspect(entry install.Installed) (e startedEntry, err error) {
	server, err := inv.vault.reveal(entry.Server)
	if err != nil {
		return e, err
	}
	server, _ = inv.system.Resolve(server)
	if e.flags, err = parseBridgeFlags(server.Args); err != nil {
		return e, err
	}
	if e.url, err = serverURL(e.flags.URL, true); err != nil {
		return e, err
	}
	e.con = inv.con.withVariables(server.Env)
	root, err := e.flags.root(e.con)
	e.dir = root.Server(e.url.String()).Account(e.flags.Account)
	return e, err
}
