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
		var edits []document.Edit
		for _, e := range file.allEntries(doc.Root) {
			if !slices.ContainsFunc(e.words(), mentionsRemote().MatchString) || e.RunsTether(command) {
				continue
			}
			server, swap, err := e.migrate(command)
			if err == nil {
				err = check(server)
			}
			if err != nil {
				c.Skipped = append(c.Skipped, Skip{e.Name, err.Error()})
				continue
			}
			edits = append(edits, swap...)
			c.Old, c.New = append(c.Old, e.Server), append(c.New, server)
			if !e.disabled {
				c.Enabled = append(c.Enabled, server)
			}
		}
		return doc.Apply(edits...)
	})
}

var (
	mentionsRemote = lazily(`(?:^|[\s/\\:="'])mcp-remote(?:$|[\s@"']|\.cmd|\.exe|[/\\]dist[/\\])`)
	remotePackage  = lazily(`^(?:npm:)?mcp-remote(?:@[^\s:/]+)?$`)
	remoteScript   = lazily(`bin[/\\]mcp-remote$|node_modules[/\\]mcp-remote[/\\]dist[/\\]proxy\.js$`)
	cmdSyntax      = lazily(`%[A-Za-z_]\w{2,}%|\^`)
	shellSyntax    = lazily("[\"'`$%^&|;<>()*\\\\]")

	errUnknownLaunch = errors.New("its command is no known launcher of mcp-remote, but perhaps a shell, a container or a fork: change it by hand")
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

// findLauncher returns the range of words that does nothing but start mcp-remote.
// What stands before it has a purpose of its own, and stays.
func findLauncher(words []string) (from, to int, found bool) {
	if len(words) == 0 {
		return 0, 0, false
	}
	from = 1
	switch programName(words[0]) {
	case "cmd":
		for from < len(words) && len(words[from]) == len("/c") && words[from][0] == '/' {
			from++
		}
		to, found = skipRunner(words, from)
		if !slices.ContainsFunc(words, cmdSyntax().MatchString) {
			from = 0 // cmd was there only because npx is a batch file
		}
		return from, to, found
	case "env":
		for from < len(words) && strings.Contains(words[from], "=") {
			from++
		}
	default:
		from = 0
	}
	to, found = skipRunner(words, from)
	return from, to, found
}

// skipRunner returns the index of mcp-remote's first argument, if the words from start launch it.
func skipRunner(words []string, start int) (int, bool) {
	if start == len(words) {
		return 0, false
	}
	switch programName(words[start]) {
	case "mcp-remote":
		return start + 1, true
	case "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "deno", "node":
	default:
		return 0, false
	}
	for i := start + 1; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains([]string{"-p", "--package", "--registry", "--cache", "--prefix", "--loglevel", "--userconfig"}, word):
			i++
		case remotePackage().MatchString(word) || remoteScript().MatchString(word):
			if i+1 < len(words) && words[i+1] == "--" {
				i++
			}
			return i + 1, true
		case strings.HasPrefix(word, "-"):
		case !slices.Contains([]string{"dlx", "exec", "x", "run", "npx", "npx-cli.js"}, programName(word)):
			return 0, false
		}
	}
	return 0, false
}
