package jsonrpc

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// The skip functions check the JSON that starts at data[i] and return the index after it, or bad.
// They accept what encoding/json accepts, at any depth, and build nothing.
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

// skipString looks at eight bytes at a time, since nearly all of a large message is string.
func skipString(data []byte, i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for i++; ; {
		for ; i+8 <= len(data); i += 8 {
			word := binary.LittleEndian.Uint64(data[i:])
			// A subtraction borrows from the high bit of each byte that is a control, a quote or a backslash.
			if special := ((word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) &^ word & highBits; special != 0 {
				i += bits.TrailingZeros64(special) / 8
				break
			}
		}
		switch c := at(data, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			if i = skipEscape(data, i); i == bad {
				return bad
			}
		case c < ' ':
			return bad
		default:
			i++
		}
	}
}

func skipEscape(data []byte, i int) int {
	switch at(data, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for digit := i + 2; digit < i+6; digit++ {
			if c := at(data, digit); c-'0' > 9 && c|0x20-'a' > 5 {
				return bad
			}
		}
		return i + 6
	}
	return bad
}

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
