package install

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/install/internal/document"
)

var rounds = flag.Int("rounds", 100, "how many files of each syntax the round trip tries")

// A scribe writes config files in the many ways that people and programs do.
type scribe struct {
	*rand.Rand
	comments bool
	names    int
}

func (s *scribe) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *scribe) name() string {
	s.names++
	return fmt.Sprint("k", s.names)
}

// some returns up to three parts, with the special one among them unless it is "".
func (s *scribe) some(part func() string, special string) []string {
	var parts []string
	for range s.IntN(4) {
		parts = append(parts, part())
	}
	if special != "" {
		parts = append(parts, special)
		s.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	}
	return parts
}

// saved gives a text the ends of a real file.
func (s *scribe) saved(text string) string {
	text = strings.TrimRight(text, "\n") + s.pick("", "\n", "\n", "\n\n")
	return s.pick("", "", "\uFEFF") + strings.ReplaceAll(text, "\n", s.pick("\n", "\r\n"))
}

func (s *scribe) json(key string) string {
	step := s.pick("", "  ", "    ", "\t")
	gap := func(depth int) string {
		var comment string
		if s.comments {
			comment = s.pick("", "", "", " /* a, } */", " // \"b\": {,\n", "\n// é  \n")
		}
		if step == "" {
			return comment + s.pick("", " ")
		}
		return strings.TrimSuffix(comment, "\n") + s.pick("\n", "\n", "\n\n") + strings.Repeat(step, depth)
	}
	object := func(depth int, members []string) string {
		parts := []string{"{"}
		for i, member := range members {
			parts = append(parts, gap(depth+1), member)
			if i+1 < len(members) || s.comments && s.IntN(2) == 0 {
				parts = append(parts, s.pick(",", ",", " ,"))
			}
		}
		return strings.Join(parts, "") + s.pick(gap(depth), gap(depth), "") + "}"
	}
	member := func() string {
		return `"` + s.name() + `":` + s.pick(" 1.10", `"// \" }"`, " null", ` {"command": "x", "args": []}`, " [ {} ]")
	}
	special := s.pick("", `"`+key+`": null`, `"`+key+`": `+object(1, s.some(member, "")), `"`+key+`": `+object(1, s.some(member, "")))
	if s.IntN(20) == 0 {
		return gap(0)
	}
	return gap(0) + object(0, s.some(member, special)) + gap(0)
}

func (s *scribe) toml(key string) string {
	pair := func() string {
		return s.name() + s.pick(" = 1", `="#"  # c`, " = [\n  'a', # c\n]", " = '''\n["+key+".notes]\n'''", " = { a = 1 }") + s.pick("\n", "\n\n", "\n# c\n")
	}
	table := func() string {
		return s.pick("["+s.name()+"]", "[[list]]", "["+key+"."+s.name()+"] # c", "  [ \""+key+"\" . '"+s.name()+"' ]") + "\n" + strings.Join(s.some(pair, ""), "")
	}
	top := strings.Join(s.some(pair, ""), "")
	switch s.IntN(6) {
	case 0:
		return top + key + s.pick(" = {}", " = { }", " = { a = { command = 'x' } } # c") + "\n"
	case 1:
		return top + key + ".a.command = 'x'\n"
	}
	return top + strings.Join(s.some(table, s.pick("", "["+key+"]\n")), "")
}

func (s *scribe) yaml(key string, list bool) string {
	step := s.pick("  ", "    ")
	pair := func(indent string) string {
		name := s.name()
		value := s.pick(" 1", " é # c", " 'it''s'", "", " [a,\n  b]", " |\n  # text\n\n  more", " |+\n  kept\n", " >-\n  a\n  b", " a\n  b", "\n- a\n- b: c", " &"+name+" x")
		return name + ":" + strings.ReplaceAll(value, "\n", "\n"+indent) + "\n" + s.pick("", "", "\n", "# c\n", indent+"# c\n")
	}
	indent, empty, flow := step, " {}", " {a: {cmd: x}}"
	if list {
		indent, empty, flow = s.pick("", step), " []", " [{name: a}, ]"
	}
	entry := func() string {
		if list {
			return indent + "- name: " + s.name() + "\n" + indent + "  " + pair(indent+"  ")
		}
		return indent + s.name() + ":\n" + indent + step + pair(indent+step)
	}
	block := s.pick("\n", " # c\n") + strings.Join(s.some(entry, ""), "")
	special := key + ":" + s.pick(block, block, block, empty+"\n", empty+" # c\n", flow+"\n", " ~\n")
	return s.pick("", "", "---\n", "# c\n") + strings.Join(s.some(func() string { return pair("") }, s.pick("", special, special, special)), "")
}

