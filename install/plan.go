package install

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// Install plans to add a server to a file. If the file has another entry of that name, the plan
// replaces it and lists it under Change.Old. An entry that runs the same is left as it is.
func (s System) Install(file File, server Server) (*Change, error) {
	if err := server.Check(); err != nil {
		return nil, err
	}
	if slices.Contains(file.Client.reserved, server.Name) {
		return nil, fmt.Errorf("%s keeps the name %q for itself: choose another", file.Client.Title, server.Name)
	}
	if secrets := server.secrets(); file.Shared && len(secrets) > 0 {
		return nil, fmt.Errorf("%s looks like a secret, and a project's file gets shared: "+
			"write a placeholder such as ${TOKEN} in single quotes, use --header-file, or leave out --project", secrets[0].where)
	}
	if hidden := filepath.Join(filepath.Dir(file.Path), file.Client.hides); file.Client.hides != "" && !file.Shared && exists(hidden) && !exists(file.Path) {
		return nil, fmt.Errorf("%s would stop reading %s if %s were created: convert it in %[1]s first, or use --project",
			file.Client.Title, hidden, filepath.Base(file.Path))
	}
	server, err := file.Client.adapt(server)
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

// RunsTether reports whether the server is this program, under its usual name or as the given command.
func (s Server) RunsTether(command string) bool {
	programs := []string{s.Command}
	if wrapper := programName(s.Command); wrapper == "cmd" || wrapper == "env" {
		programs = s.Args
	}
	return slices.ContainsFunc(programs, func(word string) bool { return word == command || programName(word) == Program })
}

func named(name string, collections ...*node) []entry {
	return slices.DeleteFunc(readEntries(collections...), func(e entry) bool { return e.Name != name })
}
