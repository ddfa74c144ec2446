package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"
)

// A judge is a library's reading of a file.
type judge func(content []byte) (map[string]any, error)

func judgeJSON(content []byte) (values map[string]any, err error) {
	// hujson knows neither a lone CR as a line end, nor a file that ends in a comment.
	content, err = hujson.Standardize(append(bytes.ReplaceAll(content, []byte("\r"), []byte("\n")), '\n'))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	if err = decoder.Decode(&values); values == nil && err == nil {
		err = errors.New("null")
	}
	return values, err
}

func judgeTOML(content []byte) (values map[string]any, err error) {
	return values, toml.Unmarshal(content, &values)
}

func judgeYAML(content []byte) (values map[string]any, err error) {
	return values, yaml.Unmarshal(content, &values)
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("{\n  // c\n  \"s\": {\"a\": [1, \"x\\n\", -0.5e+3], /* d */\n \"b\": null,\n },\n}"), "v")
	f.Add([]byte("{\"s\":{}}"), "a\"\\\n\u2028")
	f.Add([]byte("// only"), "")
	f.Fuzz(func(t *testing.T, content []byte, value string) {
		// hujson refuses these in comments, where hosts do not.
		if !utf8.Valid(content) || bytes.ContainsAny(content, "\u2028\u2029\uFEFF") {
			return
		}
		doc, err := Parse(JSON{}, content)
		if _, verdict := judgeJSON(content); (err == nil) != (verdict == nil) && (doc == nil || doc.Root.bracketed) {
			t.Fatalf("the scanner says %v, the library %v", err, verdict)
		}
		if err := checkEdits(t, JSON{}, judgeJSON, content, value); err != nil {
			t.Fatal("needless refusal:", err)
		}
	})
}

func FuzzTOML(f *testing.F) {
	f.Add([]byte("a = 1\n[s.a] # c\nx = [\"y\", # d\n 2]\n[[t]]\nd = 1979-05-27\n[s.'b'.env]\nk = '''\n[s]'''"), "v")
	f.Add([]byte("s = {a = {b = true}, c = 1}\r\n"), "a\"\\\n\x7f")
	f.Add([]byte("s.a.b = 1\n"), "")
	// Every order of the ways to define a key.
	ways := []string{"[a]\n", "[a.b]\n", "[[a]]\n", "[[a.b]]\n", "[a.b.c]\n", "a = 1\n", "a.b = {}\n", "b.c = 1\n", "b = [{}]\n"}
	for i := range len(ways) * len(ways) * len(ways) {
		f.Add([]byte(ways[i%len(ways)]+ways[i/len(ways)%len(ways)]+ways[i/len(ways)/len(ways)]), "")
	}
	f.Fuzz(func(t *testing.T, content []byte, value string) {
		_, err := TOML{}.parse(content, nil)
		if _, verdict := judgeTOML(content); (err == nil) != (verdict == nil) && !bytes.HasPrefix(content, []byte("\uFEFF")) {
			t.Fatalf("%q: the reader says %v, the library %v", content, err, verdict)
		}
		_ = checkEdits(t, TOML{}, judgeTOML, content, value)
	})
}

func FuzzYAML(f *testing.F) {
	f.Add([]byte("# c\ns:\n  a: &x\n    k: 'it''s'\n  b: *x\n  c: |+\n    t\n\nl:\n- é\n- k: [1, \"2\"]\n...\n"), "v")
	f.Add([]byte("s: {a: 1, b: [x]} # c\r\n"), "a: #\"\\\n\u0085")
	f.Add([]byte("---\ns: {}"), "no")
	f.Fuzz(func(t *testing.T, content []byte, value string) {
		_ = checkEdits(t, YAML{}, judgeYAML, content, value)
	})
}

// checkEdits adds, replaces and removes a member of "s", or else of the root. Whatever Apply lets
// through must mean to the library what was asked for. It returns the refusals.
func checkEdits(t *testing.T, syntax Syntax, read judge, content []byte, value string) (refused error) {
	doc, err := Parse(syntax, content)
	if err != nil || !utf8.ValidString(value) {
		return nil
	}
	parent := doc.Root
	if parent.Get("s").Is(Object) {
		parent = parent.Get("s")
	}
	fresh := func() *Node { return NewObject(NewString(value).As("k"), NewStrings(value).As("l")) }
	check := func(key string, edit Edit, keep bool) {
		edited, err := doc.Apply(edit)
		if refused = errors.Join(refused, err); err != nil {
			return
		}
		want, err := read(doc.text)
		members, ok := want, err == nil && want != nil
		if parent != doc.Root {
			members, ok = want["s"].(map[string]any)
		}
		// Where keys repeat, merge or are not strings, the library's map cannot follow the edit.
		if !ok || len(members) != len(parent.Items()) || parent.Get("<<") != nil || doc.Root.Get("<<") != nil ||
			slices.ContainsFunc(parent.Items(), func(item *Node) bool { _, found := members[item.Key]; return !found }) {
			return
		}
		if delete(members, key); keep {
			members[key] = map[string]any{"k": value, "l": []any{value}}
		}
		got, err := read(edited.text)
		if _, implied := syntax.(TOML); implied && len(members) == 0 && got["s"] == nil {
			delete(want, "s")
		}
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%q became %q, which reads as %v (%v), want %v", content, edited.content, got, err, want)
		}
	}
	if parent.Get("new") == nil {
		check("new", Add(parent, fresh().As("new")), true)
	}
	for _, item := range parent.Items() {
		check(item.Key, Remove(item), false)
		check(item.Key, Replace(item, fresh()), true)
	}
	return refused
}
