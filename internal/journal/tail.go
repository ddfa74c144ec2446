package journal

import (
	"bytes"
	"os"
)

// readLimit is many times what the journal lets a file grow to. It keeps a damaged one from filling memory.
const readLimit = 4 << 20

// tail returns the lines that begin in the last limit bytes of a file. A missing file has none.
func tail(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	lines := make([]byte, min(info.Size(), limit))
	n, err := file.ReadAt(lines, info.Size()-int64(len(lines)))
	if lines = lines[:n]; info.Size() > limit {
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
	}
	return lines, err
}
