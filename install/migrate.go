package install

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
	"github.com/mcp-tether/mcp-tether/internal/placeholder"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A Migration says how entries are moved over to mcp-tether.
type Migration struct {
	Command string
	// Native also converts entries with a URL, and those of supergateway and mcp-proxy.
	// Without it they are listed under Change.Native.
	Native bool
	// Check, if set, may object to the server that an entry would become.
	Check func(Server) error
}

// Migrate plans to make a file's mcp-remote entries run mcp-tether. The words that launch
// mcp-remote change, and the flag that belongs to the host is added. An entry that might stop working is left as it is, and listed under Change.Skipped.
func (s System) Migrate(file File, m Migration) (*Change, error) {
	return s.plan(file, func(c *Change, doc *document.Document) (*document.Document, error) {
		var swaps []swap
		for place, e := range file.allEntries(doc.Root) {
			var one swap
			var err error
			switch remote, isNative := readNative(e); {
			case s.RunsTether(e.Server):
				continue
			case e.mentionsRemote():
				one, err = s.swapLauncher(file.Host, e, m.Command)
			case !isNative:
				continue
			case !m.Native:
				c.Native = append(c.Native, e.Name)
				continue
			default:
				one, err = s.swapNative(file.Host, file.layoutOf(doc.Root), remote, e, m.Command)
			}
			if err == nil {
				err = s.checkCertificates(one.new)
			}
			if err == nil && m.Check != nil {
				err = m.Check(one.new)
			}
			if one.place = place; !c.skips(e, err) {
				swaps = append(swaps, s.forHost(file.Host, one))
			}
		}
		return c.applySwaps(doc, swaps)
	})
}

// A swap is the migration of one entry.
type swap struct {
	old   entry
	place int    // among the file's entries
	new   Server // as the bridge is started
	steps []step
}

// A step edits an entry as the steps before have left it. A document takes one edit of a node at a time.
type step func(entry) []document.Edit

func (s System) forHost(host Host, one swap) swap {
	had := len(one.new.Args)
	one.new = s.ForHost(host, one.new, Server{})
	for _, word := range one.new.Args[had:] {
		one.steps = append(one.steps, func(e entry) []document.Edit {
			return []document.Edit{document.Add(e.args, document.NewString(word))}
		})
	}
	return one
}

// takeSteps moves all the entries on together, since each round takes a parse.
func (f File) takeSteps(doc *document.Document, swaps ...swap) (_ *document.Document, err error) {
	for round := 0; err == nil && slices.ContainsFunc(swaps, func(one swap) bool { return round < len(one.steps) }); round++ {
		entries := f.allEntries(doc.Root)
		var edits []document.Edit
		for _, one := range swaps {
			if round < len(one.steps) {
				edits = append(edits, one.steps[round](entries[one.place])...)
			}
		}
		doc, err = doc.Apply(edits...)
	}
	return doc, err
}

func (c *Change) applySwaps(doc *document.Document, swaps []swap) (*document.Document, error) {
	edited, err := c.File.takeSteps(doc, swaps...)
	if err != nil { // find the entries at fault
		swaps = slices.DeleteFunc(swaps, func(one swap) bool {
			_, err := c.File.takeSteps(doc, one)
			return c.skips(one.old, err)
		})
		edited, err = c.File.takeSteps(doc, swaps...)
	}
	for _, one := range swaps {
		c.Old, c.New = append(c.Old, one.old.Server), append(c.New, one.new)
		if !one.old.disabled {
			c.Enabled = append(c.Enabled, one.new)
		}
	}
	return edited, err
}

// skips lists an entry under Skipped, if there is a reason.
func (c *Change) skips(e entry, reason error) bool {
	if reason != nil {
		c.Skipped = append(c.Skipped, Skip{e.Name, reason.Error()})
	}
	return reason != nil
}

