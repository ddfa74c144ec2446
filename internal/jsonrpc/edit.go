package jsonrpc

import (
	"bytes"
	"slices"
)

// An Edit replaces one part of a value and leaves every other byte as it is.
type Edit struct {
	Part Value // a sub-slice of the value; empty to insert
	With Value
}

// Pieces returns v with the edits made, without copying it. The edits must not overlap.
func (v Value) Pieces(edits ...Edit) [][]byte {
	slices.SortFunc(edits, func(a, b Edit) int { return v.offsetOf(a.Part) - v.offsetOf(b.Part) })
	pieces, done := make([][]byte, 0, 2*len(edits)+1), 0
	for _, edit := range edits {
		start := v.offsetOf(edit.Part)
		pieces = append(pieces, v[done:start], edit.With)
		done = start + len(edit.Part)
	}
	return append(pieces, v[done:])
}

// offsetOf relies on a sub-slice sharing the end of its array with v. Any other slice would damage the message.
func (v Value) offsetOf(part Value) int {
	offset := cap(v) - cap(part)
	if offset < 0 || offset >= len(v) || &v[offset] != &part[:1][0] {
		panic("jsonrpc: the edit is not of this value")
	}
	return offset
}

// Edited returns a copy of v with the edits made.
func (v Value) Edited(edits ...Edit) Value { return bytes.Join(v.Pieces(edits...), nil) }

// With returns a copy of the object v that has value at the path. It creates missing objects.
func (v Value) With(value Value, path ...string) Value {
	if len(path) == 0 {
		return value
	}
	name, rest := path[0], path[1:] //nolint:gosec // the path is not empty
	if !v.IsObject() {
		v = Value("{}")
	}
	old := v.Get(name)
	return v.Edited(v.setting(name, old, old.With(value, rest...)))
}

// Without returns a copy of the object v that lacks the named member.
func (v Value) Without(name string) Value {
	if !v.IsObject() {
		return Value("{}")
	}
	rest := Value{'{'}
	for key, value := range v.Members() {
		if key.Is(name) {
			continue
		}
		if len(rest) > 1 {
			rest = append(rest, ',')
		}
		rest = append(append(append(rest, key...), ':'), value...)
	}
	return append(rest, '}')
}

// Appending returns the edit that adds an element to an array, or members to an object.
func (v Value) Appending(element []byte) Edit {
	last := len(v) - 1
	if skipSpace(v, 1) < last {
		element = append(Value{','}, element...)
	}
	return Edit{v[last:last], element}
}

// Extending returns the edit that adds words to the end of a string.
func (v Value) Extending(words string) Edit { return Edit{v[len(v)-1:], Quote(words)[1:]} }

// Setting returns the edit that sets a member of an object.
func (v Value) Setting(name string, value Value) Edit { return v.setting(name, v.Get(name), value) }

func (v Value) setting(name string, old, value Value) Edit {
	if old != nil {
		return Edit{old, value}
	}
	return v.Appending(slices.Concat(Quote(name), Value{':'}, value))
}
