package document

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

func (YAML) parse(text source, _ *Document) (*Node, error) {
	tree, err := decodeYAML(text)
	if err != nil {
		return nil, locateYAMLError(text, err)
	}
	root := &Node{Kind: Object}
	if tree != nil && (tree.Tag != "!!null" || tree.Value != "") {
		reader := yamlReader{text: text, line: 1, column: 1, copies: maxAliasCopies}
		if reader.read(root, tree); reader.err != nil {
			return nil, reader.err
		}
		reader.findTails(root, len(text))
	}
	return root, nil
}

// decodeYAML returns the top node, or nil if there is none.
func decodeYAML(text []byte) (*yaml.Node, error) {
	// The library reads 1.2, but refuses a file that says so. Positions stay the same.
	if prologue, _, found := bytes.Cut(text, []byte("\n---")); found && bytes.Contains(prologue, []byte("%YAML 1.2")) {
		text = bytes.Replace(text, []byte("%YAML 1.2"), []byte("%YAML 1.1"), 1)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil {
		return nil, ignoreEOF(err)
	}
	var second yaml.Node
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, cmp.Or[error](err, &yaml.LoadError{Message: "expected one YAML document", Mark: yaml.Mark{Line: second.Line, Column: second.Column}})
	}
	return document.Content[0], nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func locateYAMLError(text source, err error) error {
	fault, located := errors.AsType[*yaml.LoadError](err)
	if !located {
		return text.errorAt(0, err)
	}
	reader := yamlReader{text: text, line: 1, column: 1}
	return text.errorAt(reader.seek(&yaml.Node{Line: fault.Mark.Line, Column: fault.Mark.Column}), errors.New(fault.Message))
}

// maxAliasCopies stops aliases that loop or multiply.
const maxAliasCopies = 100_000

// A yamlReader turns the library's lines and columns, which mark only where nodes start, into ranges.
// It finds repeated keys itself, since the library's decoder takes quadratic time for that.
type yamlReader struct {
	text                 source
	offset, line, column int   // a cursor; nodes come in the order of the text
	copies               int   // how many more nodes aliases may stand for
	err                  error // the first fault
}

func (r *yamlReader) seek(node *yaml.Node) int {
	for r.offset < len(r.text) && (r.line < node.Line || r.line == node.Line && r.column < node.Column) {
		c, size := utf8.DecodeRune(r.text[r.offset:])
		r.offset += size
		r.column++
		if c == '\n' || c == '\u0085' || c == '\u2028' || c == '\u2029' || c == '\r' && r.text.at(r.offset) != '\n' {
			r.line, r.column = r.line+1, 1
		}
	}
	return r.offset
}

// valueStart passes a node's anchor and tag.
func (r *yamlReader) valueStart(node *yaml.Node) int {
	offset := r.seek(node)
	if node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle == 0 {
		return offset // what stands here may belong to its first key
	}
	for c := r.text.at(offset); c == '&' || c == '!'; c = r.text.at(offset) {
		length := bytes.IndexAny(r.text[offset:], " \t\r\n")
		if length < 0 {
			break
		}
		offset, _ = r.text.skipGap(offset + length)
	}
	return min(offset, len(r.text))
}

func (r *yamlReader) read(node *Node, from *yaml.Node) {
	node.start = r.valueStart(from)
	node.end = r.scalarEnd(from, node.start)
	if from.Kind == yaml.AliasNode {
		node.aliased = true
		from = from.Alias
	}
	if node.aliased {
		if r.copies--; r.copies < 0 && r.err == nil {
			r.err = r.text.errorAt(node.start, fmt.Errorf("aliases loop, or stand for more than %d values", maxAliasCopies))
		}
	}
	if r.err != nil {
		return
	}
	node.bracketed = from.Style&yaml.FlowStyle != 0
	switch {
	case from.Kind == yaml.MappingNode:
		node.Kind = Object
		r.readMembers(node, from.Content)
	case from.Kind == yaml.SequenceNode:
		node.Kind = List
		for _, element := range from.Content {
			if r.err != nil {
				return
			}
			item := node.adopt(&Node{head: r.seek(element), aliased: node.aliased})
			if !node.bracketed && !node.aliased {
				item.head = r.dashBefore(item.head)
			}
			r.read(item, element)
		}
	case from.Tag == "!!null":
		node.Kind = Null
	case from.Tag == "!!str":
		node.Kind, node.Text = String, from.Value
	default:
		node.Kind, node.Text = Literal, from.Value
	}
	if node.bracketed && !node.aliased {
		closing, _ := r.text.skipGap(node.start + 1)
		if last := node.last(); last != nil {
			closing = r.text.afterItem(last)
		}
		node.end = min(closing+1, len(r.text))
	}
}

func (r *yamlReader) readMembers(node *Node, pairs []*yaml.Node) {
	seen := map[string]bool{}
	for i := 0; i+1 < len(pairs) && r.err == nil; i += 2 {
		key := pairs[i]
		item := node.adopt(&Node{Key: key.Value, head: r.seek(key), aliased: node.aliased})
		if before := r.text.skipBlanksBack(item.head); before < item.head && r.text.at(before-1) == '?' { // an explicit key
			item.head = before - 1
		}
		if seen[key.Value] && key.Value != "" { // a key that is no scalar has no Value
			r.err = r.text.errorAt(item.head, fmt.Errorf("%.60q is already defined", key.Value))
		}
		seen[key.Value] = true
		item.keyEnd = min(r.text.skipBlanks(r.scalarEnd(key, r.valueStart(key)))+1, len(r.text))
		r.read(item, pairs[i+1])
	}
}

// scalarEnd is exact for aliases, quoted scalars and plain ones of one line.
// An edit that relies on it for any other is stopped by the check in Apply.
func (r *yamlReader) scalarEnd(node *yaml.Node, start int) int {
	end := start + len(node.Value)
	switch mark := r.text.at(start); {
	case node.Kind == yaml.AliasNode:
		end += len("*")
	case node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		for end = start + 1; end < len(r.text); end++ {
			c := r.text[end]
			if mark == '"' && c == '\\' || mark == '\'' && c == mark && r.text.at(end+1) == mark {
				end++
			} else if c == mark {
				return end + 1
			}
		}
	}
	return min(end, len(r.text))
}

// dashBefore finds the dash of a list item. Only comments can stand between them.
func (r *yamlReader) dashBefore(offset int) int {
	if before := r.text.skipBlanksBack(offset); r.text.at(before-1) == '-' {
		return before - 1
	}
	for r.text.lineStart(offset) > 0 {
		offset = r.text.skipBlanks(r.text.lineStart(r.text.previousLineEnd(offset)))
		if r.text.at(offset) == '-' {
			break
		}
	}
	return offset
}

// findTails gives each item of a block the lines up to the next, less the empty lines and
// the comments at their end that are not indented under it.
func (r *yamlReader) findTails(node *Node, limit int) {
	if node.bracketed || node.aliased {
		return
	}
	for i, item := range node.items {
		item.tail = limit
		if i+1 < len(node.items) {
			item.tail = r.text.previousLineEnd(node.items[i+1].head)
		}
		for start := r.text.lineStart(item.tail); start > item.head; start = r.text.lineStart(item.tail) {
			first := min(r.text.skipBlanks(start), item.tail)
			comment := r.text.at(first) == '#' && first-start <= r.text.column(item.head)
			if first < item.tail && !comment && string(bytes.TrimSpace(r.text[start:item.tail])) != "..." {
				break
			}
			item.tail = r.text.previousLineEnd(start)
		}
		r.findTails(item, item.tail)
	}
}
