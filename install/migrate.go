package install

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

// Migrate plans to make a file's mcp-remote entries run command instead. Only the words that
// launch mcp-remote change. An entry is listed under Change.Skipped, and left as it is, if it
// launches mcp-remote in an unknown way or if check objects to the server that it would become.
func (s System) Migrate(file File, command string, check func(Server) error) (*Change, error) {
	return s.plan(file, func(c *Change, doc *document.Document) (*document.Document, error) {
		var swaps []swap
		for _, e := range file.allEntries(doc.Root) {
			if !slices.ContainsFunc(e.words(), mentionsRemote().MatchString) || e.RunsTether(command) {
				continue
			}
			server, edits, err := e.migrate(command)
			if err == nil {
				err = check(server)
			}
			if !c.skips(e, err) {
				swaps = append(swaps, swap{e, server, edits})
			}
		}
		edited, err := applySwaps(doc, swaps...)
		if err != nil { // find the entries at fault, which takes a parse for each
			swaps = slices.DeleteFunc(swaps, func(one swap) bool {
				_, err := applySwaps(doc, one)
				return c.skips(one.old, err)
			})
			edited, err = applySwaps(doc, swaps...)
		}
		for _, one := range swaps {
			c.Old, c.New = append(c.Old, one.old.Server), append(c.New, one.new)
			if !one.old.disabled {
				c.Enabled = append(c.Enabled, one.new)
			}
		}
		return edited, err
	})
}

// A swap is the migration of one entry.
type swap struct {
	old   entry
	new   Server
	edits []document.Edit
}

func applySwaps(doc *document.Document, swaps ...swap) (*document.Document, error) {
	var edits []document.Edit
	for _, one := range swaps {
		edits = append(edits, one.edits...)
	}
	return doc.Apply(edits...)
}

// skips lists an entry under Skipped, if there is a reason.
func (c *Change) skips(e entry, reason error) bool {
	if reason != nil {
		c.Skipped = append(c.Skipped, Skip{e.Name, reason.Error()})
	}
	return reason != nil
}

var (
	mentionsRemote = lazily(`(?:^|[\s/\\:="'])mcp-remote(?:$|[\s@"']|\.cmd|\.exe|[/\\]dist[/\\])`)
	shellSyntax    = lazily("[\"'`$%^&|;<>(){}*~#\n\\\\]")

	errUnknownLaunch = errors.New("its command is no known launcher of mcp-remote, but perhaps a shell, a container, a fork or a runner that loads more: change it by hand")
)

// migrate returns the edits that swap an entry's launcher, and the bridge's own command line.
func (e entry) migrate(command string) (Server, []document.Edit, error) {
	words := e.words()
	from, to, found := findLauncher(words)
	if !found {
		return e.migrateLine(command)
	}
	nodes := append([]*node{e.command}, e.argNodes()...)
	edits := []document.Edit{document.Replace(nodes[from], document.NewString(command))}
	if to == len(words) {
		return Server{}, nil, errors.New("it gives mcp-remote no URL")
	}
	for _, launcher := range nodes[from+1 : to] {
		edits = append(edits, document.Remove(launcher))
	}
	server := Server{Name: e.Name, Command: command, Args: words[to:], Env: e.Env}
	for _, word := range words[:from] {
		if name, value, assigns := strings.Cut(word, "="); assigns {
			server.Env[name] = value
		}
	}
	return server, edits, nil
}

// migrateLine handles a command line in one string, as Cursor allows or as a shell is given it,
// provided that it needs nothing of the shell but splitting at blanks.
func (e entry) migrateLine(command string) (Server, []document.Edit, error) {
	words := e.words()
	line := words[len(words)-1]
	shell := len(words) == 3 && slices.Contains([]string{"cmd", "sh", "bash", "zsh"}, programName(words[0])) &&
		slices.Contains([]string{"/c", "-c"}, strings.ToLower(words[1]))
	fields := strings.Fields(line)
	from, to, found := findLauncher(fields)
	if !found || from > 0 || to == len(fields) || len(words) > 1 && !shell || shellSyntax().MatchString(line) {
		return Server{}, nil, errUnknownLaunch
	}
	server := Server{Name: e.Name, Command: command, Args: fields[to:], Env: e.Env}
	if len(e.argNodes()) < len(e.args.Items()) {
		return server, []document.Edit{document.Replace(e.args, document.NewStrings(server.words()...))}, nil
	}
	args := document.Add(e.node, document.NewStrings(server.Args...).As("args"))
	if e.args != nil {
		args = document.Replace(e.args, document.NewStrings(server.Args...))
	}
	return server, []document.Edit{document.Replace(e.command, document.NewString(command)), args}, nil
}
