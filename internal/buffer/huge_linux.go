package buffer

import "golang.org/x/sys/unix"

// preferHugePages saves the page faults that are most of the cost of a large message.
func preferHugePages(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }
