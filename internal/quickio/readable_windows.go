package quickio

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// isReadable reports whether data, an error or a hang-up is there now.
func isReadable(socket uintptr) bool {
	const pollRdNorm = 0x100
	entry := struct { // WSAPOLLFD
		socket          uintptr
		events, revents int16
	}{socket: socket, events: pollRdNorm}
	n, _, _ := wsaPoll.Call(uintptr(unsafe.Pointer(&entry)), 1, 0) //nolint:gosec // x/sys has no wrapper
	return int32(n) != 0                                           //nolint:gosec // it returns a C int
}
