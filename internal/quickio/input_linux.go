package quickio

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Input returns a reader of an inherited pipe or socket that waits in Go's poller instead of
// blocking a thread, so that one thread can relay a whole call. For anything else it returns the file and false.
//
// The usual way, O_NONBLOCK, would change the pipe for every process that shares it. So the file is
// watched through an epoll descriptor, which is this process's own and can itself be polled.
func Input(file *os.File) (reader io.Reader, polled bool) {
	// A terminal reports its end only once.
	if info, err := file.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return file, false
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return file, false
	}
	fd := descriptor(file)
	in := &input{file: file, ready: func(uintptr) bool { return isReadable(fd) }}
	err = errors.Join(unix.SetNonblock(epoll, true),
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLIN}))
	watcher := os.NewFile(uintptr(epoll), "epoll")
	if err == nil {
		in.watcher, err = watcher.SyscallConn()
	}
	if err != nil {
		_ = watcher.Close()
		return file, false
	}
	return in, true
}

// descriptor is File.Fd, which would switch the file to blocking mode.
func descriptor(file *os.File) uintptr {
	number := ^uintptr(0)
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { number = fd })
	}
	return number
}

type input struct {
	file    *os.File
	watcher syscall.RawConn
	ready   func(uintptr) bool
}

func (in *input) Read(p []byte) (int, error) {
	if err := in.watcher.Read(in.ready); err != nil {
		return 0, err
	}
	return in.file.Read(p)
}
