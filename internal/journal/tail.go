package journal

import (
	"bytes"
	"os"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
)

// readLimit is more than the journal lets a file grow to. It keeps a damaged one from filling memory.
const readLimit = 4 << 20

// tail returns the lines that begin in the last readLimit bytes of a file. A missing file has none.
func tail(path string) ([]byte, error) {
	file, err := atomicfile.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, min(info.Size(), readLimit+1))
	n, err := file.ReadAt(content, info.Size()-int64(len(content)))
	return lastLines(content[:n], readLimit), err
}

// lastLines returns the lines that begin in the last limit bytes of content.
func lastLines(content []byte, limit int) []byte {
	if len(content) > limit {
		_, content, _ = bytes.Cut(content[len(content)-limit-1:], []byte("\n"))
	}
	return content
}