var (
	remoteInText = lazily(`(?:^|[\s/\\:="'])mcp-remote(?:$|[\s@"']|\.cmd|\.exe|[/\\]dist[/\\])`)

	errUnknownLaunch = errors.New("its command is no known launcher of mcp-remote, but perhaps a shell, a script, a container, a fork " +
		"or a runner that loads more: put mcp-tether in the place of npx mcp-remote by hand")
)

// mentionsRemote also looks into a shell script that the entry runs.
func (e entry) mentionsRemote() bool {
	return slices.ContainsFunc(e.words(), func(word string) bool {
		if mayBeScript(word) {
			content, _ := text.ReadFile(word) // one that cannot be read mentions nothing
			word += " " + content
		}
		return remoteInText().MatchString(word)
	})
}

func mayBeScript(path string) bool {
	if !filepath.IsAbs(path) || !slices.Contains([]string{"", ".sh", ".cmd", ".bat", ".ps1"}, filepath.Ext(path)) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() <= text.MaxFileSize
}

func (s System) swapLauncher(host Host, e entry, command string) (swap, error) {
	l, found := mcpRemote.launchIn(e.words())
	switch {
	case !found:
		return swap{}, errUnknownLaunch
	case len(l.args()) == 0:
		return swap{}, errors.New("it gives mcp-remote no URL: add one, or remove the entry")
	case l.viaCmd() && !slices.ContainsFunc(l.args(), cmdSyntax().MatchString):
		l.from = 0 // cmd was there only because npx is a batch file
	}
	one := swap{old: e, new: s.launched(e.Server, l)}
	one.new.Command = command
	var prelude []string
	if l.viaCmd() && strings.Contains(command, " ") {
		prelude = cmdPrelude
	}
	one.steps = []step{func(e entry) []document.Edit {
		if l.split || prelude != nil {
			return e.setWords(slices.Concat(l.words[:l.from], prelude, []string{command}, l.args()))
		}
		nodes := e.wordNodes()
		edits := []document.Edit{document.Replace(nodes[l.from], document.NewString(command))}
		for _, launcher := range nodes[l.from+1 : l.to] {
			edits = append(edits, document.Remove(launcher))
		}
		return edits
	}}
	return one, s.checkVariables(host, e, Server{Args: l.args(), Env: one.new.Env})
}

// checkVariables finds a ${NAME} that would stop the bridge. mcp-remote sends it as it stands, and Codex leaves its header out.
func (s System) checkVariables(host Host, e entry, server Server) error {
	for _, a := range s.Flags.Split(server.Args) {
		for _, p := range placeholder.All(a.Value) {
			_, own := server.Env[p.Variable]
			inherited := s.Getenv(p.Variable) != "" && (!host.stripsEnv || e.forwards(p.Variable))
			var filled bool
			switch {
			case p.Text == placeholder.Shell.Of(p.Variable):
				filled = own || inherited
			case p.Default != "":
				filled = host.variables == placeholder.Shell
			default:
				filled = p.Variable == "" || p.Text == host.variables.Of(p.Variable)
			}
			if !filled && s.Flags[a.Flag].Expands {
				return fmt.Errorf("%s has %s, which %s may not fill in, and then %s would not start: "+
					"set the variable or drop what uses it, then migrate again", a.Flag, cmp.Or(p.Variable, p.Text), host.Title, Program)
			}
		}
	}
	return nil
}

func (s System) checkCertificates(server Server) error {
	const variable = "NODE_TLS_REJECT_UNAUTHORIZED"
	plainHTTP := slices.ContainsFunc(s.Flags.Split(server.Args).Only(""), func(a Argument) bool { return strings.HasPrefix(a.Value, "http://") })
	if server.Env[variable] == "0" && !plainHTTP {
		return errors.New(variable + "=0 turns certificate checks off, which " + Program + " never does: " +
			"add --ca-file with the server's certificate to the arguments, remove the variable, then migrate again")
	}
	return nil
}
