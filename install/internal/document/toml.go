package document

import "strings"

// TOML is TOML. A new table goes to the end of the file, unless its parent is an inline table.
type TOML struct{}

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
		var end int // of the last value; a table has none
		for _, member := range parent.items {
			end = max(end, member.end)
		}
		return []splice{insert(d.text.lineEnd(end), "\n"+t.inline(item, true))}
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
		} else if d.text.lineStart(run.start) == 0 && d.text.lineEnd(lines.end) == lines.end {
			lines.end = min(lines.end+len(d.text.newline()), len(d.text)) // or at the top, after it
		}
		splices = append(splices, lines)
	}
	return splices
}
