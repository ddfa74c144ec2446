//go:build unix

package buffer

import "golang.org/x/sys/unix"

// allocate returns an empty slice with room for at least size bytes, and for wanted if it is mapped.
func allocate(size, wanted int) (data []byte, mapped bool) {
	data, err := unix.Mmap(-1, 0, wanted, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return allocateOnHeap(size)
	}
	preferHugePages(data)
	return data[:0], true
}

func free(data []byte) { _ = unix.Munmap(data[:cap(data)]) }

// discard gives the pages of a part of a mapping back.
func discard(part []byte) { _ = unix.Madvise(part, unix.MADV_DONTNEED) }
