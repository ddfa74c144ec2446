package document

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// source is the text of a file.
type source []byte

func (s source) errorAt(offset int, err error) error {
	offset = min(offset, len(s))
	newline := s.newline()
	line := 1 + bytes.Count(s[:offset], []byte(newline[len(newline)-1:]))
	return fmt.Errorf("line %d, column %d: %w", line, 1+utf8.RuneCount(s[s.lineStart(offset):offset]), err)
}

// at returns the byte at an offset, or zero outside the text.
func (s source) at(offset int) byte {
	if offset < 0 || offset >= len(s) {
		return 0
	}
	return s[offset]
}

// newline returns the file's first line end.
func (s source) newline() string {
	switch i := bytes.IndexByte(s, '\n'); {
	case s.at(i-1) == '\r':
		return "\r\n"
	case i < 0 && bytes.IndexByte(s, '\r') >= 0:
		return "\r"
	}
	return "\n"
}

func (s source) lineStart(offset int) int { return bytes.LastIndexAny(s[:offset], "\r\n") + 1 }

// lineEnd returns the offset of the line end that follows offset.
func (s source) lineEnd(offset int) int {
	if i := bytes.IndexAny(s[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(s)
}

// previousLineEnd returns where the line before the one at offset ends, or zero.
func (s source) previousLineEnd(offset int) int {
	end := max(s.lineStart(offset)-1, 0)
	if s.at(end) == '\n' && s.at(end-1) == '\r' {
		return end - 1
	}
	return end
}

func (s source) skipBlanks(offset int) int {
	return len(s) - len(bytes.TrimLeft(s[offset:], " \t"))
}

func (s source) skipBlanksBack(offset int) int { return len(bytes.TrimRight(s[:offset], " \t")) }

// indentation returns the blanks that start the line at offset.
func (s source) indentation(offset int) string {
	start := s.lineStart(offset)
	return string(s[start:s.skipBlanks(start)])
}

func (s source) startsLine(offset int) bool {
	before := s.at(s.skipBlanksBack(offset) - 1)
	return before == 0 || before == '\n' || before == '\r'
}

// wholeLines widens a range to its lines and one line end: the one before it where there is
// one, so that a file without a final line end stays so.
func (s source) wholeLines(start, end int) splice {
	end = s.lineEnd(end)
	if s.lineStart(start) > 0 {
		return splice{start: s.previousLineEnd(start), end: end}
	}
	return splice{end: min(end+len(s.newline()), len(s))}
}

// appendLines adds lines at the end, after a final line end if the file has one and else before.
func (s source) appendLines(lines string) []splice {
	if s.lineStart(len(s)) == len(s) {
		return []splice{insert(len(s), lines+"\n")}
	}
	return []splice{insert(len(s), "\n"+lines)}
}
