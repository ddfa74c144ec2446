package document

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func mustParse(t *testing.T, syntax Syntax, content string) *Document {
	t.Helper()
	doc, err := Parse(syntax, []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func sample() *Node {
	return NewObject(NewString("/bin/x").As("cmd"), NewStrings("a", "b c").As("args"))
}

func TestEdits(t *testing.T) {
	add := func(root *Node) Edit { return Add(root.Get("s"), sample().As("new")) }
	remove := func(root *Node) Edit { return Remove(root.Get("s", "old")) }
	replace := func(root *Node) Edit { return Replace(root.Get("s", "old"), sample()) }
	shift := func(root *Node) Edit { return Remove(root.Get("s").Items()[0]) }
	for _, c := range []struct {
		name          string
		syntax        Syntax
		edit          func(*Node) Edit
		before, after string
	}{
		{
			"JSON keeps a comment with its line",
			JSON{},
			add,
			"{\n\t\"s\": {\n\t\t\"a\": 1 // why\n\t}\n}",
			"{\n\t\"s\": {\n\t\t\"a\": 1, // why\n\t\t\"new\": {\n\t\t\t\"cmd\": \"/bin/x\",\n\t\t\t\"args\": [\"a\", \"b c\"]\n\t\t}\n\t}\n}",
		},
		{
			"JSON follows trailing commas and CRLF",
			JSON{},
			add,
			"\uFEFF{\r\n \"s\": {\r\n  \"a\": 1,\r\n },\r\n}\r\n",
			"\uFEFF{\r\n \"s\": {\r\n  \"a\": 1,\r\n  \"new\": {\r\n   \"cmd\": \"/bin/x\",\r\n   \"args\": [\"a\", \"b c\"]\r\n  },\r\n },\r\n}\r\n",
		},
		{"JSON on one line stays so", JSON{}, add, `{"s":{"a":1}}`, `{"s":{"a":1, "new": {"cmd": "/bin/x", "args": ["a", "b c"]}}}`},
		{"JSON loses the comma before the last", JSON{}, remove, "{\"s\": {\n  \"a\": 1, // one\n  // two\n  \"old\": 2\n}}", "{\"s\": {\n  \"a\": 1 // one\n  // two\n}}"},
		{"JSON keeps a comment in a list", JSON{}, shift, `{"s": ["-y" /* why */, "b"]}`, `{"s": [/* why */ "b"]}`},
		{"TOML appends a table", TOML{}, add, "[s.a]\nx = 1 # why\n", "[s.a]\nx = 1 # why\n\n[s.new]\ncmd = \"/bin/x\"\nargs = [\"a\", \"b c\"]\n"},
		{"TOML fills an inline table", TOML{}, add, "s = {}\n", "s = {new = {cmd = \"/bin/x\", args = [\"a\", \"b c\"]}}\n"},
		{
			"TOML removes scattered tables",
			TOML{},
			remove,
			"a = '''\n[s.old]\n'''\n\n[s.\"old\"]\nx = [\n 1,\n]\n\n# next\n[t]\n\n[s.old.env]\nk = 1\n",
			"a = '''\n[s.old]\n'''\n\n# next\n[t]\n",
		},
		{"TOML replaces in place", TOML{}, replace, "[s.old]\nx = 1\n[t]\n", "[s.old]\ncmd = \"/bin/x\"\nargs = [\"a\", \"b c\"]\n[t]\n"},
		{"TOML replaces dotted keys", TOML{}, replace, "[s]\nold.x = 1\nold.y = 2\nz = 3\n", "[s]\nold = {cmd = \"/bin/x\", args = [\"a\", \"b c\"]}\nz = 3\n"},
		{"YAML adds before the next key's comment", YAML{}, add, "s:\n    a: 1\n\n# next\nt: 2\n", "s:\n    a: 1\n    new:\n      cmd: \"/bin/x\"\n      args: [a, \"b c\"]\n\n# next\nt: 2\n"},
		{"YAML opens an empty flow", YAML{}, add, "s: {} # why\n", "s: # why\n  new:\n    cmd: \"/bin/x\"\n    args: [a, \"b c\"]\n"},
		{"YAML leaves a final block scalar last", YAML{}, add, "s:\n  a: |\n    x", "s:\n  new:\n    cmd: \"/bin/x\"\n    args: [a, \"b c\"]\n  a: |\n    x"},
		{"YAML has a directive and a tab on a blank line", YAML{}, add, "%YAML 1.2\n---\ns:\n  a: 1\n\t\nt: 2\n", "%YAML 1.2\n---\ns:\n  a: 1\n  new:\n    cmd: \"/bin/x\"\n    args: [a, \"b c\"]\n\t\nt: 2\n"},
		{"YAML keeps the spaces after a last block", YAML{}, add, "s:\n  a: |\n    x\n      \n", "s:\n  new:\n    cmd: \"/bin/x\"\n    args: [a, \"b c\"]\n  a: |\n    x\n      \n"},
		{"YAML lines up with an explicit key", YAML{}, add, "s:\n  ? a\n  : 1\n", "s:\n  ? a\n  : 1\n  new:\n    cmd: \"/bin/x\"\n    args: [a, \"b c\"]\n"},
		{"YAML leaves an empty key last", YAML{}, add, "s: {a: 1, ? }", "s: {new: {cmd: \"/bin/x\", args: [a, \"b c\"]}, a: 1, ? }"},
		{"YAML leaves no null behind", YAML{}, remove, "s: # why\n  old: |\n    # text\nt: 1\n", "s: {} # why\nt: 1\n"},
		{"YAML shifts an unindented list", YAML{}, shift, "s:\n- -y\n# why\n- b\n", "s:\n# why\n- b\n"},
		{"YAML replaces a block", YAML{}, replace, "s:\n  old:\n    é: 1\n  b: 2\n", "s:\n  old:\n    cmd: \"/bin/x\"\n    args: [a, \"b c\"]\n  b: 2\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			doc := mustParse(t, c.syntax, c.before)
			edited, err := doc.Apply(c.edit(doc.Root))
			if err != nil {
				t.Fatal(err)
			}
			if got := string(edited.Bytes()); got != c.after {
				t.Errorf("got\n%s\nwant\n%s", got, c.after)
			}
		})
	}
}

func TestEditsThatWouldReachThroughAnAnchorAreRefused(t *testing.T) {
	doc := mustParse(t, YAML{}, "a: &shared\n  cmd: npx\nb:\n  <<: *shared\nc: *shared\n")
	for name, edit := range map[string]Edit{
		"change the anchor": Replace(doc.Root.Get("a", "cmd"), NewString("x")),
		"remove the anchor": Remove(doc.Root.Get("a")),
		"change an alias":   Replace(doc.Root.Get("c", "cmd"), NewString("x")),
	} {
		if _, err := doc.Apply(edit); !errors.Is(err, ErrUnsafeEdit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestErrorsNameLineAndColumn(t *testing.T) {
	for _, c := range []struct {
		syntax        Syntax
		content, want string
	}{
		{JSON{}, "{\n  \"é\": 1 \"b\": 2\n}", "line 2, column 10: expected a comma or }"},
		{JSON{}, "\uFEFF{\r\n  \"a\": \"C:\\Users\"}", `line 2, column 11: expected a valid escape`},
		{JSON{}, "{\"a\": secret}", "line 1, column 7: expected a value"},
		{JSON{}, "{} /* open", "line 1, column 4: expected */"},
		{JSON{}, "\n[]", "line 2, column 1: expected keys and values"},
		{JSON{}, strings.Repeat("[", 1<<20), "line 1, column 1001: expected at most 1000 levels"},
		{JSON{}, "\xff\xfe{\x00}\x00", "line 1, column 1: the file is UTF-16"},
		{TOML{}, "a = 1\nb = ?\n", "line 2, column 5: "},
		{TOML{}, "[a]\nx = 1\n\n[a]\n", `line 4, column 2: "a" is already defined`},
		{TOML{}, "a = 1979-13-01", "line 1, column 5: expected a valid number or date"},
		{YAML{}, "a:\n  b: 1\n  c: 2\n d: 3\n", "line 4, column 2: did not find expected key"},
		{YAML{}, "a: 1\nb:\n\t- c\n", "line 3, column 1: found character"},
		{YAML{}, "a: 1\nb: 2\na: 3\n", `line 3, column 1: "a" is already defined`},
		{YAML{}, "a: &a [1, *a]\n", "line 1, column 11: aliases loop"},
		{YAML{}, "a: 1\n---\nb: 2\n", "line 2, column 1: expected one YAML document"},
	} {
		if _, err := Parse(c.syntax, []byte(c.content)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %s", c.content, err, c.want)
		}
	}
}

func BenchmarkParseManyKeys(b *testing.B) {
	for syntax, member := range map[Syntax]string{TOML{}: "[projects.p%d]\nn = 1\n", YAML{}: "p%d:\n  n: 1\n"} {
		var content []byte
		for i := range 50_000 {
			content = fmt.Appendf(content, member, i)
		}
		b.Run(fmt.Sprintf("%T", syntax), func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse(syntax, content); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAnEarlierVersionHidesNoFault(t *testing.T) {
	earlier, err := Parse(JSON{}, []byte(`{"a": [1, 2], "b": {}}`))
	if err != nil {
		t.Fatal(err)
	}
	for content, valid := range map[string]bool{
		`{"a": [1, 2], "b": {"c": 1}, "d": []}`: true,
		`{"a": [1, 2 3], "b": {}}`:              false,
		`{"a": [1, 2]], "b": {}}`:               false,
		`{"a": [1, 2], "b": {}, "c": [}`:        false,
	} {
		if _, err := parse(JSON{}, []byte(content), earlier); (err == nil) != valid {
			t.Errorf("%s: got %v", content, err)
		}
	}
}
