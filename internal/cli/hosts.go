package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
)

// allHosts is a value of --client.
const allHosts = "all"

// localSystem describes this machine to package install.
func localSystem(con *console) (install.System, error) {
	root, err := new(stateFlags).root(con)
	if err != nil {
		return install.System{}, err
	}
	system, err := install.Local(string(root))
	if err != nil {
		return system, err
	}
	system.Getenv = con.getenv
	system.Flags, err = grammarOf(&bridgeFlags{})
	return system, err
}

// hostsNamed takes "all" for the given hosts, and returns nil for no ids.
func hostsNamed(ids []string, all []install.Host) (hosts []install.Host, err error) {
	known := install.Hosts()
	for _, id := range ids {
		switch i := slices.IndexFunc(known, func(host install.Host) bool { return strings.EqualFold(host.ID, id) }); {
		case i >= 0:
			hosts = append(hosts, known[i])
		case strings.EqualFold(id, allHosts):
			hosts = append(hosts, all...)
		default:
			return nil, usageError{fmt.Errorf("%.40q is not a known host; those are %s", id, strings.Join(hostIDs(), ", "))}
		}
	}
	return hosts, nil
}

// hostFiles returns the existing files of the named hosts, or of all.
func hostFiles(system install.System, ids ...string) ([]install.File, error) {
	if len(ids) == 0 {
		ids = []string{allHosts}
	}
	hosts, err := hostsNamed(ids, install.Hosts())
	return system.Files(hosts), err
}

func hostIDs() (ids []string) {
	for _, host := range install.Hosts() {
		ids = append(ids, host.ID)
	}
	return ids
}

func hostsHelp() string {
	var help strings.Builder
	writeEntry(&help, "HOST is all, or one of", strings.Join(hostIDs(), ", "))
	return help.String()
}
