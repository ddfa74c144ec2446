// Package buffer collects one message of unknown size, up to a limit. A large message lives
// outside the Go heap, so it costs its own size once and goes back to the system when it is done.
package buffer

import (
	"bytes"
	"slices"
	"sync/atomic"
)

const (
	heapLimit  = 512 << 10
	keptPerEnd = 2 << 10 // of a message over the limit

	// A mapping is address space only: pages cost memory once they are written. While less than
	// spareAddresses is reserved, one is so large that it need not move. After that it grows with its message.
	firstMapping   = 256 << 20
	spareAddresses = 512 << 20
)

// reserved counts the bytes of all mappings.
var reserved atomic.Int64

// A Buffer must be Reset when its content is no longer needed.
type Buffer struct {
	Limit int

	data       []byte
	mapped     bool
	overflowed bool
}

// Bytes returns the content, which is valid until the next Append or Reset.
// After an overflow it is the start and the end of the message, with the middle left out.
func (b *Buffer) Bytes() []byte { return b.data }

// Overflowed reports whether more than Limit bytes were appended.
func (b *Buffer) Overflowed() bool { return b.overflowed }

// Append adds p to the content.
func (b *Buffer) Append(p []byte) {
	size := len(b.data) + len(p)
	switch {
	case b.overflowed || size > b.Limit:
		kept := append(ends(b.data), p...)
		b.Reset()
		b.data, b.overflowed = ends(kept), true
		return
	case size > cap(b.data) && size > heapLimit:
		wanted := 3 * size
		if reserved.Load() < spareAddresses {
			wanted = max(wanted, firstMapping)
		}
		grown, mapped := allocate(size, min(wanted, b.Limit))
		if grown = append(grown, b.data...); mapped {
			reserved.Add(int64(cap(grown)))
		}
		b.Reset()
		b.data, b.mapped = grown, mapped
	}
	b.data = append(b.data, p...)
}

// IsLarge reports whether the content has memory of its own, which Reset frees.
func (b *Buffer) IsLarge() bool { return cap(b.data) > heapLimit }

// Take moves the content to a new buffer, without copying it.
func (b *Buffer) Take() *Buffer {
	taken := *b
	*b = Buffer{Limit: b.Limit}
	return &taken
}

// Move empties the buffer, and returns its content on the heap. A large one is never held twice.
func (b *Buffer) Move() []byte {
	defer b.Reset()
	if !b.mapped {
		return bytes.Clone(b.data)
	}
	const step = 2 << 20
	moved := make([]byte, 0, len(b.data))
	for part := range slices.Chunk(b.data, step) {
		moved = append(moved, part...)
		discard(part)
	}
	return moved
}

// Reset empties the buffer and frees the memory of a large message.
func (b *Buffer) Reset() {
	if b.mapped {
		reserved.Add(-int64(cap(b.data)))
		free(b.data)
	}
	if b.IsLarge() {
		b.data = nil
	}
	b.data, b.mapped, b.overflowed = b.data[:0], false, false
}

func ends(data []byte) []byte {
	head := min(len(data), keptPerEnd)
	return append(append([]byte(nil), data[:head]...), data[max(head, len(data)-keptPerEnd):]...)
}

func allocateOnHeap(size int) ([]byte, bool) { return make([]byte, 0, 2*size), false }
