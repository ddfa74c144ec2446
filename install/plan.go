package install

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// Install plans to add a server to a file. If the file has another entry of that name, the plan
// replaces it and lists it under Change.Old. An entry that runs the same is left as it is.
func (s System) Install(file File, server Server) (*Change, error) {
	if err := cmp.Or(server.Check(), s.checkShareable(file, server)); err != nil {
		return nil, err
	}
	if slices.Contains(file.Host.reserved, server.Name) {
		return nil, fmt.Errorf("%s keeps the name %q for itself: choose another", file.Host.Title, server.Name)
	}
	if hidden := filepath.Join(filepath.Dir(file.Path), file.Host.hides); file.Host.hides != "" && !file.Shared && exists(hidden) && !exists(file.Path) {
		return nil, fmt.Errorf("%s would stop reading %s if %s were created: convert it in %[1]s first, or use --project",
			file.Host.Title, hidden, filepath.Base(file.Path))
	}
	server, err := s.adapt(file.Host, server)
	if err != nil {
		return nil, err
	}
	return s.plan(file, func(c *Change, doc *document.Document) (*document.Document, error) {
		layout := file.layoutOf(doc.Root)
		existing := named(server.Name, doc.Root.Get(layout.key...))
		if len(existing) == 0 {
			c.New = []Server{server}
			edited, err := layout.add(doc, server)
			if err == nil {
				added := named(server.Name, edited.Root.Get(layout.key...))
				c.residue, _ = edited.Preview(document.Remove(added[0].node))
			}
			return edited, err
		}
		old := existing[len(existing)-1]
		if old.RunsLike(server) {
			if !old.disabled {
				c.Enabled = []Server{server}
			}
			return doc, nil
		}
		c.Old, c.New = []Server{old.Server}, []Server{server}
		return doc.Apply(document.Replace(old.node, layout.item(server)))
	})
}

// Uninstall plans to remove the entries of a name that satisfy removable, and lists the others
// under Change.Skipped. With project set it takes, from a user's file, only that project's entries.
func (s System) Uninstall(file File, name string, project bool, removable func(Server) bool) (*Change, error) {
	return s.plan(file, func(c *Change, doc *document.Document) (_ *document.Document, err error) {
		for err == nil { // a JSON file can have a name twice
			collections := file.collections(doc.Root)
			if project && !file.Shared {
				collections = localCollections(doc.Root, s.Project)
			}
			entries := named(name, collections...)
			i := slices.IndexFunc(entries, func(e entry) bool { return removable(e.Server) })
			if i < 0 {
				for range entries {
					c.Skipped = append(c.Skipped, Skip{name, "it does not run " + Program})
				}
				break
			}
			c.Old = append(c.Old, entries[i].Server)
			doc, err = doc.Apply(document.Remove(entries[i].node))
		}
		c.restores = true
		return doc, err
	})
}

// Snippet returns a config that holds only the server, for pasting into a host's file.
// A host that is not one of Hosts gets the JSON that most hosts read.
func (s System) Snippet(host Host, server Server) (string, error) {
	file, err := s.Target(host, false)
	if err != nil {
		file.Host.layout = under("mcpServers")
	} else if server, err = s.adapt(host, s.ForHost(host, server, Server{})); err != nil {
		return "", err
	}
	doc, err := document.Parse(file.syntax(), nil)
	if err == nil {
		doc, err = file.Host.layout.add(doc, server)
	}
	if err != nil {
		return "", err
	}
	return string(doc.Bytes()), nil
}

func (s System) adapt(host Host, server Server) (Server, error) {
	if err := host.checkLiteral(server.Env); err != nil {
		return server, err
	}
	return s.spell(host, server)
}

// checkShareable keeps secrets, and references that only this computer can follow, out of a project's file.
func (s System) checkShareable(file File, server Server) error {
	const advice = "and a project's file gets shared: write a placeholder such as ${TOKEN} in single quotes, use --header-file, or leave out --project"
	switch found := s.secrets(server); {
	case !file.Shared:
	case len(found) > 0:
		return fmt.Errorf("%s looks like a secret, %s", found[0].where, advice)
	case server.References() != nil:
		return fmt.Errorf("%s has a secret that is stored on this computer, %s", server.Name, advice)
	}
	return nil
}

func named(name string, collections ...*node) []entry {
	return slices.DeleteFunc(readEntries(collections...), func(e entry) bool { return e.Name != name })
}
