package document

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// TOML is TOML. A new table goes to the end of the file, unless its parent is an inline table.
type TOML struct{}

func (TOML) parse(text source) (*Node, error) {
	// The parser below gives offsets, but only the decoder knows every rule.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		offset := 0
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := located.Position()
			for ; line > 1 && offset < len(text); offset++ {
				if text[offset] == '\n' {
					line--
				}
			}
			offset += column - 1
		}
		return nil, text.errorAt(offset, errors.New(strings.TrimPrefix(err.Error(), "toml: ")))
	}
	reader := tomlReader{text: text, members: map[tomlMember]*Node{}}
	return reader.read()
}

type tomlMember struct {
	table *Node
	key   string
}

type tomlReader struct {
	text    source
	members map[tomlMember]*Node
}

func (r tomlReader) read() (*Node, error) {
	var parser unstable.Parser
	parser.Reset(r.text)
	root := &Node{Kind: Object}
	table, previousEnd := root, -1
	for parser.NextExpression() {
		var node *Node
		var run splice
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			node = r.keyValue(table, expression)
			run = splice{start: node.head, end: node.end}
		} else {
			node, run = r.descend(root, expression)
			if expression.Kind == unstable.ArrayTable {
				node.Kind = List
				node = node.adopt(&Node{Kind: Object, head: run.start})
			}
			table = node
		}
		for ; node != root; node = node.parent {
			if last := len(node.lines) - 1; last >= 0 && node.lines[last].end == previousEnd {
				node.lines[last].end = run.end
			} else {
				node.lines = append(node.lines, run)
			}
		}
		previousEnd = run.end
	}
	return root, parser.Error()
}

// descend follows a dotted key from a table, making what is missing, and says where the key stands.
func (r tomlReader) descend(node *Node, expression *unstable.Node) (*Node, splice) {
	key := splice{start: -1}
	for parts := expression.Key(); parts.Next(); {
		part := parts.Node()
		if key.end = int(part.Raw.Offset + part.Raw.Length); key.start < 0 {
			key.start = int(part.Raw.Offset)
		}
		if node.Kind == List {
			node = node.last()
		}
		member := tomlMember{node, string(part.Data)}
		if r.members[member] == nil {
			r.members[member] = node.adopt(&Node{Kind: Object, Key: member.key, head: key.start, keyEnd: key.end})
		}
		node = r.members[member]
	}
	return node, key
}

func (r tomlReader) keyValue(table *Node, expression *unstable.Node) *Node {
	node, key := r.descend(table, expression)
	equals := r.text.skipBlanks(key.end)
	r.value(node, expression.Value(), r.text.skipBlanks(equals+1))
	return node
}

func (r tomlReader) value(node *Node, value *unstable.Node, start int) {
	node.start = start
	if value.Kind != unstable.Array && value.Kind != unstable.InlineTable {
		node.Kind, node.Text, node.end = Literal, string(value.Data), start+int(value.Raw.Length)
		if value.Kind == unstable.String {
			node.Kind = String
		}
		return
	}
	node.Kind, node.bracketed = Object, true
	if value.Kind == unstable.Array {
		node.Kind = List
	}
	next, _ := r.text.skipGap(start + 1)
	for children := value.Children(); children.Next(); {
		var item *Node
		if node.Kind == Object {
			item = r.keyValue(node, children.Node())
		} else {
			item = node.adopt(&Node{head: next})
			r.value(item, children.Node(), next)
		}
		next = r.text.afterItem(item)
	}
	node.end = next + 1
}

func (t TOML) inline(node *Node, keyed bool) string {
	if !keyed {
		return inlineValue(t, node)
	}
	return t.key(node) + " = " + inlineValue(t, node)
}

func (TOML) key(node *Node) string {
	if isWord(node.Key) {
		return node.Key
	}
	return quote(node.Key)
}

// table writes a header and a line for each member.
func (t TOML) table(parent, table *Node) string {
	name := t.key(table)
	for ; parent.parent != nil; parent = parent.parent {
		name = t.key(parent) + "." + name
	}
	for len(table.items) == 1 && table.items[0].Kind == Object {
		table = table.items[0]
		name += "." + t.key(table)
	}
	lines := []string{"[" + name + "]"}
	for _, member := range table.items {
		lines = append(lines, t.inline(member, true))
	}
	return strings.Join(lines, "\n")
}

func (t TOML) add(d *Document, parent, item *Node) []splice {
	switch {
	case parent.bracketed:
		return d.addOnSameLine(parent, item)
	case item.Kind != Object && parent.last() != nil:
		return []splice{insert(d.text.lineEnd(parent.items[0].end), "\n"+t.inline(item, true))}
	case len(d.text) == 0:
		return d.text.appendLines(t.table(parent, item))
	}
	return d.text.appendLines("\n" + t.table(parent, item))
}

func (t TOML) replace(d *Document, old, value *Node) []splice {
	if old.end > 0 {
		return d.replaceOnSameLine(old, value)
	}
	splices := t.remove(d, old)
	if len(old.lines) == 0 {
		return splices
	}
	// Under a header the table keeps its place. Dotted keys become one inline table.
	first := old.lines[0]
	written := t.table(old.parent, value)
	start := d.text.skipBlanks(d.text.lineStart(first.start))
	if d.text.at(start) != '[' {
		written = string(d.text[start:old.keyEnd]) + " = " + t.inline(value, false)
	}
	splices[0] = splice{start, d.text.lineEnd(first.end), written}
	return splices
}

func (TOML) remove(d *Document, item *Node) []splice {
	if item.parent.bracketed {
		return d.removeBracketed(item)
	}
	var splices []splice
	for _, run := range item.lines {
		lines := d.text.wholeLines(run.start, run.end)
		if d.text.lineStart(run.start) > 0 && d.text.lineStart(lines.start) == lines.start {
			lines = d.text.wholeLines(lines.start, run.end) // with the empty line before it
		}
		splices = append(splices, lines)
	}
	return splices
}
