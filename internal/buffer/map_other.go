//go:build !unix

package buffer

func allocate(size, _ int) (data []byte, mapped bool) { return allocateOnHeap(size) }

func free([]byte) {}

func discard([]byte) {}
