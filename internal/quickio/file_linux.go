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
// blocking a thread. For anything else it returns the file and false.
//
// The usual way, O_NONBLOCK, would change the pipe for every process that shares it. So the file is
// watched through an epoll descriptor, which is this process's own and can itself be polled.
func Input(file *os.File) (reader io.Reader, polled bool) {
	if modeOf(file)&stream == 0 { // a terminal reports its end only once
		return file, false
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return file, false
	}
	in := &input{file: file, fd: descriptor(file)}
	in.tryOnce = in.try
	err = errors.Join(unix.SetNonblock(epoll, true),
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, int(in.fd), &unix.EpollEvent{Events: unix.EPOLLIN}))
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

const stream = fs.ModeNamedPipe | fs.ModeSocket

func modeOf(file *os.File) fs.FileMode {
	info, err := file.Stat()
	if err != nil {
		return fs.ModeIrregular
	}
	return info.Mode()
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
	fd      uintptr
	watcher syscall.RawConn
	tryOnce func(uintptr) bool // try, bound once
	bulk    bool               // the last read was not small
}

func (in *input) try(uintptr) bool { return isReady(in.fd, unix.POLLIN) }

func (in *input) Read(p []byte) (n int, err error) {
	if err := in.watcher.Read(in.tryOnce); err != nil {
		return 0, err
	}
	if len(p) > 0 && !in.bulk {
		n, _ = transfer(unix.SYS_READ, in.fd, p)
	}
	if n == 0 { // also to put an error or the end into Go's terms
		n, err = in.file.Read(p)
	}
	in.bulk = n >= small
	return n, err
}

// Output returns a writer to a file, pipe or socket that nobody else is writing to.
// It must not be used once the file is closed. For anything else it returns the file.
func Output(file *os.File) io.Writer {
	mode := modeOf(file)
	if mode&stream == 0 && !mode.IsRegular() { // a terminal that is ready may take one byte and then block
		return file
	}
	return output{file, descriptor(file), mode.IsRegular()}
}

type output struct {
	file    *os.File
	fd      uintptr
	regular bool // always ready
}

func (out output) Write(p []byte) (n int, err error) {
	if len(p) > 0 && len(p) <= small && (out.regular || isReady(out.fd, unix.POLLOUT)) {
		n, _ = transfer(unix.SYS_WRITE, out.fd, p)
	}
	return writeRest(out.file, p, n)
}

// writeRest writes what a quick write has left, and puts its error into Go's terms.
func writeRest(w io.Writer, p []byte, done int) (int, error) {
	if done == len(p) {
		return done, nil
	}
	n, err := w.Write(p[done:])
	return done + n, err
}
