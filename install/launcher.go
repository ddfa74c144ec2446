package install

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/placeholder"
)

// A program is something that entries start, by its name or through a package runner.
type program struct {
	name    string
	aliases []string // commands that start it under another name
}

var mcpRemote = program{name: "mcp-remote"}

// A launch is a command line that starts a program.
type launch struct {
	words []string
	// words[from:to] do nothing but start it. What stands before them is cmd or env, with their options.
	from, to int
	// split is set if the entry has some of the words in one string.
	split bool
}

func (l launch) args() []string { return l.words[l.to:] }

func (l launch) viaCmd() bool { return l.from > 0 && programName(l.words[0]) == "cmd" }

// cmdPrelude keeps a quote from being the first thing after /c. If it were, and an argument were
// quoted too, cmd would strip the first quote and the last.
var cmdPrelude = []string{"cd", ".", "&&"}

// launchIn finds the program in an entry's words, also where they are one string.
func (p program) launchIn(words []string) (launch, bool) {
	if strings.TrimSpace(words[0]) == "" {
		return launch{}, false
	}
	if l, found := p.launchInSplit(words); found {
		return l, true
	}
	split, plain := splitLine(words)
	l, found := p.launchInSplit(split)
	l.split = true
	return l, found && plain
}

func (p program) launchInSplit(words []string) (l launch, found bool) {
	if len(words) == 0 {
		return l, false
	}
	l.words = words
	switch programName(words[0]) {
	case "cmd":
		for l.from = 1; l.from < len(words) && len(words[l.from]) == len("/c") && words[l.from][0] == '/'; {
			l.from++
		}
		if rest := words[l.from:]; slices.Equal(rest[:min(len(rest), len(cmdPrelude))], cmdPrelude) {
			l.from += len(cmdPrelude)
		}
	case "env":
		for l.from = 1; l.from < len(words) && strings.Contains(words[l.from], "="); {
			l.from++
		}
	}
	l.to, found = p.skipRunner(words, l.from)
	return l, found
}

var (
	runners       = []string{"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "deno", "node", "uvx", "uv", "pipx"}
	runnerVerbs   = []string{"dlx", "exec", "x", "run", "tool", "npx", "npx-cli.js"}
	packageFlags  = []string{"-p", "--package", "--from"}
	runnerOptions = []string{"--registry", "--cache", "--prefix", "--loglevel", "--userconfig", "--python"}
	// loadsMore matches a runner's options that give the program variables, code or certificates.
	loadsMore = lazily(`^--(?:env|require|import|preload|node-options|cert)`)

	packageSpec = lazily(`^(?:npm:)?([\w-]+)(?:(?:@|==)[^\s:/]+)?$`)
	// script matches a package's program in a bin folder, or its main script unless the package has a scope.
	script = lazily(`bin[/\\]([\w-]+)$|(?:^|[/\\])[^@/\\]*[/\\]([\w-]+)[/\\]dist[/\\](?:proxy|index)\.js$`)
)

func (p program) isPackage(word string) bool {
	parts := packageSpec().FindStringSubmatch(word)
	return parts != nil && parts[1] == p.name
}

func (p program) isScript(word string) bool {
	parts := script().FindStringSubmatch(word)
	return parts != nil && parts[1]+parts[2] == p.name
}

// skipRunner returns the index of the program's first argument, if the words from start launch it.
func (p program) skipRunner(words []string, start int) (int, bool) {
	switch {
	case start == len(words):
		return 0, false
	case programName(words[start]) == p.name || slices.Contains(p.aliases, words[start]) || p.isScript(words[start]):
		// In "npx -p x /bin/mcp-remote", the last word only looks like the end of a path.
		return start + 1, !runnerInLine(words[start])
	case !slices.Contains(runners, programName(words[start])):
		return 0, false
	}
	for i := start + 1; i < len(words); i++ {
		word := words[i]
		option, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) && (slices.Contains(packageFlags, word) || slices.Contains(runnerOptions, word)) {
			i++
			value = words[i]
		}
		switch {
		case loadsMore().MatchString(word):
			return 0, false
		case slices.Contains(packageFlags, option):
			if !p.isPackage(value) && !(program{name: "node"}).isPackage(value) {
				return 0, false // a fork may have a program of the same name
			}
		case p.isPackage(word) || p.isScript(word):
			if i+1 < len(words) && words[i+1] == "--" {
				i++
			}
			return i + 1, true
		case !strings.HasPrefix(word, "-") && !slices.Contains(runnerVerbs, programName(word)):
			return 0, false
		}
	}
	return 0, false
}

func runnerInLine(command string) bool {
	first, _, more := strings.Cut(strings.TrimSpace(command), " ")
	return more && slices.Contains(runners, programName(first))
}

var (
	lineWord   = lazily(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	quotedPart = lazily(`"([^"]*)"|'([^']*)'`)
	// These match what only a shell can do, outside quotes and within double quotes.
	shellSyntax       = lazily("[\"'`$%^&|;<>(){}*~#\n\\\\]")
	quotedShellSyntax = lazily("[`$%\\\\]")
	// operators is what shows that a host's own one-string command is meant for a shell.
	operators = lazily("[\"'`|;<>\n]|\\$\\(|\\s&")
)

// splitLine splits a command that is one string, as Cursor allows or as a shell is given it.
// It is plain if that needs nothing of a shell but splitting at blanks and dropping quotes.
func splitLine(words []string) (split []string, plain bool) {
	line, rest := words[0], words[1:]
	plain = !operators().MatchString(quotedPart().ReplaceAllString(line, ""))
	if len(words) == 3 && slices.Contains([]string{"cmd", "sh", "bash", "zsh"}, programName(words[0])) &&
		slices.Contains([]string{"/c", "-c"}, strings.ToLower(words[1])) {
		line, rest = words[2], nil
		plain = !shellSyntax().MatchString(quotedPart().ReplaceAllString(line, "")) &&
			!quotedShellSyntax().MatchString(quotedPart().ReplaceAllString(line, "$1"))
	}
	for _, word := range lineWord().FindAllString(line, -1) {
		split = append(split, quotedPart().ReplaceAllString(word, "$1$2"))
	}
	return append(split, rest...), plain
}

var (
	cmdVariable = lazily(`%([A-Za-z_]\w*)%`)
	cmdEscape   = lazily(`\^(.)`)
	// cmdSyntax does not take the %C3% of a URL for a variable.
	cmdSyntax = lazily(`%[A-Za-z_]\w{2,}%|\^`)
)

// launched returns the arguments and variables that the program gets, once env or cmd has done its
// part. A %NAME% becomes ${NAME}.
func (s System) launched(e Server, l launch) Server {
	server := Server{Name: e.Name, Args: slices.Clone(l.args()), Env: map[string]string{}}
	maps.Copy(server.Env, e.Env)
	for _, word := range l.words[:l.from] {
		if name, value, assigns := strings.Cut(word, "="); assigns {
			server.Env[name] = value
		}
	}
	if !l.viaCmd() {
		return server
	}
	for i, arg := range server.Args {
		if !strings.ContainsAny(arg, " \t\"") { // any other arrives in quotes, where ^ is itself
			arg = cmdEscape().ReplaceAllString(arg, "$1")
		}
		server.Args[i] = cmdVariable().ReplaceAllStringFunc(arg, func(found string) string {
			if name := strings.Trim(found, "%"); server.Env[name] != "" || s.Getenv(name) != "" {
				return placeholder.Shell.Of(name)
			}
			return found
		})
	}
	return server
}
