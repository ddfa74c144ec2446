package buffer

import "io"

const smallChunk, largeChunk = 4 << 10, 256 << 10

// Chunks reads a stream piece by piece. It reads little at a time, so that a thousand waiting
// streams stay cheap, and more once a stream has shown itself to be large.
type Chunks struct {
	Reader io.Reader

	small   [smallChunk]byte
	large   []byte
	filled  int // reads in a row that were not small
	pending error
}

// Next returns the next piece, which is not empty and is valid until the next call.
func (c *Chunks) Next() ([]byte, error) {
	for c.pending == nil {
		into := c.small[:]
		if c.filled >= 4 && c.large == nil {
			c.large = make([]byte, largeChunk)
		}
		if c.large != nil {
			into = c.large
		}
		var n int
		if n, c.pending = c.Reader.Read(into); n >= smallChunk/2 {
			c.filled++
		} else {
			c.filled = 0
		}
		if n > 0 {
			return into[:n], nil
		}
	}
	return nil, c.pending
}

// Reset starts on another stream.
func (c *Chunks) Reset(reader io.Reader) { c.Reader, c.filled, c.pending = reader, 0, nil }
