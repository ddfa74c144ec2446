package state

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const lockPoll = 20 * time.Millisecond

// Lock waits for the named lock, which the system releases if the process dies.
func (d Dir) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for ctx.Err() == nil {
		if unlock, err = d.TryLock(name); unlock != nil || err != nil {
			return unlock, err
		}
		wait.Sleep(ctx, lockPoll)
	}
	return nil, ctx.Err()
}

// TryLock is Lock without the wait. If another holder has the lock, unlock is nil.
func (d Dir) TryLock(name string) (unlock func(), err error) {
	if err := d.Create(); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path(name+".lock"), flock.SetPermissions(0o600))
	release := func() {
		if errors.Is(d.Do(lock.Close), ErrUnresponsive) {
			go lock.Close() // takes effect once the disk answers
		}
	}
	if locked, err := d.fetch(lock.TryLock); !locked {
		release() // an overdue attempt may yet succeed
		return nil, err
	}
	return release, nil
}

// Locked reports whether the named lock is held. Those who ask do not disturb each other.
func (d Dir) Locked(name string) bool {
	free, err := d.fetch(func() (bool, error) {
		lock := flock.New(d.Path(name+".lock"), flock.SetFlag(os.O_RDONLY))
		defer func() { _ = lock.Close() }()
		return lock.TryRLock()
	})
	return err == nil && !free
}
