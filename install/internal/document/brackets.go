package document

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// This file handles items between brackets, which all the syntaxes write alike.

// skipGap passes blanks, line ends and comments in text that is known to parse.
// It returns the offset of the next token, and the end of the last comment (or else offset).
func (s source) skipGap(offset int) (next, afterComments int) {
	afterComments = offset
	for {
		switch c := s.at(offset); {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			offset++
			continue
		case c == '#' || c == '/' && s.at(offset+1) == '/':
			offset = s.lineEnd(offset)
		case c == '/' && s.at(offset+1) == '*':
			offset += len("/**/") + bytes.Index(s[offset+2:], []byte("*/"))
		default:
			return offset, afterComments
		}
		afterComments = offset
	}
}

// commaAfter finds the comma that follows an item.
func (s source) commaAfter(item *Node) (offset int, found bool) {
	offset, _ = s.skipGap(item.end)
	return offset, s.at(offset) == ','
}

// addOnSameLine puts an item after the last, or after the opening bracket.
func (d *Document) addOnSameLine(parent, item *Node) []splice {
	written := d.syntax.inline(item, parent.Kind == Object)
	if last := parent.last(); last != nil {
		return []splice{insert(last.end, ", "+written)}
	}
	return []splice{insert(parent.start+1, written)}
}

// replaceOnSameLine changes a value and leaves its key.
func (d *Document) replaceOnSameLine(old, value *Node) []splice {
	return []splice{{old.start, old.end, d.syntax.inline(value, false)}}
}

// removeBracketed takes out an item and one comma, and leaves the comments around it.
func (d *Document) removeBracketed(item *Node) []splice {
	text, siblings := d.text, item.parent.Items()
	index := slices.Index(siblings, item)
	var splices []splice
	start, end := item.head, item.end
	switch comma, found := text.commaAfter(item); {
	case found && comma == text.skipBlanks(end):
		end = comma + 1
	case found:
		splices = append(splices, splice{start: comma, end: comma + 1})
	case index > 0:
		comma, _ = text.commaAfter(siblings[index-1])
		splices = append(splices, splice{start: comma, end: comma + 1})
	}
	switch {
	case text.startsLine(start) && text.skipBlanks(end) == text.lineEnd(end):
		return append(splices, text.wholeLines(start, end))
	case index == len(siblings)-1:
		start = text.skipBlanksBack(start)
	default:
		end = text.skipBlanks(end)
	}
	return append(splices, splice{start: start, end: end})
}

// inlineValue writes a node's value on one line.
func inlineValue(syntax Syntax, node *Node) string {
	var items []string
	for _, item := range node.items {
		items = append(items, syntax.inline(item, node.Kind == Object))
	}
	switch node.Kind {
	case Object:
		return "{" + strings.Join(items, ", ") + "}"
	case List:
		return "[" + strings.Join(items, ", ") + "]"
	case String:
		return quote(node.Text)
	case Null:
		return "null"
	default:
		return node.Text
	}
}

// quote writes a string in the form that JSON, TOML and YAML share.
func quote(text string) string {
	quoted := []byte{'"'}
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted = append(quoted, '\\', byte(r))
		case r <= 0xFFFF && !unicode.IsPrint(r):
			quoted = fmt.Appendf(quoted, `\u%04x`, r)
		default:
			quoted = append(quoted, string(r)...)
		}
	}
	return string(quoted) + `"`
}

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// isWord reports whether text is a letter followed by letters, digits, "_" and "-".
func isWord(text string) bool {
	return text != "" && strings.Contains(letters, text[:1]) && strings.Trim(text, letters+"0123456789_-") == ""
}

// afterItem returns the offset of the next item, or of the closing bracket.
func (s source) afterItem(item *Node) int {
	next, comma := s.commaAfter(item)
	if comma {
		next, _ = s.skipGap(next + 1)
	}
	return next
}
