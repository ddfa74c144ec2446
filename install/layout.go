package install

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// A layout is the place and shape of entries within a file.
type layout struct {
	key   []string // leads to the collection of entries
	list  bool     // the collection is a list, and each entry has a "name"
	entry func(Server) *node
	// preamble holds the other keys that a file needs.
	preamble []*node
}

type node = document.Node

// under is the common layout: "command", "args" and "env", and any further members.
func under(key string, further ...*node) layout {
	return layout{key: []string{key}, entry: func(s Server) *node {
		return document.NewObject(slices.Concat(further, launchMembers(s, "command", "env"))...)
	}}
}

// bare is a layout without its wrapping key, which .mcp.json allows.
func bare(wrapped layout) *layout { return &layout{entry: wrapped.entry} }

func continueLayout() layout {
	return layout{
		key: []string{"mcpServers"}, list: true,
		preamble: []*node{member("name", "Local Config"), member("version", "1.0.0"), member("schema", "v1")},
		entry: func(s Server) *node {
			return document.NewObject(append([]*node{member("name", s.Name)}, launchMembers(s, "command", "env")...)...)
		},
	}
}

func opencodeLayout(toggle string, value bool, key ...string) layout {
	return layout{key: key, entry: func(s Server) *node {
		return document.NewObject(member("type", "local"), document.NewStrings(s.words()...).As("command"),
			environment(s).As("environment"), document.NewLiteral(value).As(toggle))
	}}
}

const forwardedKey = "env_vars"

// codexEntry names the variables that the arguments refer to, since Codex passes on no others.
func codexEntry(s Server) *node {
	var forwarded *node
	if names := s.Inherited(); len(names) > 0 {
		forwarded = document.NewStrings(names...).As(forwardedKey)
	}
	return document.NewObject(append(launchMembers(s, "command", "env"), forwarded)...)
}

func gooseEntry(s Server) *node {
	return document.NewObject(slices.Concat(
		[]*node{member("type", "stdio"), member("name", s.Name), member("description", ""), document.NewLiteral(true).As("enabled")},
		launchMembers(s, "cmd", "envs"),
		[]*node{document.NewLiteral(300).As("timeout")},
	)...)
}

func launchMembers(s Server, commandKey, envKey string) []*node {
	return []*node{member(commandKey, s.Command), document.NewStrings(s.Args...).As("args"), environment(s).As(envKey)}
}

// environment returns nil if the server has no variables.
func environment(s Server) *node {
	if len(s.Env) == 0 {
		return nil
	}
	var variables []*node
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		variables = append(variables, member(name, s.Env[name]))
	}
	return document.NewObject(variables...)
}

func member(key, value string) *node { return document.NewString(value).As(key) }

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
