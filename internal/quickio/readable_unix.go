//go:build unix

package quickio

import (
	"errors"

	"golang.org/x/sys/unix"
)

// isReadable reports whether data, an error or a hang-up is there now.
func isReadable(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) //nolint:gosec // descriptors are small
		if !errors.Is(err, unix.EINTR) {
			return n != 0
		}
	}
}
