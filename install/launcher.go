package install

import (
	"slices"
	"strings"
)

var (
	remotePackage = lazily(`^(?:npm:)?mcp-remote(?:@[^\s:/]+)?$`)
	remoteScript  = lazily(`bin[/\\]mcp-remote$|node_modules[/\\]mcp-remote[/\\]dist[/\\]proxy\.js$`)
	cmdSyntax     = lazily(`%[A-Za-z_]\w{2,}%|\^`)
	// loadsMore matches a runner's options that give mcp-remote variables, code or certificates.
	loadsMore = lazily(`^--(?:env|require|import|preload|node-options|cert)`)
)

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
		word := words[i]
		option, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) &&
			slices.Contains([]string{"-p", "--package", "--registry", "--cache", "--prefix", "--loglevel", "--userconfig"}, word) {
			i++
			value = words[i]
		}
		switch {
		case loadsMore().MatchString(word):
			return 0, false
		case option == "-p" || option == "--package":
			if !remotePackage().MatchString(value) && !strings.HasPrefix(value+"@", "node@") {
				return 0, false // a fork may have a program of the same name
			}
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
