package journal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// The files that all processes append to. They are several, so that a flapping link cannot push out
// an unknown outcome.
const (
	unknownFile = "unknown.jsonl"
	linkFile    = "link.jsonl"
	guardFile   = "guard.jsonl"

	sharedLimit = 128 << 10
	// lockWait is all that a stopped process can cost the others.
	lockWait = 200 * time.Millisecond
)

func (j *Journal) share(name, event string, at time.Time, fields func(*zerolog.Event)) {
	var line bytes.Buffer
	encoder := zerolog.New(&line)
	e := begin(&encoder, event, at).Str("server", j.origin)
	if fields != nil {
		fields(e)
	}
	e.Send()
	j.report(j.dir.Do(func() error { return appendShared(j.dir, name, line.Bytes()) }))
}

// appendShared adds lines to a shared file and drops its older half when it is full.
func appendShared(dir state.Dir, name string, lines []byte) error {
	return appendAndTrim(dir, name, lines, trim)
}

func appendAndTrim(dir state.Dir, name string, lines []byte, trim func(path string, size int64) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	unlock, lockErr := dir.Lock(ctx, name)
	if lockErr == nil {
		defer unlock()
	}
	size, err := appendLines(dir.Path(name), lines)
	// Appending is safe without the lock; only trimming is not.
	if err != nil || lockErr != nil || size <= sharedLimit {
		return err
	}
	return trim(dir.Path(name), size)
}

// trim replaces the older records of a file with their count.
func trim(path string, _ int64) error {
	content, err := tail(path)
	if err != nil {
		return err
	}
	kept := lastLines(content, sharedLimit/2)
	seen := map[WriteID]bool{} // a killed write can be on record twice
	for r := range records(kept) {
		seen[r.id()] = true
	}
	count := 0
	for r := range records(content[:len(content)-len(kept)]) {
		if r.Event == eventDropped {
			count += r.Count
		} else if !seen[r.id()] {
			seen[r.id()] = true
			count++
		}
	}
	var trimmed bytes.Buffer
	encoder := zerolog.New(&trimmed)
	begin(&encoder, eventDropped, time.Now()).Int("count", count).Send()
	return atomicfile.Write(path, append(trimmed.Bytes(), kept...), 0o600)
}

func appendLines(path string, lines []byte) (size int64, err error) {
	file, err := atomicfile.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	var last [1]byte
	if _, err := file.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' {
		lines = append([]byte("\n"), lines...) // keep clear of a torn line
	}
	_, err = file.Write(lines)
	return info.Size() + int64(len(lines)), err
}
