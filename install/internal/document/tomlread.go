package document

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

func (TOML) parse(text source, _ *Document) (*Node, error) {
	reader := tomlReader{text: text, members: map[tomlKey]*tomlMember{}}
	root := reader.read()
	return root, reader.err
}

// A tomlReader builds the tree from the library's expressions. It finds repeated keys itself,
// since the library's decoder takes quadratic time for that, and Codex adds a table per project.
type tomlReader struct {
	text    source
	members map[tomlKey]*tomlMember
	err     error // the first fault
}

type tomlKey struct {
	table *Node
	name  string
}

type tomlMember struct {
	node   *Node
	origin tomlOrigin
}

// A tomlOrigin is the part of a key that made a member, or that meets it again.
type tomlOrigin int

const (
	headerPrefix tomlOrigin = iota
	tableHeader
	arrayHeader
	dottedPrefix
	valueKey
)

func originOf(expression unstable.Kind, last bool) tomlOrigin {
	switch {
	case expression == unstable.KeyValue && last:
		return valueKey
	case expression == unstable.KeyValue:
		return dottedPrefix
	case !last:
		return headerPrefix
	case expression == unstable.ArrayTable:
		return arrayHeader
	}
	return tableHeader
}

func (o tomlOrigin) mayFollow(earlier tomlOrigin) bool {
	switch o {
	case headerPrefix:
		return earlier != valueKey
	case tableHeader:
		return earlier == headerPrefix
	default:
		return o == earlier && o != valueKey
	}
}

func (r *tomlReader) fail(offset int, err error) {
	if r.err == nil {
		r.err = r.text.errorAt(offset, err)
	}
}

func (r *tomlReader) read() *Node {
	var parser unstable.Parser
	parser.Reset(r.text)
	root := &Node{Kind: Object}
	table, previousEnd := root, -1
	for r.err == nil && parser.NextExpression() {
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
	if fault, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		r.fail(cap(r.text)-cap(fault.Highlight), fault) // the highlight is a slice of the text
	}
	r.err = cmp.Or(r.err, parser.Error())
	return root
}

// descend follows a dotted key from a table, making what is missing, and says where the key stands.
func (r *tomlReader) descend(node *Node, expression *unstable.Node) (*Node, splice) {
	key := splice{start: -1}
	for parts := expression.Key(); parts.Next(); {
		part := parts.Node()
		if key.end = int(part.Raw.Offset + part.Raw.Length); key.start < 0 {
			key.start = int(part.Raw.Offset)
		}
		if node.Kind == List {
			node = node.last()
		}
		place, origin := tomlKey{node, string(part.Data)}, originOf(expression.Kind, parts.IsLast())
		member := r.members[place]
		if member != nil && !origin.mayFollow(member.origin) {
			r.fail(key.start, fmt.Errorf("%.60q is already defined", place.name))
			member = nil
		}
		if member == nil {
			member = &tomlMember{node.adopt(&Node{Kind: Object, Key: place.name, head: key.start, keyEnd: key.end}), origin}
			r.members[place] = member
		} else if origin == tableHeader {
			member.origin = origin
		}
		node = member.node
	}
	return node, key
}

func (r *tomlReader) keyValue(table *Node, expression *unstable.Node) *Node {
	node, key := r.descend(table, expression)
	equals := r.text.skipBlanks(key.end)
	r.value(node, expression.Value(), r.text.skipBlanks(equals+1))
	return node
}

func (r *tomlReader) value(node *Node, value *unstable.Node, start int) {
	node.start = start
	if value.Kind != unstable.Array && value.Kind != unstable.InlineTable {
		node.Kind, node.Text, node.end = Literal, string(value.Data), start+int(value.Raw.Length)
		if value.Kind == unstable.String {
			node.Kind = String
		} else if toml.Unmarshal(slices.Concat([]byte("v="), value.Data), new(map[string]any)) != nil {
			r.fail(start, errors.New("expected a valid number or date"))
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
