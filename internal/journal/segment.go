package journal

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	segmentLimit  = 256 << 10
	segmentPrefix = "calls-"
	segmentSuffix = ".jsonl"
	lockSuffix    = ".lock"
)

// A segment is a file of call records with one writer. Its lock file tells its state: held while
// the writer lives, free after a kill, and gone once no write in it is left open.
type segment struct {
	file *os.File
	lock *flock.Flock
	size int // without the opening, which many writes in flight could fill by itself
	torn bool
}

func createSegment(dir state.Dir, opening []byte) (*segment, error) {
	if err := dir.Create(); err != nil {
		return nil, err
	}
	path := dir.Path(segmentPrefix + time.Now().UTC().Format("20060102T150405.000000-") + rand.Text()[:6] + segmentSuffix)
	// The lock comes first: readers look only at the locks of segments that exist.
	s := &segment{lock: flock.New(path+lockSuffix, flock.SetPermissions(0o600))}
	err := s.lock.Lock()
	if err == nil {
		s.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err == nil {
		if _, err = s.file.Write(opening); err == nil {
			return s, nil
		}
		_ = s.file.Close()
	}
	_, _, _ = s.lock.Close(), os.Remove(path), os.Remove(s.lock.Path())
	return nil, err
}

func (s *segment) write(lines []byte) error {
	if s.torn {
		lines = append([]byte("\n"), lines...)
	}
	n, err := s.file.Write(lines)
	s.size += n
	s.torn = err != nil
	return err
}

// release gives the segment up. Unless its record is complete, it looks as a kill leaves it.
func (s *segment) release(complete bool) {
	if complete {
		// For a reader that comes between the unlocking and the removal: Windows allows no other order.
		var line bytes.Buffer
		encoder := zerolog.New(&line)
		begin(&encoder, eventEnd, time.Now()).Send()
		_ = s.write(line.Bytes())
	}
	_, _ = s.file.Close(), s.lock.Close()
	if complete {
		_ = os.Remove(s.lock.Path())
	}
}

type segmentState int

const (
	settled segmentState = iota
	live
	abandoned
)

// segments returns the paths in the order of their creation.
func segments(dir state.Dir) ([]string, error) {
	entries, err := dir.List()
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), segmentPrefix) && strings.HasSuffix(entry.Name(), segmentSuffix) {
			paths = append(paths, dir.Path(entry.Name()))
		}
	}
	return paths, err
}

func stateOf(path string) (segmentState, error) {
	// A shared lock, so that one reader does not pass for the writer with another.
	lock := flock.New(path+lockSuffix, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	switch free, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return settled, nil
	case free:
		return abandoned, nil
	default:
		return live, err
	}
}

// A summary is what matters of a segment afterwards.
type summary struct {
	start record
	open  []record // writes that were sent and not finished
	alive time.Time
	newer bool // a later release wrote it
}

func summarize(path string) (summary, error) {
	content, err := tail(path)
	var s summary
	open := map[int64]record{}
	for r := range records(content) {
		s.newer, s.alive = s.newer || r.Version > version, later(s.alive, r.Time)
		switch r.Event {
		case eventStart:
			s.start = r
		case eventSending:
			r.Server, r.Identity = s.start.Server, s.start.Identity
			open[r.Serial] = r
		case eventUnsent, eventFinished:
			delete(open, r.Serial)
		case eventEnd:
			clear(open)
		}
	}
	s.open = slices.SortedFunc(maps.Values(open), func(a, b record) int { return cmp.Compare(a.Serial, b.Serial) })
	return s, err
}

// killed returns the open writes as the unknown outcomes that they are once the writer is gone.
func (s summary) killed() []record {
	for i := range s.open {
		s.open[i].Event, s.open[i].Alive = eventKilled, s.alive
	}
	return s.open
}

// ignoreMissing is for files that another process may sweep away at any time.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
