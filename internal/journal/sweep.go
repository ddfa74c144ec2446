package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// What is kept of the segments that no process writes to.
const (
	keptBytes    = 1 << 20
	keptSegments = 32
)

// sweep saves the open writes of killed processes and deletes the oldest segments. Processes may
// sweep at the same time: at worst a write is saved twice, and Read merges the copies.
func sweep(dir state.Dir) error {
	paths, err := segments(dir)
	var count, size int64
	for _, path := range slices.Backward(paths) {
		condition, stateErr := stateOf(path)
		if condition == abandoned {
			condition, stateErr = settle(dir, path)
		}
		err = errors.Join(err, stateErr)
		info, statErr := os.Stat(path)
		if condition != settled || statErr != nil {
			continue
		}
		count, size = count+1, size+info.Size()
		if count > keptSegments || size > keptBytes {
			_ = os.Remove(path) // Windows refuses while status reads it; the next sweep will do
		}
	}
	return err
}

// settle moves the open writes of an abandoned segment to the files of guards and of unknown outcomes.
func settle(dir state.Dir, path string) (segmentState, error) {
	s, err := summarize(path)
	if err != nil || s.newer {
		return abandoned, err
	}
	var guards, unknown bytes.Buffer
	for _, r := range s.killed() {
		err = errors.Join(err, json.NewEncoder(&guards).Encode(r))
		r.Alive = time.Time{}
		err = errors.Join(err, json.NewEncoder(&unknown).Encode(r))
	}
	if err == nil && guards.Len() > 0 {
		err = errors.Join(appendGuards(dir, guards.Bytes()), appendShared(dir, unknownFile, unknown.Bytes()))
	}
	if err != nil || ignoreMissing(os.Remove(path+lockSuffix)) != nil {
		return abandoned, err
	}
	return settled, nil
}
