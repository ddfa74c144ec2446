package document

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
)

// ErrUnsafeEdit is wrapped by Apply when an edit would change more than it was meant to.
var ErrUnsafeEdit = errors.New("this part cannot be edited without changing others (a YAML anchor, or an unusual layout): edit it by hand")

// An Edit is one change to a node of a document.
type Edit struct {
	node        *Node
	added       *Node
	replacement *Node
}

// Add puts an item into an Object or a List.
func Add(parent, item *Node) Edit { return Edit{node: parent, added: item} }

// Replace gives a node another value, under the same key.
func Replace(node, value *Node) Edit { return Edit{node: node, replacement: value.As(node.Key)} }

// Remove takes a node out of its parent.
func Remove(node *Node) Edit { return Edit{node: node} }

// A splice replaces a range of bytes. Lines in its text end with "\n", whatever the file uses.
type splice struct {
	start, end int
	text       string
}

func insert(offset int, text string) splice { return splice{offset, offset, text} }

// Apply makes edits, each to a different node, and checks that they had no other effect.
func (d *Document) Apply(edits ...Edit) (*Document, error) {
	if len(edits) == 0 {
		return d, nil
	}
	meant := intent{}
	for _, edit := range edits {
		meant[edit.node] = edit
	}
	if content, ok := d.Preview(edits...); ok {
		if edited, err := parse(d.syntax, content, d); err == nil && meant.turns(d.Root, edited.Root) {
			return edited, nil
		}
	}
	return nil, d.ErrorAt(edits[0].node, ErrUnsafeEdit)
}

// Preview returns the bytes that Apply would check. They must not be written to a file.
func (d *Document) Preview(edits ...Edit) (content []byte, ok bool) {
	var splices []splice
	for _, edit := range edits {
		switch {
		case edit.node.aliased, edit.added != nil && merges(edit.node.Get("<<"), edit.added.Key):
			return nil, false
		case edit.added != nil:
			splices = append(splices, d.syntax.add(d, edit.node, edit.added)...)
		case edit.replacement != nil:
			splices = append(splices, d.syntax.replace(d, edit.node, edit.replacement)...)
		default:
			splices = append(splices, d.syntax.remove(d, edit.node)...)
		}
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })

	pieces := [][]byte{d.content[:len(d.content)-len(d.text)]}
	newline, done := d.text.newline(), 0
	for _, s := range splices {
		if s.start < done || s.end < s.start || s.end > len(d.text) {
			return nil, false
		}
		pieces = append(pieces, d.text[done:s.start], []byte(strings.ReplaceAll(s.text, "\n", newline)))
		done = s.end
	}
	return bytes.Join(append(pieces, d.text[done:]), nil), true
}

// Equal reports whether two nodes hold the same values in the same order.
func Equal(a, b *Node) bool { return intent(nil).turns(a, b) }

// An intent is the edit meant for each node.
type intent map[*Node]Edit

// turns reports whether the intent turns before into after.
func (meant intent) turns(before, after *Node) bool {
	edit := meant[before]
	if edit.replacement != nil {
		before = edit.replacement
	}
	if before.Kind != after.Kind || before.Key != after.Key || before.Text != after.Text {
		return false
	}
	if before.unread != nil && after.unread != nil && edit.added == nil &&
		bytes.Equal(before.unread[before.start:], after.unread[after.start:]) {
		return true
	}
	kept := slices.DeleteFunc(slices.Clone(before.Items()), meant.dissolves)
	got := slices.Clone(after.Items())
	if edit.added != nil {
		place := len(got) - 1 // from the end, since a list may have had an equal item
		for place >= 0 && !Equal(edit.added, got[place]) {
			place--
		}
		if place < 0 {
			return false
		}
		got = slices.Delete(got, place, place+1)
	}
	return slices.EqualFunc(kept, got, meant.turns)
}

// dissolves reports whether a node is removed, or is a TOML table that only a removed one implied.
func (meant intent) dissolves(node *Node) bool {
	if edit, ok := meant[node]; ok {
		return edit.added == nil && edit.replacement == nil
	}
	return len(node.items) == 1 && node.lines != nil &&
		slices.Equal(node.lines, node.items[0].lines) && meant.dissolves(node.items[0])
}
