package jsonrpc

import (
	"bytes"
	"crypto/sha256"
	"slices"
)

// A Fingerprint is the same for values that differ only in key order, spacing, the escapes of short strings
// or the zeros that end a fraction.
// It is stored on disk.
type Fingerprint [16]byte

const (
	// A value whose canonical form is longer than this is replaced by its digest, so that sorting moves little.
	longestInline = 64
	// An array's elements are digested whenever they have come to this much.
	longestRun = 4 << 10
	// Decoding a longer string would cost more than reading it, and a host spells it the same way each time.
	longestRespelled = 64 << 10
)

// FingerprintOf reads v once, and builds nothing of its size but a list of an object's members.
// An absent value and null count as an empty object.
func FingerprintOf(v Value) Fingerprint {
	if !v.IsSet() {
		v = Value("{}")
	}
	c := canonical{form: make([]byte, 0, 256)}
	for i := 0; i < len(v); {
		end := i + 1
		switch v[i] {
		case '{', '[':
			c.open = append(c.open, container{v[i], len(c.form), len(c.members)})
			c.form = append(c.form, v[i])
			c.beginMember()
		case '}', ']':
			c.close(v[i])
		case ',':
			c.beginMember()
		case ':', ' ', '\t', '\r', '\n':
		default:
			end = endOf(v, i)
			c.scalar(v[i:end])
		}
		i = end
	}
	sum := sha256.Sum256(c.form)
	return Fingerprint(sum[:])
}

// canonical builds a form of a value in which an object's members are sorted.
type canonical struct {
	form    []byte
	open    []container
	members []int // where those of the open objects start in form
	sorting [][]byte
	spare   []byte
}

type container struct {
	opener         byte
	start, members int
}

func (c *canonical) beginMember() {
	if top := c.open[len(c.open)-1]; top.opener == '{' {
		c.members = append(c.members, len(c.form))
	} else if len(c.form)-top.start > longestRun {
		c.digest(top.start + 1)
	}
}

func (c *canonical) scalar(v Value) {
	if v[len(v)-1] == '0' && bytes.IndexByte(v, '.') >= 0 && !bytes.ContainsAny(v, "eE") {
		v = bytes.TrimSuffix(bytes.TrimRight(v, "0"), []byte("."))
	}
	if len(v) <= longestRespelled && bytes.IndexByte(v, '\\') >= 0 && (bytes.Contains(v, []byte(`\u`)) || bytes.Contains(v, []byte(`\/`))) {
		v = Quote(v.Text())
	}
	if len(v) > longestInline {
		c.appendDigest(sha256.Sum256(v))
	} else {
		c.form = append(append(c.form, v...), ',')
	}
}

func (c *canonical) close(closer byte) {
	top := c.open[len(c.open)-1]
	if starts := c.members[top.members:]; len(starts) > 1 {
		c.spare, c.sorting = append(c.spare[:0], c.form[starts[0]:]...), c.sorting[:0]
		for i, start := range starts {
			end := len(c.form)
			if i+1 < len(starts) {
				end = starts[i+1]
			}
			c.sorting = append(c.sorting, c.spare[start-starts[0]:end-starts[0]])
		}
		if slices.SortFunc(c.sorting, bytes.Compare); !repeatsAKey(c.sorting) {
			c.form = c.form[:starts[0]]
			for _, member := range c.sorting {
				c.form = append(c.form, member...)
			}
		}
	}
	c.open, c.members, c.form = c.open[:len(c.open)-1], c.members[:top.members], append(c.form, closer)
	if len(c.form)-top.start > longestInline {
		c.digest(top.start)
	}
}

// repeatsAKey finds an object whose order matters, since decoders take the last of equal keys.
func repeatsAKey(sorted [][]byte) bool {
	for i, member := range sorted[1:] {
		keyEnd := len("#") + len(Fingerprint{})
		if member[0] == '"' {
			keyEnd = endOfString(member, 0)
		}
		if bytes.HasPrefix(sorted[i], member[:keyEnd]) {
			return true
		}
	}
	return false
}

func (c *canonical) digest(from int) {
	sum := sha256.Sum256(c.form[from:])
	c.form = c.form[:from]
	c.appendDigest(sum)
}

func (c *canonical) appendDigest(sum [sha256.Size]byte) {
	c.form = append(append(c.form, '#'), sum[:len(Fingerprint{})]...)
}
