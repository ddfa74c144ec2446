package document

import (
	"fmt"
	"slices"
)

// Kind is what a Node holds.
type Kind int

// The kinds of node. Literal covers numbers, booleans and dates.
const (
	Null Kind = iota
	Literal
	String
	List
	Object
)

// A Node is a value in a document, or one to put there. Its methods accept a nil Node.
type Node struct {
	Kind Kind
	Key  string // its name in an Object
	Text string // a String's value or a Literal's spelling

	parent     *Node
	items      []*Node
	head       int      // where the item starts: at its key, its dash or its value
	start, end int      // the value's bytes
	bracketed  bool     // the items stand between brackets, with commas
	unread     source   // JSON: the text up to end, while the items have not been read
	lines      []splice // TOML: the runs of lines that define a table
	keyEnd     int      // TOML: the end of the key; YAML: of its colon
	tail       int      // YAML: the end of the item's last line
	aliased    bool     // YAML: the bytes stand elsewhere, under an anchor
}

// NewString makes a String.
func NewString(text string) *Node { return &Node{Kind: String, Text: text} }

// NewLiteral makes a number or a boolean.
func NewLiteral[T bool | int](value T) *Node { return &Node{Kind: Literal, Text: fmt.Sprint(value)} }

// NewList makes a List.
func NewList(items ...*Node) *Node { return &Node{Kind: List, items: items} }

// NewStrings makes a List of Strings.
func NewStrings(texts ...string) *Node {
	list := NewList()
	for _, text := range texts {
		list.items = append(list.items, NewString(text))
	}
	return list
}

// NewObject makes an Object of the members that are not nil. Each is named with As.
func NewObject(members ...*Node) *Node {
	return &Node{Kind: Object, items: slices.DeleteFunc(slices.Clone(members), func(n *Node) bool { return n == nil })}
}

// As names a new node, for use in an Object.
func (n *Node) As(key string) *Node {
	if n != nil {
		n.Key = key
	}
	return n
}

// Is reports whether the node exists and is of that kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Value returns the Text of the node, if it exists.
func (n *Node) Value() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Items returns the members of an Object or the elements of a List.
func (n *Node) Items() []*Node {
	if n == nil {
		return nil
	}
	if n.unread != nil {
		readJSONItems(n)
	}
	return n.items
}

// Get follows keys through Objects, and returns nil if one is missing.
// Of two equal keys the later counts, as in JavaScript.
func (n *Node) Get(keys ...string) *Node {
	if len(keys) == 0 {
		return n
	}
	if n.Is(Object) {
		for _, member := range slices.Backward(n.Items()) {
			if member.Key == keys[0] {
				return member.Get(keys[1:]...)
			}
		}
	}
	return nil
}

func (n *Node) adopt(item *Node) *Node {
	item.parent = n
	n.items = append(n.items, item)
	return item
}

func (n *Node) last() *Node {
	if items := n.Items(); len(items) > 0 {
		return items[len(items)-1]
	}
	return nil
}

// nested reports whether a node is best written over several lines.
func (n *Node) nested() bool {
	return len(n.items) > 0 && (n.Kind == Object || n.items[0].Kind == Object)
}
