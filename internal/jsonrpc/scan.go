package jsonrpc

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// The skip functions check the JSON that starts at data[i] and return the index after it, or bad.
// They accept what encoding/json accepts, at any depth, and build nothing. On long strings they are
// three times as fast as jsontext.
const bad = -1

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\r' || data[i] == '\t') {
		i++
	}
	return i
}

func at(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

func skipValue(data []byte, i int) int {
	closers := make([]byte, 0, 64) // of the open objects and arrays
	for {
		i = skipSpace(data, i)
		if c := at(data, i); c == '{' || c == '[' {
			closer := c + 2
			if i = skipSpace(data, i+1); at(data, i) != closer {
				closers = append(closers, closer)
				if c == '{' {
					_, i = skipKey(data, i)
				}
				if i == bad {
					return bad
				}
				continue
			}
			i++
		} else if i = skipScalar(data, i); i == bad {
			return bad
		}
		for ; len(closers) > 0; i++ {
			if i = skipSpace(data, i); at(data, i) != closers[len(closers)-1] {
				break
			}
			closers = closers[:len(closers)-1]
		}
		if len(closers) == 0 {
			return i
		}
		if at(data, i) != ',' {
			return bad
		}
		if i++; closers[len(closers)-1] == '}' {
			if _, i = skipKey(data, skipSpace(data, i)); i == bad {
				return bad
			}
		}
	}
}

// skipKey passes an object's key and its colon.
func skipKey(data []byte, i int) (keyEnd, next int) {
	if at(data, i) != '"' {
		return bad, bad
	}
	if keyEnd = skipString(data, i); keyEnd == bad {
		return bad, bad
	}
	if i = skipSpace(data, keyEnd); at(data, i) != ':' {
		return bad, bad
	}
	return keyEnd, skipSpace(data, i+1)
}

func skipScalar(data []byte, i int) int {
	switch at(data, i) {
	case '"':
		return skipString(data, i)
	case 't':
		return skipWord(data, i, "true")
	case 'f':
		return skipWord(data, i, "false")
	case 'n':
		return skipWord(data, i, "null")
	}
	return skipNumber(data, i)
}

func skipWord(data []byte, i int, word string) int {
	if end := i + len(word); end <= len(data) && string(data[i:end]) == word {
		return end
	}
	return bad
}

func skipNumber(data []byte, i int) int {
	if at(data, i) == '-' {
		i++
	}
	if at(data, i) == '0' {
		i++
	} else {
		i = skipDigits(data, i)
	}
	if at(data, i) == '.' {
		i = skipDigits(data, i+1)
	}
	if at(data, i)|0x20 == 'e' {
		if i++; at(data, i) == '+' || at(data, i) == '-' {
			i++
		}
		i = skipDigits(data, i)
	}
	return i
}

func skipDigits(data []byte, start int) int {
	i := start
	for at(data, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return bad
	}
	return i
}

const ones, highBits = 0x0101010101010101, 0x8080808080808080

// special sets the high bit of each byte that is a control, a quote or a backslash: the sums carry into it for all others.
func special(word uint64) uint64 {
	low := word &^ highBits
	return ^((low^ones*0x02+ones*0x5f)&(low^ones*'\\'+ones*0x7f) | word) & highBits // ^2 puts the quote next to the controls
}

// skipString looks at eight bytes at a time, and at 32 while they are plain, since nearly all of a large message is string.
func skipString(data []byte, i int) int {
	var escaped uint64 // the high bit of a word's first byte, if a backslash came before it
	for i++; i < len(data); i += 8 {
		var word uint64
		if rest := data[i:]; len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else { // zeros end a string that nothing else does
			var last [8]byte
			copy(last[:], rest)
			word = binary.LittleEndian.Uint64(last[:])
		}
		found := special(word) &^ escaped
		if escaped = 0; found == 0 {
			i += plainPrefix(data[min(i+8, len(data)):])
		}
		for found != 0 {
			bit := found & -found
			j := i + bits.TrailingZeros64(found)/8
			switch c := at(data, j); {
			case c == '"':
				return j + 1
			case c != '\\', classes[at(data, j+1)]&shortEscape == 0 && !isUnicodeEscape(data[j:]):
				return bad
			}
			found, escaped = found&^(bit|bit<<8), bit>>56
		}
	}
	return bad
}

func isUnicodeEscape(s []byte) bool {
	return len(s) >= 6 && s[1] == 'u' && classes[s[2]]&classes[s[3]]&classes[s[4]]&classes[s[5]]&hexDigit != 0
}

// plainPrefix returns the length of the blocks of 32 bytes at the start that have nothing special.
func plainPrefix(data []byte) int {
	rest, le := data, binary.LittleEndian
	for len(rest) >= 32 && special(le.Uint64(rest))|special(le.Uint64(rest[8:]))|special(le.Uint64(rest[16:]))|special(le.Uint64(rest[24:])) == 0 {
		rest = rest[32:]
	}
	return len(data) - len(rest)
}

const shortEscape, hexDigit = 1, 2

var classes = func() (classes [256]uint8) {
	for _, c := range []byte(`"\/bfnrt`) {
		classes[c] |= shortEscape
	}
	for _, c := range []byte("0123456789abcdefABCDEF") {
		classes[c] |= hexDigit
	}
	return classes
}()

// walk passes the object or array at data[i]. For each member it calls skip with the quoted key
// (nil in an array) and the start of the value; skip returns the value's end, or bad to stop.
func walk(data []byte, i int, skip func(key Value, start int) int) int {
	closer := data[i] + 2
	if i = skipSpace(data, i+1); at(data, i) == closer {
		return i + 1
	}
	for {
		var key Value
		if closer == '}' {
			keyEnd, next := skipKey(data, i)
			if next == bad {
				return bad
			}
			key, i = data[i:keyEnd], next
		}
		if i = skip(key, i); i == bad {
			return bad
		}
		switch i = skipSpace(data, i); at(data, i) {
		case closer:
			return i + 1
		case ',':
			i = skipSpace(data, i+1)
		default:
			return bad
		}
	}
}

// endOf is skipValue for JSON that has been checked already: it only has to count brackets.
func endOf(data []byte, i int) int {
	if c := data[i]; c == '"' {
		return endOfString(data, i)
	} else if c != '{' && c != '[' {
		return skipScalar(data, i)
	}
	for depth := 0; ; {
		switch c := data[i]; {
		case c == '"':
			i = endOfString(data, i)
			continue
		case c|0x20 == '{':
			depth++
		case c|0x20 == '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		i++
	}
}

// endOfString finds the first quote that an even number of backslashes precedes.
func endOfString(data []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(data[i+1:], '"')
		before := i - 1
		for data[before] == '\\' {
			before--
		}
		if (i-before)%2 == 1 {
			return i + 1
		}
	}
}
