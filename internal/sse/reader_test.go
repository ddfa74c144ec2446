package sse

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/buffer"
)

type pieces struct {
	rest string
	size int
}

func (p *pieces) Next() ([]byte, error) {
	if p.rest == "" {
		return nil, io.EOF
	}
	n := min(p.size, len(p.rest))
	defer func() { p.rest = p.rest[n:] }()
	return []byte(p.rest[:n]), nil
}

// readAll returns each event as "type|id|data".
func readAll(stream string, pieceSize, limit int) (events []string, r *Reader) {
	data := &buffer.Buffer{Limit: limit}
	r = NewReader(&pieces{stream, pieceSize}, data, "")
	for {
		switch event, err := r.Next(); {
		case errors.Is(err, ErrTooLarge):
			events = append(events, "too large")
		case err != nil:
			return events, r
		case data.Overflowed():
			events = append(events, "truncated")
		default:
			events = append(events, fmt.Sprintf("%s|%s|%s", event.Type, r.LastID, event.Data))
		}
	}
}

var spellings = map[string][]string{
	"data: a\n\ndata:b\r\n\r\ndata: c\r\r":                 {"||a", "||b", "||c"},
	"\ufeffdata: a\ndata\ndata:  b\n\n":                    {"||a\n\n b"},
	": comment\n\nevent: ping\n\ndata: a\n\n":              {"||a"},
	"event: endpoint\ndata: /x\n\ndata: a\n\n":             {"endpoint||/x", "||a"},
	"id: 1\ndata:\n\ndata: a\n\nid\ndata: b\n\n":           {"|1|", "|1|a", "||b"},
	"id: 1\x00\ndatax: no\n data: no\ndata: a:b\n\n":       {"||a:b"},
	"event: message\ndata: a\n\n\ufeffdata: not first\n\n": {"||a"},
}

func TestSpellingsInAnyPieces(t *testing.T) {
	for stream, want := range spellings {
		for size := 1; size <= len(stream); size++ {
			if got, _ := readAll(stream, size, 100); !slices.Equal(got, want) {
				t.Fatalf("%q in pieces of %d: %q, want %q", stream, size, got, want)
			}
		}
	}
}

func TestAnUnfinishedEventDoesNotMoveTheResumePoint(t *testing.T) {
	_, r := readAll("id: 1\nretry: 250\n\nretry: soon\nid: 2\ndata: half", 7, 100)
	if r.LastID != "1" || r.Retry != 250*time.Millisecond || string(r.Unfinished()) != "half" {
		t.Errorf("id %q, retry %s, unfinished %q", r.LastID, r.Retry, r.Unfinished())
	}
}

func TestALargeEventFailsAlone(t *testing.T) {
	large := "data: " + strings.Repeat("x", 1000)
	if got, _ := readAll(large+"\n\ndata: next\n\n", 64, 100); !slices.Equal(got, []string{"too large", "truncated", "||next"}) {
		t.Errorf("got %q", got)
	}
	if got, r := readAll(large, 64, 100); !slices.Equal(got, []string{"too large"}) || r.Unfinished() != nil {
		t.Errorf("an endless event gave %q", got)
	}
}

// byTheBook is the standard's algorithm on a whole stream.
func byTheBook(stream string) (events []string) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\ufeff")), "\n")
	var eventType, id string
	var data []string
	for _, line := range lines[:len(lines)-1] {
		name, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			if eventType == "message" {
				eventType = ""
			}
			if data != nil {
				events = append(events, eventType+"|"+id+"|"+strings.Join(data, "\n"))
			}
			eventType, data = "", nil
		case name == "data":
			data = append(data, value)
		case name == "event":
			eventType = value
		case name == "id" && !strings.Contains(value, "\x00"):
			id = value
		}
	}
	return events
}

func FuzzReader(f *testing.F) {
	for stream := range spellings {
		f.Add(stream, uint8(3))
	}
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		if len(stream) > longestValue {
			t.Skip("long ids and types are cut")
		}
		got, _ := readAll(stream, int(size)+1, longestValue)
		if want := byTheBook(stream); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
