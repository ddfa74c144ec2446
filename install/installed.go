package install

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
	"github.com/mcp-tether/mcp-tether/internal/placeholder"
)

// An Installed server is an entry that runs mcp-tether, whoever wrote it.
type Installed struct {
	// Server has the bridge's own arguments and variables, without what launches it. Its Command is empty.
	Server
	File     File
	Dir      string // where the host starts it, if the entry says
	Disabled bool
	Local    bool // Claude Code keeps it in the user's file, for this project only
}

func (s System) tether() program { return program{Program, s.Commands} }

// RunsTether reports whether an entry's command starts this program.
func (s System) RunsTether(server Server) bool {
	_, found := s.tether().launchIn(server.words())
	return found
}

// Read returns a file's entries that run mcp-tether, and the names of the others.
// Of two entries with one name it returns the one that the host uses in this project.
func (s System) Read(file File) (ours []Installed, others []string, err error) {
	doc, err := file.parse()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	local := readEntries(localCollections(doc.Root, s.Project)...)
	for _, e := range s.entriesInUse(file, doc) {
		if l, found := s.tether().launchIn(e.words()); found {
			ours = append(ours, Installed{
				Server: file.Host.braced(s.launched(e.Server, l)), File: file, Dir: e.holder.Get("cwd").Value(), Disabled: e.disabled,
				Local: slices.ContainsFunc(local, func(other entry) bool { return other.node == e.node }),
			})
		} else {
			others = append(others, e.Name)
		}
	}
	return ours, others, nil
}

// Anchored returns the entry's server with the paths that are relative to its folder made absolute,
// so that it can be tried from here, and run by another host.
func (s System) Anchored(e Installed) Server {
	if filepath.IsAbs(e.Dir) && !e.File.Shared {
		s.Project = e.Dir
		e.Args = s.AbsoluteArgs(e.Args)
	}
	return e.Server
}

func (f File) parse() (*document.Document, error) {
	content, _, err := readConfig(f.Path)
	if err != nil {
		return nil, err
	}
	return document.Parse(f.syntax(), content)
}

func (s System) entriesInUse(file File, doc *document.Document) []entry {
	byName := map[string]entry{}
	for _, e := range readEntries(append(file.collections(doc.Root), localCollections(doc.Root, s.Project)...)...) {
		byName[e.Name] = e
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b entry) int { return cmp.Compare(a.Name, b.Name) })
}

// braced writes $NAME as ${NAME} where the host takes it so.
func (h Host) braced(server Server) Server {
	if !h.bareVariables {
		return server
	}
	brace := func(value string) string { return bareVariable().ReplaceAllString(value, "$${$1}") }
	for i, arg := range server.Args {
		server.Args[i] = brace(arg)
	}
	for name, value := range server.Env {
		server.Env[name] = brace(value)
	}
	return server
}

// ForAnyHost returns the server without the flag that belongs to its host.
func (s System) ForAnyHost(server Server) Server {
	_, rest := s.Flags.Split(server.Args).Partition(func(a Argument) bool { return a.Flag == answerWithinFlag })
	server.Args = rest.Words()
	return server
}

// ForHost adds the flag that belongs to the host, unless the server has it.
// It comes from an earlier entry that has it, else from the table of hosts.
func (s System) ForHost(host Host, server, earlier Server) Server {
	if s.Flags.Split(server.Args).Only(answerWithinFlag) != nil {
		return server
	}
	flag := s.Flags.Split(earlier.Args).Only(answerWithinFlag)
	if flag == nil && host.answerWithin != "" {
		flag = Arguments{{Flag: answerWithinFlag, Value: host.answerWithin}}
	}
	server.Args = slices.Concat(server.Args, flag.Words())
	return server
}

// Key is equal for servers that run the same bridge, however their hosts and authors spell that.
func (s System) Key(server Server) string {
	server = s.mapPlaceholders(s.ForAnyHost(server), func(p placeholder.Placeholder, _ Flag, _ map[string]string) string {
		if p.Variable == "" {
			return p.Text
		}
		return placeholder.Shell.Of(p.Variable + ":-" + p.Default)
	})
	arguments := s.Flags.Split(server.Args)
	slices.SortStableFunc(arguments, func(a, b Argument) int { return cmp.Compare(a.Flag, b.Flag) })
	key := fmt.Appendf(nil, "%q", server.Env)
	for _, a := range arguments {
		key = fmt.Appendf(key, " %q=%q", a.Flag, a.Value)
	}
	return string(key)
}
