package document

import (
	"slices"
	"strings"
)

// YAML is one YAML document, in block or flow style.
type YAML struct{}

const yamlStep = 2

func (y YAML) inline(node *Node, keyed bool) string {
	value := inlineValue(y, node)
	if node.Kind == String {
		value = y.scalar(node.Text)
	}
	if !keyed {
		return value
	}
	return y.scalar(node.Key) + ": " + value
}

// scalar quotes all but the words that every version of YAML reads as strings.
func (YAML) scalar(text string) string {
	special := []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
	if isWord(text) && !slices.Contains(special, strings.ToLower(text)) {
		return text
	}
	return quote(text)
}

// block writes the items of a node one below the other. The first is already at the column.
func (y YAML) block(node *Node, column int) string {
	var lines []string
	for _, item := range node.items {
		switch {
		case node.Kind == List && item.nested():
			lines = append(lines, "- "+y.block(item, column+len("- ")))
		case node.Kind == List:
			lines = append(lines, "- "+y.inline(item, false))
		case item.nested():
			lines = append(lines, y.scalar(item.Key)+":"+newLineAt(column+yamlStep)+y.block(item, column+yamlStep))
		default:
			lines = append(lines, y.inline(item, true))
		}
	}
	return strings.Join(lines, newLineAt(column))
}

func newLineAt(column int) string { return "\n" + strings.Repeat(" ", column) }

func (s source) column(offset int) int { return offset - s.lineStart(offset) }

// inBlockMapping reports whether a node's value may continue on the lines below its key.
func inBlockMapping(node *Node) bool { return node.parent.Is(Object) && !node.parent.bracketed }

func (y YAML) add(d *Document, parent, item *Node) []splice {
	alone := &Node{Kind: parent.Kind, items: []*Node{item}}
	last := parent.last()
	switch {
	case last == nil && inBlockMapping(parent):
		return y.replace(d, parent, alone)
	case last != nil && parent.bracketed && parent.Kind == Object && last.Key == "":
		// Parsers disagree on a comma after an empty key.
		return []splice{insert(parent.start+1, y.inline(item, true)+", ")}
	case parent.bracketed:
		return d.addOnSameLine(parent, item)
	case last == nil:
		return d.text.appendLines(y.block(alone, 0))
	}
	column := d.text.column(last.head)
	if y.absorbsLineEnds(d, last) {
		return []splice{insert(parent.items[0].head, y.block(alone, column)+newLineAt(column))}
	}
	return []splice{insert(last.tail, newLineAt(column)+y.block(alone, column))}
}

// absorbsLineEnds reports whether an item ends in a block scalar that a line after it would change.
func (YAML) absorbsLineEnds(d *Document, item *Node) bool {
	leaf := item
	for leaf.last() != nil {
		leaf = leaf.last()
	}
	style := d.text.at(leaf.start)
	lastLine := leaf.Text[strings.LastIndex(strings.TrimSuffix(leaf.Text, "\n"), "\n")+1:]
	return (style == '|' || style == '>') && (item.tail == len(d.text) || strings.TrimSpace(lastLine) == "")
}

func (y YAML) replace(d *Document, old, value *Node) []splice {
	switch {
	case !old.bracketed && old.last() != nil:
		first := old.items[0].head
		return []splice{{first, old.tail, y.block(value, d.text.column(first))}}
	case value.nested() && old.last() == nil && inBlockMapping(old):
		column := d.text.column(old.head) + yamlStep
		return []splice{{start: old.keyEnd, end: old.end}, insert(old.tail, newLineAt(column)+y.block(value, column))}
	case old.start == old.end:
		return []splice{insert(old.start, " "+y.inline(value, false))}
	}
	return d.replaceOnSameLine(old, value)
}

func (y YAML) remove(d *Document, item *Node) []splice {
	parent := item.parent
	if parent.bracketed {
		return d.removeBracketed(item)
	}
	if len(parent.items) > 1 && item == parent.items[0] && !d.text.startsLine(item.head) { // the next moves up beside the dash
		return []splice{{start: item.head, end: parent.items[1].head}}
	}
	splices := []splice{d.text.wholeLines(item.head, item.tail)}
	if len(parent.items) == 1 && inBlockMapping(parent) {
		// A key with nothing under it is null, which hosts refuse where they expect a collection.
		splices = append([]splice{insert(parent.keyEnd, " "+y.inline(&Node{Kind: parent.Kind}, false))}, splices...)
	}
	return splices
}

// merges reports whether the value of a merge key ("<<") brings in a key, which a new one would hide.
func merges(from *Node, key string) bool {
	if from.Is(List) {
		return slices.ContainsFunc(from.Items(), func(each *Node) bool { return merges(each, key) })
	}
	return from != nil && (from.Get(key) != nil || merges(from.Get("<<"), key))
}
