package oauth

import (
	"context"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	heartbeatInterval = 250 * time.Millisecond
	// suspendedAfter is how long a waiter must see no heartbeat.
	suspendedAfter = 3 * time.Second
)

// A fileLock is one waiter's view of a lock that processes share. The system frees the lock of a
// process that dies, but not of one that is suspended. So a holder keeps touching the file, and
// a waiter that sees it stand still can replace the file.
type fileLock struct {
	dir  state.Dir
	name string

	heartbeat time.Time   // as last seen
	seenAt    time.Time   // when that was first seen
	own       fs.FileInfo // the file that try last locked
	failure   error       // why it locked none
}

func (l *fileLock) file() string { return l.name + ".lock" }

// try returns nil while another process holds the lock. In a folder that takes no lock, each
// process is on its own.
func (l *fileLock) try() (release func()) {
	unlock, err := l.dir.TryLock(l.name)
	if l.failure = err; err != nil {
		l.own = nil
		return func() {}
	}
	if unlock == nil {
		return nil
	}
	l.own = l.stat()
	dir, path := l.dir, l.dir.Path(l.file())
	ctx, stop := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		for ok := true; ok; ok = wait.Sleep(ctx, heartbeatInterval) {
			_ = dir.Do(func() error { return os.Chtimes(path, time.Time{}, time.Now()) })
		}
	})
	return func() {
		stop()
		beating.Wait()
		unlock()
	}
}

// suspended reports whether the holder has shown no heartbeat over this waiter's calls.
func (l *fileLock) suspended() bool {
	info := l.stat()
	if info == nil {
		return false
	}
	if l.seenAt.IsZero() || !info.ModTime().Equal(l.heartbeat) {
		l.heartbeat, l.seenAt = info.ModTime(), time.Now()
	}
	return time.Since(l.seenAt) >= suspendedAfter
}

// beating reports whether the holder has shown a heartbeat since this waiter's last call.
func (l *fileLock) beating() bool {
	last := l.heartbeat
	return !l.suspended() && !last.IsZero() && !l.heartbeat.Equal(last)
}

// claim is try, but takes the lock from a suspended holder.
func (l *fileLock) claim() (release func(), tookOver bool) {
	if release = l.try(); release == nil && l.suspended() {
		return l.takeOver(), true
	}
	return release, false
}

// takeOver leaves a suspended holder with a lock on a file that nobody else will open.
func (l *fileLock) takeOver() (release func()) {
	if l.dir.Remove(l.file()) != nil { // Windows removes no open file
		l.own = nil
		return func() {}
	}
	return l.try()
}

// heldByOther reports whether a running process holds the lock.
func (l *fileLock) heldByOther() bool { return l.dir.Locked(l.name) && !l.suspended() }

// lost reports whether another process has taken over the lock that this one held.
func (l *fileLock) lost() bool {
	now := l.stat()
	return l.own != nil && now != nil && !os.SameFile(l.own, now)
}

// stat returns nil if there is no file to see.
func (l *fileLock) stat() fs.FileInfo {
	info, _ := l.dir.Stat(l.file())
	return info
}
