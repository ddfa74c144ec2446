package document

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"strings"
)

// maxDepth bounds the nesting of JSON, and with it the stack.
const maxDepth = 1000

// A jsonScanner checks JSON with comments in one pass, and makes nodes for one level only.
// Claude Code's file grows to many megabytes, and hujson's full tree of 10 MiB takes over
// 0.2 s to build, which is more than a whole command may.
type jsonScanner struct {
	text   source
	offset int
	err    error // the first fault; every method does nothing useful after it

	earlier *Document // if set, its top-level values need no second check
}

func (JSON) parse(text source, earlier *Document) (*Node, error) {
	s := jsonScanner{text: text, earlier: earlier}
	root := &Node{Kind: Object}
	if s.gap(); s.offset < len(text) {
		s.value(root, true, 0)
		if s.gap(); s.offset < len(text) {
			s.expected("the end of the file")
		}
	}
	return root, s.err
}

func readJSONItems(node *Node) {
	s := jsonScanner{text: node.unread, offset: node.start}
	node.unread = nil
	s.items(node, 0)
}

// expected records a fault and ends the scan. It quotes nothing, since the text may be a secret.
func (s *jsonScanner) expected(what string) {
	if s.err == nil {
		s.err = s.text.errorAt(s.offset, fmt.Errorf("expected %s", what))
	}
	s.offset = len(s.text)
}

func (s *jsonScanner) accept(c byte) bool {
	if s.text.at(s.offset) != c {
		return false
	}
	s.offset++
	return true
}

func (s *jsonScanner) gap() {
	for {
		text, i := s.text, s.offset
		for i < len(text) && (text[i] == ' ' || text[i] == '\n' || text[i] == '\t' || text[i] == '\r') {
			i++
		}
		s.offset = i
		switch {
		case text.at(i) != '/':
			return
		case text.at(i+1) == '/':
			s.offset = text.lineEnd(i)
		case text.at(i+1) == '*':
			length := bytes.Index(text[i+2:], []byte("*/"))
			if length < 0 {
				s.expected("*/ to end this comment")
				return
			}
			s.offset += len("/**/") + length
		default:
			return
		}
	}
}

// value passes one value. It describes it in node unless that is nil, with its items if read is set.
func (s *jsonScanner) value(node *Node, read bool, depth int) {
	start, kind := s.offset, Literal
	switch c := s.text.at(start); c {
	case '{', '[':
		if kind = Object; c == '[' {
			kind = List
		}
		if read {
			s.items(node, depth)
		} else if node == nil || !s.passUnchanged(node) {
			s.items(nil, depth)
		}
	case '"':
		kind = String
		s.quoted()
	default:
		s.literal()
	}
	if node == nil || s.err != nil {
		return
	}
	node.Kind, node.start, node.end = kind, start, s.offset
	switch raw := s.text[start:s.offset]; {
	case kind == String:
		node.Text = unquoteJSON(raw)
	case string(raw) == "null":
		node.Kind = Null
	case kind == Literal:
		node.Text = string(raw)
	case read:
		node.bracketed = true
	default:
		node.bracketed, node.unread = true, s.text[:s.offset]
	}
}

// passUnchanged passes a top-level object or array that has the bytes of the earlier one in its place.
func (s *jsonScanner) passUnchanged(node *Node) bool {
	place := len(node.parent.items) - 1
	if s.earlier == nil || place >= len(s.earlier.Root.items) {
		return false
	}
	known := s.earlier.Root.items[place]
	if !bytes.HasPrefix(s.text[s.offset:], s.earlier.text[known.start:known.end]) {
		return false
	}
	s.offset += known.end - known.start
	return true
}

// items passes an object or an array, and gives its items to parent unless that is nil.
func (s *jsonScanner) items(parent *Node, depth int) {
	if depth >= maxDepth {
		s.expected(fmt.Sprintf("at most %d levels of nesting", maxDepth))
		return
	}
	closing := byte(']')
	if s.text[s.offset] == '{' {
		closing = '}'
	}
	s.offset++
	for s.gap(); s.err == nil && !s.accept(closing); s.gap() {
		var item *Node
		if parent != nil {
			item = parent.adopt(&Node{head: s.offset})
		}
		if closing == '}' {
			s.key(item)
		}
		s.value(item, false, depth+1)
		if s.gap(); !s.accept(',') && s.text.at(s.offset) != closing {
			s.expected("a comma or " + string(closing))
		}
	}
}

func (s *jsonScanner) key(item *Node) {
	start := s.offset
	if s.text.at(start) != '"' {
		s.expected("a key in double quotes, or }")
		return
	}
	if s.quoted(); item != nil && s.err == nil {
		item.Key = unquoteJSON(s.text[start:s.offset])
	}
	if s.gap(); !s.accept(':') {
		s.expected("a colon")
	}
	s.gap()
}

func (s *jsonScanner) quoted() {
	text, i := s.text, s.offset+1
	for ; i < len(text) && text[i] >= ' '; i++ {
		switch text[i] {
		case '"':
			s.offset = i + 1
			return
		case '\\':
			i++
			hex := text.at(i) == 'u' && i+5 <= len(text) && len(bytes.Trim(text[i+1:i+5], "0123456789abcdefABCDEF")) == 0
			if !hex && strings.IndexByte(`"\/bfnrt`, text.at(i)) < 0 {
				s.offset = i - 1
				s.expected(`a valid escape: write a backslash as \\`)
				return
			}
		}
	}
	s.offset = i
	s.expected("a closing quote")
}

func (s *jsonScanner) literal() {
	rest := s.text[s.offset:]
	for _, word := range [...]string{"true", "false", "null"} {
		if len(rest) >= len(word) && string(rest[:len(word)]) == word {
			s.offset += len(word)
			return
		}
	}
	s.accept('-')
	valid := s.accept('0') || s.digits()
	if valid && s.accept('.') {
		valid = s.digits()
	}
	if valid && (s.accept('e') || s.accept('E')) {
		_ = s.accept('+') || s.accept('-')
		valid = s.digits()
	}
	if !valid {
		s.expected("a value")
	}
}

func (s *jsonScanner) digits() bool {
	start := s.offset
	for s.text.at(s.offset)-'0' <= 9 {
		s.offset++
	}
	return s.offset > start
}

func unquoteJSON(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // the scanner has checked it
	return string(text)
}
