package install

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// An entry is a server as it stands in a file, in any host's shape.
type entry struct {
	Server
	node     *node
	holder   *node // has the command: the node, or a member of it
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
	e := entry{node: n, holder: holder, command: cmp.Or(holder.Get("command"), holder.Get("cmd"), holder.Get("path")), args: holder.Get("args")}
	if e.command.Is(document.List) && len(e.command.Items()) > 0 {
		e.command, e.args = e.command.Items()[0], e.command
	}
	e.Name, e.Command = cmp.Or(n.Key, n.Get("name").Value()), e.command.Value()
	for _, arg := range e.argNodes() {
		e.Args = append(e.Args, arg.Text)
	}
	e.Env = map[string]string{}
	for _, setting := range variablesIn(holder).Items() {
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

func (e entry) wordNodes() []*node { return append([]*node{e.command}, e.argNodes()...) }

func variablesIn(holder *node) *node {
	return cmp.Or(holder.Get("env"), holder.Get("envs"), holder.Get("environment"))
}

// forwards reports whether the entry asks its host to pass a variable on.
func (e entry) forwards(name string) bool {
	return slices.ContainsFunc(e.holder.Get(forwardedKey).Items(), func(item *node) bool { return item.Text == name })
}

// setWords returns the edits that give the entry another command line.
func (e entry) setWords(words []string) []document.Edit {
	if len(e.argNodes()) < len(e.args.Items()) {
		return []document.Edit{document.Replace(e.args, document.NewStrings(words...))}
	}
	edits := put(e.holder, document.NewStrings(words[1:]...).As("args"))
	if words[0] != e.Command {
		edits = append(edits, document.Replace(e.command, document.NewString(words[0])))
	}
	return edits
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
	c := f.Host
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
	return slices.Compact([]*node{root.Get(f.Host.layout.key...), root.Get(f.layoutOf(root).key...)})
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
