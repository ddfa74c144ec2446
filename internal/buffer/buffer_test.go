package buffer

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func fill(t *testing.T, b *Buffer, data []byte) {
	t.Helper()
	chunks := &Chunks{Reader: iotest.DataErrReader(bytes.NewReader(data))}
	if len(data) > heapLimit {
		chunks.Reset(bytes.NewReader(data))
	}
	for {
		piece, err := chunks.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		b.Append(piece)
	}
}

func TestContentSurvivesEveryGrowth(t *testing.T) {
	b := &Buffer{Limit: 40 << 20}
	for _, size := range []int{0, 1, heapLimit, heapLimit + 1, b.Limit, 10} {
		data := noise(size)
		if fill(t, b, data); b.Overflowed() || !bytes.Equal(b.Bytes(), data) {
			t.Errorf("%d bytes came back as %d", size, len(b.Bytes()))
		}
		b.Reset()
	}
}

func TestAnOverflowKeepsOnlyTheEnds(t *testing.T) {
	data := noise(3 << 20)
	for _, limit := range []int{10, 1 << 20, len(data) - 1} {
		b := &Buffer{Limit: limit}
		fill(t, b, data)
		want := append(bytes.Clone(data[:keptPerEnd]), data[len(data)-keptPerEnd:]...)
		if !b.Overflowed() || !bytes.Equal(b.Bytes(), want) {
			t.Errorf("limit %d: kept %d bytes, overflowed %t", limit, len(b.Bytes()), b.Overflowed())
		}
		b.Reset()
		if b.Append([]byte("next")); b.Overflowed() || string(b.Bytes()) != "next" {
			t.Errorf("limit %d: the next message is %q", limit, b.Bytes())
		}
	}
}