func TestInstallThenUninstallRestoresTheBytes(t *testing.T) {
	for name, c := range map[string]struct {
		id    string
		write func(*scribe) string
	}{
		"JSON":         {"cursor", func(s *scribe) string { return s.json("mcpServers") }},
		"JSONC":        {"zed", func(s *scribe) string { s.comments = true; return s.json("context_servers") }},
		"TOML":         {"codex", func(s *scribe) string { return s.toml("mcp_servers") }},
		"YAML mapping": {"goose", func(s *scribe) string { return s.yaml("extensions", false) }},
		"YAML list":    {"continue", func(s *scribe) string { return s.yaml("mcpServers", true) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			system, file := userFile(t, c.id, "")
			for seed := range uint64(*rounds) {
				s := &scribe{Rand: rand.New(rand.NewPCG(seed, 1))}
				original := s.saved(c.write(s))
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Logf("the file was %q", original)
					must(t, os.RemoveAll(system.StateDir))
					write(t, file.Path, original)
					roundTrip(t, s, system, file, original)
				})
			}
		})
	}
}

func roundTrip(t *testing.T, s *scribe, system System, file File, original string) {
	server := example()
	server.Name = s.pick("notes", "no", "1-a")
	server.Args = append(server.Args, s.pick(`C:\a "b"`, "# ${input:a}: 'é' 😀", "\n\t\u2028\x7f", "", "true"))
	server.Env = map[string]string{s.pick("A", "a.b", "ON"): s.pick("1", "x y")}
	install(t, system, file, server)

	installed := read(t, file.Path)
	if strings.Contains(original, "\r\n") && strings.Count(installed, "\n") != strings.Count(installed, "\r\n") {
		t.Errorf("mixed line ends in %q", installed)
	}
	doc, err := document.Parse(file.syntax(), []byte(installed))
	must(t, err)
	if entries := named(server.Name, file.collections(doc.Root)...); len(entries) != 1 || !entries[0].RunsLike(server) {
		t.Errorf("the entry does not read back from %q", installed)
	}
	if install(t, system, file, server); read(t, file.Path) != installed {
		t.Errorf("a second install made %q of %q", read(t, file.Path), installed)
	}

	names := []string{server.Name}
	if server.Name = "second"; s.IntN(2) == 0 {
		install(t, system, file, server)
		names = append([]string{server.Name}, names...)
	}
	for _, name := range names {
		uninstall(t, system, file, name)
	}
	if got := read(t, file.Path); got != original {
		t.Errorf("after %q, uninstall left %q", installed, got)
	}
}

// A host or a person may edit the file in between, and the entries may go in any order.
func TestUninstallAfterOtherEdits(t *testing.T) {
	for id, original := range map[string]string{
		"vscode":   "{\n  // mine\n  \"servers\": {\n    \"a\": {} // why\n  }\n}\n",
		"codex":    "model = 'x' # mine\n",
		"goose":    "extensions:\n  a:\n    cmd: x # mine\n\nmodel: x\n",
		"continue": "mcpServers:\n- name: a # mine\n",
	} {
		s, file := userFile(t, id, original)
		second := example()
		second.Name = "second"
		install(t, s, file, example())
		install(t, s, file, second)
		write(t, file.Path, strings.Replace(read(t, file.Path), "mine", "ours", 1))
		uninstall(t, s, file, "notes")
		uninstall(t, s, file, "second")
		if got := read(t, file.Path); got != strings.Replace(original, "mine", "ours", 1) {
			t.Errorf("%s: got %q", id, got)
		}
	}
}
