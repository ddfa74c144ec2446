// Package document edits JSON, JSONC, TOML and YAML in place.
//
// Every syntax is read into one tree whose nodes know their bytes. An edit replaces only
// those bytes, so comments, order, indentation, line ends and a BOM survive. The result is
// parsed again and compared with what was meant: an edit that would change anything else fails.
package document

import (
	"bytes"
	"errors"
)

// A Syntax is the language of a file.
type Syntax interface {
	// parse reads text, which has no BOM. It may save work with an earlier version, unless that is nil.
	parse(text source, earlier *Document) (*Node, error)
	// inline writes a node on one line, with its key if it has one.
	inline(node *Node, keyed bool) string
	add(d *Document, parent, item *Node) []splice
	replace(d *Document, old, value *Node) []splice
	remove(d *Document, item *Node) []splice
}

// A Document is a parsed file. Apply leaves it as it is and returns another.
type Document struct {
	// Root is an Object, and an empty one if the file holds only blanks and comments.
	Root *Node

	syntax  Syntax
	content []byte
	text    source // content without its BOM; offsets in nodes count from here
}

// Parse reads a file. Its errors start with the line and column.
func Parse(syntax Syntax, content []byte) (*Document, error) { return parse(syntax, content, nil) }

func parse(syntax Syntax, content []byte, earlier *Document) (*Document, error) {
	text := source(bytes.TrimPrefix(content, []byte("\uFEFF")))
	if bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0 {
		return nil, text.errorAt(0, errors.New("the file is UTF-16 or binary, and hosts read UTF-8: save it as UTF-8"))
	}
	root, err := syntax.parse(text, earlier)
	if err != nil {
		return nil, err
	}
	if root.Kind != Object {
		return nil, text.errorAt(root.start, errors.New("expected keys and values at the top level"))
	}
	return &Document{Root: root, syntax: syntax, content: content, text: text}, nil
}

// Bytes returns the whole file.
func (d *Document) Bytes() []byte { return d.content }

// ErrorAt puts the line and column of a node before err.
func (d *Document) ErrorAt(node *Node, err error) error { return d.text.errorAt(node.head, err) }
