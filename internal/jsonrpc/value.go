package jsonrpc

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"iter"
	"strconv"
)

// A Value is the bytes of one valid JSON value, with no space around it. Nil means absent.
// Its methods return parts of those bytes, and treat a value of another type as empty.
type Value []byte

// Quote returns s as a JSON string.
func Quote(s string) Value {
	quoted, _ := jsontext.AppendQuote(nil, s) // what is not UTF-8 is replaced
	return quoted
}

// Encode returns the JSON of one of the bridge's own values, none of which can fail to encode.
func Encode(value any) Value {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Number returns n as JSON.
func Number(n int64) Value { return strconv.AppendInt(nil, n, 10) }

// Array returns a JSON array of the elements.
func Array(elements []Value) Value { return joined("[", elements, "]") }

// ObjectOfArray returns an object whose one member is an array of the elements, in one copy.
func ObjectOfArray(name string, elements []Value) Value {
	return joined("{"+string(Quote(name))+":[", elements, "]}")
}

func joined(opening string, elements []Value, closing string) Value {
	size := len(opening) + len(closing)
	for _, element := range elements {
		size += len(element) + len(",")
	}
	array := append(make(Value, 0, size), opening...)
	for i, element := range elements {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, element...)
	}
	return append(array, closing...)
}

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return at(v, 0) == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return at(v, 0) == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return at(v, 0) == '"' }

// IsNumber reports whether v is a number.
func (v Value) IsNumber() bool { return at(v, 0) == '-' || at(v, 0)-'0' <= 9 }

// IsTrue reports whether v is true.
func (v Value) IsTrue() bool { return at(v, 0) == 't' }

// IsSet reports whether v is neither absent nor null.
func (v Value) IsSet() bool { return len(v) > 0 && v[0] != 'n' }

// Text returns the content of a string.
func (v Value) Text() string { return string(v.unquoted()) }

// Is reports whether v is a string with this content.
func (v Value) Is(text string) bool { return v.IsString() && string(v.unquoted()) == text }

func (v Value) unquoted() []byte {
	if !v.IsString() {
		return nil
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // what is not UTF-8 is replaced
	return text
}

// Float returns the value of a number.
func (v Value) Float() (float64, bool) {
	if !v.IsNumber() {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(v), 64)
	return f, err == nil
}

// Key returns a map key that is the same for each spelling of a string.
func (v Value) Key() string {
	if v.IsString() {
		return `"` + v.Text()
	}
	return string(v)
}

// Members yields an object's quoted keys and its values, or nil and each element of an array.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if !v.IsObject() && !v.IsArray() {
			return
		}
		walk(v, 0, func(key Value, start int) int {
			end := endOf(v, start)
			if !yield(key, v[start:end]) {
				return bad
			}
			return end
		})
	}
}

// Get follows a path of object keys. Of duplicate keys the last counts, as in other decoders.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		var found Value
		for key, value := range v.Members() {
			if key.Is(name) {
				found = value
			}
		}
		v = found
	}
	return v
}

// Mentions reports whether the word occurs anywhere in v, which is quicker to find out than where.
func (v Value) Mentions(word string) bool { return bytes.Contains(v, []byte(word)) }

// OwnID reads one of the bridge's own ids, which some peers echo as 7.0 or "7". It is 0 for others.
func (v Value) OwnID() int64 {
	n, err := strconv.ParseFloat(string(bytes.Trim(v, `"`)), 64)
	if err != nil || n != float64(int64(n)) {
		return 0
	}
	return int64(n)
}
