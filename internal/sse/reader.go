// Package sse reads server-sent events (WHATWG HTML, section 9.2), copying each byte of data once.
package sse

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/buffer"
)

// ErrTooLarge is returned as soon as an event passes the limit.
// The next call skips the rest of that event and returns it with only the two ends of its data.
var ErrTooLarge = errors.New("the message is too large")

const (
	longestName  = len("\ufeffevent") + 1
	longestValue = 8 << 10 // of a field other than data
)

// An Event is valid until the next call of Next.
type Event struct {
	Type string // empty for "message"
	Data []byte
}

// A Source yields a stream piece by piece. A piece is valid until the next call.
type Source interface {
	Next() ([]byte, error)
}

// A Reader parses one stream.
type Reader struct {
	// LastID is the id to resume from: that of the last complete event.
	LastID string
	// Retry is the delay that the server asked for before a reconnection.
	Retry time.Duration

	source Source
	unread []byte
	data   *buffer.Buffer

	name, value   []byte // of the line being read
	inValue       bool   // its colon has passed
	inData        bool
	skipSpace     bool
	skipLineFeed  bool // the last line ended in CR
	pastFirstLine bool

	eventType, id    string
	hasData, refused bool
}

// NewReader returns a reader that collects each event's data in data.
// A stream that continues an earlier one starts from that one's lastID.
func NewReader(source Source, data *buffer.Buffer, lastID string) *Reader {
	return &Reader{source: source, data: data, LastID: lastID, id: lastID}
}

// Next returns the next event that has a data field.
func (r *Reader) Next() (Event, error) {
	if !r.hasData {
		r.data.Reset()
	}
	for {
		if r.data.Overflowed() && !r.refused {
			r.refused = true
			return Event{}, ErrTooLarge
		}
		if len(r.unread) == 0 {
			var err error
			if r.unread, err = r.source.Next(); err != nil {
				return Event{}, err
			}
			continue
		}
		if r.skipLineFeed && r.unread[0] == '\n' {
			r.unread = r.unread[1:]
		}
		r.skipLineFeed = false
		end := lineEnd(r.unread)
		r.take(r.unread[:end])
		if end == len(r.unread) {
			r.unread = nil
			continue
		}
		r.skipLineFeed, r.unread = r.unread[end] == '\r', r.unread[end+1:]
		if blank := r.endLine(); !blank {
			continue
		}
		event := Event{r.eventType, r.data.Bytes()}
		dispatch := r.hasData
		r.LastID, r.eventType, r.hasData, r.refused = r.id, "", false, false
		if dispatch {
			return event, nil
		}
	}
}

// Unfinished returns the data of the event that the stream ended in, if any.
func (r *Reader) Unfinished() []byte {
	if !r.hasData || r.data.Overflowed() {
		return nil
	}
	return r.data.Bytes()
}

func lineEnd(p []byte) int {
	end := bytes.IndexByte(p, '\n')
	if end < 0 {
		end = len(p)
	}
	if cr := bytes.IndexByte(p[:end], '\r'); cr >= 0 {
		return cr
	}
	return end
}

// take adds a part of a line.
func (r *Reader) take(part []byte) {
	if !r.inValue {
		name, value, colon := bytes.Cut(part, []byte{':'})
		r.name = appendUpTo(r.name, name, longestName)
		if !colon {
			return
		}
		r.beginValue()
		part = value
	}
	if r.skipSpace && len(part) > 0 {
		r.skipSpace, part = false, bytes.TrimPrefix(part, []byte{' '})
	}
	if r.inData {
		r.data.Append(part)
	} else {
		r.value = appendUpTo(r.value, part, longestValue)
	}
}

func (r *Reader) beginValue() {
	if !r.pastFirstLine {
		r.name = bytes.TrimPrefix(r.name, []byte("\ufeff"))
	}
	r.inValue, r.skipSpace, r.inData = true, true, string(r.name) == "data"
	if r.inData && r.hasData {
		r.data.Append([]byte{'\n'})
	}
	r.hasData = r.hasData || r.inData
}

func (r *Reader) endLine() (blank bool) {
	if !r.inValue {
		r.beginValue()
		blank = len(r.name) == 0
	}
	switch string(r.name) {
	case "event":
		if r.eventType = ""; string(r.value) != "message" {
			r.eventType = string(r.value)
		}
	case "id":
		if bytes.IndexByte(r.value, 0) < 0 {
			r.id = string(r.value)
		}
	case "retry":
		if milliseconds, err := strconv.ParseUint(string(r.value), 10, 32); err == nil {
			r.Retry = time.Duration(milliseconds) * time.Millisecond
		}
	}
	r.name, r.value, r.inValue, r.inData, r.pastFirstLine = r.name[:0], r.value[:0], false, false, true
	return blank
}

func appendUpTo(to, part []byte, limit int) []byte {
	return append(to, part[:min(len(part), limit-len(to))]...)
}
