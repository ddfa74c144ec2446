package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// An entry is a server as it stands in a file, in any host's shape.
type entry struct {
	Server
	node     *node
	command  *node // a String
	args     *node // a List, which in opencode's shape starts with command; or nil
	disabled bool
}

func readEntry(n *node) entry {
	holder := n
	for _, key := range []string{"command", "transport"} { // older Zed, and Cline
		if n.Get(key).Is(document.Object) {
			holder = n.Get(key)
		}
	}
	e := entry{node: n, command: cmp.Or(holder.Get("command"), holder.Get("cmd"), holder.Get("path")), args: holder.Get("args")}
	if e.command.Is(document.List) && len(e.command.Items()) > 0 {
		e.command, e.args = e.command.Items()[0], e.command
	}
	e.Name, e.Command = cmp.Or(n.Key, n.Get("name").Value()), e.command.Value()
	for _, arg := range e.argNodes() {
		e.Args = append(e.Args, arg.Text)
	}
	e.Env = map[string]string{}
	for _, setting := range cmp.Or(holder.Get("env"), holder.Get("envs"), holder.Get("environment")).Items() {
		e.Env[setting.Key] = setting.Text
	}
	e.disabled = n.Get("disabled").Value() == "true" || n.Get("enabled").Value() == "false"
	return e
}

func (e entry) argNodes() []*node {
	items := e.args.Items()
	if len(items) > 0 && items[0] == e.command {
		return items[1:]
	}
	return items
}

func isEntry(n *node) bool {
	return n.Get("type").Is(document.String) || n.Get("url").Is(document.String) || readEntry(n).Command != ""
}

func readEntries(collections ...*node) []entry {
	var entries []entry
	for _, collection := range collections {
		for _, item := range collection.Items() {
			entries = append(entries, readEntry(item))
		}
	}
	return entries
}

// layoutOf returns the layout that a file has, or should get.
func (f File) layoutOf(root *node) layout {
	c := f.Client
	if c.newer == nil {
		return c.layout
	}
	collection := root.Get(c.newer.key...)
	if collection == root {
		if f.Shared && root.Get(c.layout.key...) == nil && slices.ContainsFunc(root.Items(), isEntry) {
			return *c.newer
		}
	} else if collection.Is(document.Object) && !isEntry(collection) {
		return *c.newer
	}
	return c.layout
}

// collections returns what holds a file's entries. opencode can have both of its layouts at once.
func (f File) collections(root *node) []*node {
	return slices.Compact([]*node{root.Get(f.Client.layout.key...), root.Get(f.layoutOf(root).key...)})
}

func (f File) allEntries(root *node) []entry {
	return readEntries(append(f.collections(root), localCollections(root, "")...)...)
}

// localCollections returns the entries that Claude Code keeps in the user's file for single
// projects: those of one project, or of all if that is "".
func localCollections(root *node, project string) []*node {
	var collections []*node
	for _, settings := range root.Get("projects").Items() {
		if project == "" || strings.ReplaceAll(settings.Key, `\`, "/") == strings.ReplaceAll(project, `\`, "/") {
			collections = append(collections, settings.Get("mcpServers"))
		}
	}
	return collections
}

func (l layout) item(server Server) *node {
	if l.list {
		return l.entry(server)
	}
	return l.entry(server).As(server.Name)
}

// wrap puts an item into its collection, and that under the given keys.
func (l layout) wrap(item *node, keys []string) *node {
	wrapped := document.NewObject(item)
	if l.list {
		wrapped = document.NewList(item)
	}
	for _, key := range slices.Backward(keys) {
		wrapped = document.NewObject(wrapped.As(key))
	}
	return wrapped
}

// add appends an entry, and makes the keys above it that are missing.
func (l layout) add(doc *document.Document, server Server) (*document.Document, error) {
	if len(doc.Root.Items()) == 0 {
		for _, required := range l.preamble {
			var err error
			if doc, err = doc.Apply(document.Add(doc.Root, required)); err != nil {
				return nil, err
			}
		}
	}
	parent, missing := doc.Root, l.key
	for len(missing) > 0 && parent.Get(missing[0]) != nil {
		parent, missing = parent.Get(missing[0]), missing[1:]
	}
	switch wrapped := l.wrap(l.item(server), missing); parent.Kind {
	case document.Null:
		return doc.Apply(document.Replace(parent, wrapped))
	case wrapped.Kind:
		return doc.Apply(document.Add(parent, wrapped.Items()[0]))
	default:
		return nil, doc.ErrorAt(parent, fmt.Errorf("%s does not hold servers in the way that this host expects", parent.Key))
	}
}

// Snippet returns a config that holds only the server, for pasting into a host's file.
// The zero Client gives the JSON that most hosts read.
func Snippet(client Client, server Server) (_ string, err error) {
	file := File{Client: client}
	if client.ID == "" {
		file.Client.layout = under("mcpServers")
	} else {
		file.Path = client.user[0]
		if server, err = client.adapt(server); err != nil {
			return "", err
		}
	}
	doc, err := document.Parse(file.syntax(), nil)
	if err == nil {
		doc, err = file.Client.layout.add(doc, server)
	}
	if err != nil {
		return "", err
	}
	return string(doc.Bytes()), nil
}
