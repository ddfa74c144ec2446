package state

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits for the named lock, which the system releases if the process dies.
func (d Dir) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return d.acquire(name, func(lock *flock.Flock) (bool, error) { return lock.TryLockContext(ctx, 20*time.Millisecond) })
}

// TryLock is Lock without the wait. If another holder has the lock, unlock is nil.
func (d Dir) TryLock(name string) (unlock func(), err error) {
	return d.acquire(name, (*flock.Flock).TryLock)
}

func (d Dir) acquire(name string, take func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	if err := d.Create(); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path(name+".lock"), flock.SetPermissions(0o600))
	if locked, err := take(lock); !locked {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// Locked reports whether the named lock is held. Those who ask do not disturb each other.
func (d Dir) Locked(name string) bool {
	lock := flock.New(d.Path(name+".lock"), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	return err == nil && !free
}
