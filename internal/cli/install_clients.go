package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install"
)

// clientsNamed returns nil for no ids.
func clientsNamed(ids []string) (clients []install.Client, err error) {
	known := install.Clients()
	for _, id := range ids {
		i := slices.IndexFunc(known, func(client install.Client) bool { return strings.EqualFold(client.ID, id) })
		if i < 0 {
			return nil, usageError{fmt.Errorf("%.40q is not a known client; those are %s", id, clientIDs(", "))}
		}
		clients = append(clients, known[i])
	}
	return clients, nil
}

func clientIDs(separator string) string {
	var ids []string
	for _, client := range install.Clients() {
		ids = append(ids, client.ID)
	}
	return strings.Join(ids, separator)
}

func clientsHelp() string {
	var help strings.Builder
	writeEntry(&help, "CLIENT is one of", clientIDs(", "))
	return help.String()
}
