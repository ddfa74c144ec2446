package document

import "strings"

// JSON is JSON that may have comments and trailing commas. It writes neither of its own accord.
type JSON struct{}

func (j JSON) inline(node *Node, keyed bool) string {
	return j.key(node, keyed) + inlineValue(j, node)
}

func (JSON) key(node *Node, keyed bool) string {
	if !keyed {
		return ""
	}
	return quote(node.Key) + ": "
}

// indented writes a node over several lines, the first of which is already indented.
func (j JSON) indented(node *Node, keyed bool, indent, step string) string {
	if !node.nested() {
		return j.inline(node, keyed)
	}
	var items []string
	for _, item := range node.items {
		items = append(items, "\n"+indent+step+j.indented(item, node.Kind == Object, indent+step, step))
	}
	brackets := "{}"
	if node.Kind == List {
		brackets = "[]"
	}
	return j.key(node, keyed) + brackets[:1] + strings.Join(items, ",") + "\n" + indent + brackets[1:]
}

// step returns one level of the file's indentation.
func (JSON) step(d *Document) string {
	if last := d.Root.last(); last != nil && d.text.startsLine(last.head) {
		return strings.TrimPrefix(d.text.indentation(last.head), d.text.indentation(d.Root.start))
	}
	return "  "
}

func (j JSON) add(d *Document, parent, item *Node) []splice {
	text, step, keyed := d.text, j.step(d), parent.Kind == Object
	last := parent.last()
	switch {
	case !parent.bracketed:
		return text.appendLines(j.indented(NewObject(item), false, "", step))
	case last == nil && (parent == d.Root || text.startsLine(parent.head)):
		closing, afterComments := text.skipGap(parent.start + 1)
		outer := text.indentation(parent.head)
		written := j.indented(item, keyed, outer+step, step)
		return []splice{{afterComments, closing, "\n" + outer + step + written + "\n" + outer}}
	case last == nil || !text.startsLine(last.head):
		return d.addOnSameLine(parent, item)
	}
	indent := text.indentation(last.head)
	written := "\n" + indent + j.indented(item, keyed, indent, step)
	if comma, trailing := text.commaAfter(last); trailing {
		_, afterComments := text.skipGap(comma + 1)
		return []splice{insert(afterComments, written+",")}
	}
	_, afterComments := text.skipGap(last.end)
	return []splice{insert(last.end, ","), insert(afterComments, written)}
}

func (j JSON) replace(d *Document, old, value *Node) []splice {
	if !d.text.startsLine(old.head) {
		return d.replaceOnSameLine(old, value)
	}
	return []splice{{old.start, old.end, j.indented(value, false, d.text.indentation(old.head), j.step(d))}}
}

func (JSON) remove(d *Document, item *Node) []splice { return d.removeBracketed(item) }
