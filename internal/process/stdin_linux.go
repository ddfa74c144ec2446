package process

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Pollable returns a reader of file that waits in Go's network poller instead of blocking a thread,
// which spares each call two hand-overs between threads. It reports false if file cannot be polled.
//
// The usual way, O_NONBLOCK, would change the pipe for every process that shares it. So the file is
// watched through an epoll descriptor, which is this process's own and can itself be polled.
func Pollable(file *os.File) (io.Reader, bool) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return file, false
	}
	p := &pollable{fd: descriptor(file)}
	err = errors.Join(unix.SetNonblock(epoll, true), unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, p.fd, &unix.EpollEvent{Events: unix.EPOLLIN}))
	watcher := os.NewFile(uintptr(epoll), "epoll") //nolint:gosec // a descriptor is not negative
	if err == nil {
		p.watcher, err = watcher.SyscallConn()
	}
	if err != nil {
		_ = watcher.Close()
		return file, false
	}
	return p, true
}

// descriptor is File.Fd, which would switch the file to blocking mode.
func descriptor(file *os.File) int {
	number := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { number = int(fd) }) //nolint:gosec // descriptors are small
	}
	return number
}

type pollable struct {
	fd      int
	watcher syscall.RawConn
}

func (p *pollable) Read(into []byte) (n int, err error) {
	waitErr := p.watcher.Read(func(epoll uintptr) (done bool) {
		var events [1]unix.EpollEvent
		for {
			if n, err = unix.EpollWait(int(epoll), events[:], 0); n == 0 { //nolint:gosec // descriptors are small
				return false
			}
			if err == nil {
				n, err = unix.Read(p.fd, into)
			}
			if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
				return true
			}
		}
	})
	if err = errors.Join(waitErr, err); err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}
