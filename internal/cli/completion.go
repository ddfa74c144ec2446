package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"
)

// completionCommand prints a shell's script. The script calls it again with the words typed so
// far, so the candidates always come from the grammar of the binary that is installed.
type completionCommand struct {
	Shell string   `arg:"" name:"SHELL" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
	Words []string `arg:"" optional:"" sep:"none" help:"The words after the program's name, up to the one to complete."`
}

const (
	bashCompletion = `_mcp_tether() {
  local IFS=$'\n'
  COMPREPLY=($(mcp-tether completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _mcp_tether mcp-tether
`
	zshCompletion = `#compdef mcp-tether
_mcp-tether() {
  local -a candidates
  candidates=(${(f)"$(mcp-tether completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a candidates || _files
}
if [[ $funcstack[1] == _mcp-tether ]]; then _mcp-tether; else compdef _mcp-tether mcp-tether; fi
`
	fishCompletion = `function __mcp_tether
    set -l current (commandline -ct)
    set -l words (commandline -opc)
    set -l candidates (mcp-tether completion fish -- $words[2..] "$current" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\n' $candidates
    else
        __fish_complete_path "$current"
    end
end
complete -c mcp-tether -f -a '(__mcp_tether)'
`
)

func (c *completionCommand) run(_ context.Context, con *console) error {
	if len(c.Words) == 0 {
		scripts := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
		_, err := io.WriteString(con.stdout, scripts[c.Shell])
		return err
	}
	before, current := c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]
	words, err := candidates(con, before, current)
	for _, word := range words {
		if strings.HasPrefix(word, current) {
			fmt.Fprintln(con.stdout, word)
		}
	}
	return err
}

// candidates returns none where the shell should offer files.
func candidates(con *console, before []string, current string) (words []string, err error) {
	chosen := bridgeCommand()
	for _, c := range commands() {
		if len(before) == 0 {
			words = append(words, c.name)
		} else if before[0] == c.name && !slices.Contains(before, "--") {
			chosen = c
		}
	}
	parser, err := grammar(chosen.new())
	if err != nil {
		return nil, err
	}
	known := parser.Model.Flags
	if chosen.name == "install" {
		bridge, err := grammar(&bridgeFlags{})
		if err != nil {
			return nil, err
		}
		known = append(known, bridge.Model.Flags...)
	}
	var flags []string
	for _, flag := range known {
		if !flag.Hidden {
			flags = append(flags, "--"+flag.Name)
		}
		if !flag.IsBool() && len(before) > 0 && before[len(before)-1] == "--"+flag.Name {
			return choices(flag.Value), nil
		}
	}
	if strings.HasPrefix(current, "-") {
		return append(flags, "--help", "--version"), nil
	}
	if chosen.name == "" || len(parser.Model.Positional) == 0 || flagsOf(parser).Split(before[1:]).Only("") != nil {
		return words, nil
	}
	if first := parser.Model.Positional[0]; first.Enum != "" {
		return choices(first), nil
	}
	return installedNames(con, slices.Contains(before, "--project"))
}

func choices(value *kong.Value) []string {
	if value.Tag.PlaceHolder == "HOST" {
		return append(hostIDs(), allHosts)
	}
	return strings.Fields(strings.ReplaceAll(value.Enum, ",", " "))
}

// installedNames leaves out those that would need quoting, since bash inserts a candidate as it is.
func installedNames(con *console, project bool) (names []string, err error) {
	inv, err := takeInventory(con)
	if err != nil {
		return nil, err
	}
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	}
	for _, entry := range inv.entries {
		if (project || inUserFile(entry)) && !strings.ContainsFunc(entry.Name, special) {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
