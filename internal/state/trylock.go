package state

import (
	"os"

	"github.com/gofrs/flock"
)

// TryLock is Lock without the wait. If another holder has the lock, unlock is nil.
func (d Dir) TryLock(name string) (unlock func(), err error) {
	if err := d.Create(); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path(name+".lock"), flock.SetPermissions(0o600))
	if locked, err := lock.TryLock(); !locked {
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
