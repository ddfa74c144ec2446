package install

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// Update plans to give an installed server other arguments and variables. The entry's other keys
// stay, and so does what launches the bridge, unless the server has a Command.
func (s System) Update(file File, server Server) (*Change, error) {
	if err := cmp.Or(server.checkText(), s.checkShareable(file, server)); err != nil {
		return nil, err
	}
	server, err := s.spell(file.Host, server)
	if err != nil {
		return nil, err
	}
	return s.plan(file, func(c *Change, doc *document.Document) (*document.Document, error) {
		u := &entryUpdate{system: s, file: file, name: server.Name, doc: doc}
		old := u.entry()
		l, found := s.tether().launchIn(old.words())
		if !found {
			return nil, errors.New(server.Name + " no longer runs " + Program)
		}
		if words := slices.Concat(s.launcherFor(file, l, server), server.Args); !slices.Equal(words, l.words) {
			u.setWords(words)
		}
		l, _ = s.tether().launchIn(u.entry().words())
		u.setVariables(file.Host.braced(s.launched(old.Server, l)).Env, server.Env)
		u.forward(server)
		if u.err == nil && u.doc != doc {
			c.Old, c.New = []Server{old.Server}, []Server{u.entry().Server}
		}
		if !old.disabled {
			c.Enabled = []Server{server}
		}
		return u.doc, u.err
	})
}

// launcherFor returns the words before the bridge's arguments. cmd goes, since it would read those as its own
// syntax, and so does an env whose values are out of date. A package runner goes once there are stored secrets:
// it could not use a proxy or a token by its reference, and may fetch a version that knows of none.
func (s System) launcherFor(file File, l launch, server Server) []string {
	wrapper, start := l.words[:l.from], l.words[l.from:l.to]
	if l.viaCmd() || slices.ContainsFunc(wrapper, func(word string) bool {
		name, value, assigns := strings.Cut(word, "=")
		wanted, set := server.Env[name]
		return assigns && (!set || wanted != value)
	}) {
		wrapper = nil
	}
	if server.Command != "" || len(start) > 1 && (l.viaCmd() || server.References() != nil) {
		start = []string{cmp.Or(server.Command, s.CommandFor(file.Shared))}
	}
	return slices.Concat(wrapper, start)
}

// An entryUpdate edits one entry step by step, since a document takes one edit of a node at a time.
type entryUpdate struct {
	system System
	file   File
	name   string
	doc    *document.Document
	err    error // the first; later steps do nothing
}

func (u *entryUpdate) entry() entry {
	for _, e := range u.system.entriesInUse(u.file, u.doc) {
		if e.Name == u.name {
			return e
		}
	}
	return entry{}
}

func (u *entryUpdate) apply(edits func(entry) []document.Edit) {
	if u.err != nil {
		return
	}
	if doc, err := u.doc.Apply(edits(u.entry())...); err != nil {
		u.err = err
	} else {
		u.doc = doc
	}
}

// setWords keeps the comments among the words, unless one of those can be changed only with the whole list, as a YAML alias.
func (u *entryUpdate) setWords(words []string) {
	if inPlace := *u; u.entry().args.Is(document.List) {
		if inPlace.changeEachWord(words); inPlace.err == nil {
			*u = inPlace
			return
		}
	}
	u.apply(func(e entry) []document.Edit { return e.setWords(words) })
}

// changeEachWord removes words where they stand and otherwise replaces them, since a document adds only at a list's end.
func (u *entryUpdate) changeEachWord(words []string) {
	for i, word := range words {
		for old := u.entry().words(); u.err == nil && i > 0 && len(old) > len(words) && old[i] != word; old = u.entry().words() {
			u.apply(func(e entry) []document.Edit { return []document.Edit{document.Remove(e.wordNodes()[i])} })
		}
		u.apply(func(e entry) []document.Edit {
			switch nodes := e.wordNodes(); {
			case i == len(nodes):
				return []document.Edit{document.Add(e.args, document.NewString(word))}
			case nodes[i].Text != word:
				return []document.Edit{document.Replace(nodes[i], document.NewString(word))}
			}
			return nil
		})
	}
	for u.err == nil && len(u.entry().words()) > len(words) {
		u.apply(func(e entry) []document.Edit { return []document.Edit{document.Remove(e.wordNodes()[len(words)])} })
	}
}

func (u *entryUpdate) setVariables(old, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if before, had := old[name]; had && before == env[name] {
			continue
		}
		setting := map[string]string{name: env[name]}
		u.err = cmp.Or(u.err, u.file.Host.checkLiteral(setting))
		u.apply(func(e entry) []document.Edit {
			if variables := variablesIn(e.holder); variables.Is(document.Object) {
				return put(variables, member(name, env[name]))
			}
			return put(e.holder, variablesIn(u.file.Host.layout.entry(Server{Env: setting})))
		})
	}
	for name := range old {
		if _, kept := env[name]; !kept {
			u.apply(func(e entry) []document.Edit {
				if setting := variablesIn(e.holder).Get(name); setting != nil {
					return []document.Edit{document.Remove(setting)}
				}
				return nil
			})
		}
	}
}

// forward adds to the variables that the entry asks its host to pass on, where hosts have such a list.
func (u *entryUpdate) forward(server Server) {
	for _, name := range u.file.Host.layout.entry(server).Get(forwardedKey).Items() {
		u.apply(func(e entry) []document.Edit {
			switch list := e.holder.Get(forwardedKey); {
			case e.forwards(name.Text):
				return nil
			case list != nil:
				return []document.Edit{document.Add(list, document.NewString(name.Text))}
			}
			return put(e.holder, document.NewStrings(name.Text).As(forwardedKey))
		})
	}
}

// put adds a member to an object, or replaces the one of its name.
func put(object, item *node) []document.Edit {
	if old := object.Get(item.Key); old != nil {
		return []document.Edit{document.Replace(old, item)}
	}
	return []document.Edit{document.Add(object, item)}
}
