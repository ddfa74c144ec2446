package journal

import (
	"bytes"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	// guardLimit holds a guard for every call that can be in flight.
	guardLimit = 3 << 20
	// headSize takes in the time of a file's first record, which a compaction changes.
	headSize = 64
)

// appendGuards compacts the file each time it has grown by sharedLimit. A burst must not push out a live guard.
func appendGuards(dir state.Dir, lines []byte) error {
	return appendAndTrim(dir, guardFile, lines, func(path string, size int64) error {
		if size/sharedLimit == (size-int64(len(lines)))/sharedLimit {
			return nil
		}
		return compactGuards(path)
	})
}

// compactGuards keeps, for calls with a recent record, each identity's last word on the guard and on the task.
func compactGuards(path string) error {
	content, err := tail(path)
	if err != nil {
		return err
	}
	type slot struct {
		call     CallKey
		identity string
		task     bool
	}
	slotOf := func(r record) slot { return slot{r.key(), r.Identity, r.Event == eventTask} }
	last, active := map[slot]time.Time{}, map[CallKey]bool{}
	for r := range records(content) {
		s := slotOf(r)
		last[s] = later(last[s], r.Time)
		active[s.call] = active[s.call] || time.Since(r.since()) <= GuardFor
	}
	var kept, head bytes.Buffer
	for line := range bytes.Lines(content) {
		for r := range records(line) {
			isLast := !r.since().Before(last[slotOf(r)])
			if r.Version > version || r.Event != eventDropped && active[r.key()] && isLast {
				kept.Write(line)
			}
		}
	}
	encoder := zerolog.New(&head)
	begin(&encoder, eventDropped, time.Now()).Send()
	return atomicfile.Write(path, append(head.Bytes(), lastLines(kept.Bytes(), guardLimit)...), 0o600)
}

// A position is how far the guard's file has been read.
type position struct {
	offset   int64
	modified time.Time
	head     [headSize]byte
}

// readGuards returns the records that have been added since a position, or all if the file has been replaced.
func readGuards(path string, from position) ([]record, position, error) {
	info, err := os.Stat(path)
	if err != nil || info.Size() == from.offset && info.ModTime().Equal(from.modified) {
		return nil, from, ignoreMissing(err)
	}
	file, err := atomicfile.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, from, ignoreMissing(err)
	}
	defer func() { _ = file.Close() }()
	to := position{offset: max(0, info.Size()-readLimit), modified: info.ModTime()}
	if _, err := file.ReadAt(to.head[:], 0); err == nil && to.head == from.head && from.offset <= info.Size() {
		to.offset = max(to.offset, from.offset)
	}
	content, err := io.ReadAll(io.NewSectionReader(file, to.offset, readLimit))
	to.offset += int64(bytes.LastIndexByte(content, '\n') + 1) // the last line may still be on its way
	return slices.Collect(records(content)), to, err
}
