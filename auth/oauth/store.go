package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const (
	storeVersion = 1
	storePrefix  = "oauth-"
	storeSuffix  = ".json"

	storePoll = 20 * time.Millisecond
	// lockTimeout outlasts a holder whose requests all time out.
	lockTimeout = 3 * exchangeTimeout
	// While the file holds a spent refresh token, the lock keeps other processes from sending it,
	// which would end the grant. They cannot be kept waiting for ever.
	keepLockUnsaved = 30 * time.Second
	// awaitDiskFor tells a slow disk, on which others may rotate the refresh token, from one that hangs for all.
	awaitDiskFor = 10 * time.Second
)

// A storeFile holds a record in the clear or sealed.
type storeFile struct {
	Record *record `json:"record,omitempty"`
	KeyID  string  `json:"keychain_key,omitempty"`
	Sealed []byte  `json:"sealed,omitempty"`
	Ended  bool    `json:"ended,omitempty"` // repeats tokens.Ended of a sealed record, for Inspect
}

// A store shares one record between processes. What it cannot write it keeps in memory, and
// writes as soon as it can.
type store struct {
	dir       state.Dir
	name      string
	log       zerolog.Logger
	takesOver bool // the lock of a suspended process
	sealer    sealer
	write     func(storeFile) error

	lastRead  atomic.Pointer[record]    // stands in for a disk that hangs
	onDisk    atomic.Bool               // when the disk last answered, it had the file
	stalledAt atomic.Pointer[time.Time] // nil if the last read was answered
	unsaved   atomic.Pointer[unsavedRecord]
	warnOnce  sync.Once

	mutex   chan struct{} // the lock within this process; it guards the fields below
	release func()        // of the file's lock, while that is held
	retry   *time.Timer
	closed  bool
}

func newStore(dir state.Dir, identity string, config *Config) *store {
	s := &store{dir: dir, name: storePrefix + identity, log: config.Log, takesOver: config.AtTerminal, mutex: make(chan struct{}, 1)}
	s.write = func(file storeFile) error { return dir.Save(s.file(), storeVersion, file) }
	return s
}

func (s *store) file() string { return s.name + storeSuffix }

// peek reads without the lock, which atomic writes allow. A damaged file reads as empty.
func (s *store) peek() (record, error) {
	r, err := s.read()
	if errors.Is(err, state.ErrDamaged) {
		return r, nil
	}
	return r, readError(err)
}

func readError(err error) error {
	if err != nil {
		return fmt.Errorf("reading the stored sign-in: %w", err)
	}
	return nil
}

func (s *store) read() (record, error) { return s.orFromMemory(s.readFile()) }

func (s *store) orFromMemory(r record, err error) (record, error) {
	unsaved, last := s.unsaved.Load(), s.lastRead.Load()
	switch {
	case unsaved != nil && !unsaved.outdatedBy(r, err):
		r, err = unsaved.record, nil
	case errors.Is(err, state.ErrUnresponsive) && last != nil:
		r, err = *last, nil
	case errors.Is(err, state.ErrUnresponsive), errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	if err == nil {
		s.lastRead.Store(&r)
	}
	return r.clone(), err
}

func (s *store) readFile() (record, error) {
	var file storeFile
	err := s.dir.Load(s.file(), storeVersion, &file)
	if errors.Is(err, state.ErrUnresponsive) {
		return record{}, err
	}
	s.stalledAt.Store(nil)
	exists := err == nil || s.dir.Exists(s.file())
	switch s.onDisk.Store(exists); {
	case !exists: // also in a folder that cannot be entered
		return record{}, fs.ErrNotExist
	case err != nil:
		return record{}, err
	case file.KeyID != "":
		return s.sealer.open(file)
	case file.Record == nil:
		return record{}, state.ErrDamaged
	}
	return *file.Record, nil
}

// awaitsDisk reports a failure that is worth waiting out, since what is remembered of the file may be spent.
func (s *store) awaitsDisk(err error) bool {
	if !errors.Is(err, state.ErrUnresponsive) || !s.onDisk.Load() {
		return false
	}
	now := time.Now()
	s.stalledAt.CompareAndSwap(nil, &now)
	return now.Sub(*cmp.Or(s.stalledAt.Load(), &now)) < awaitDiskFor
}

// lock waits until no other caller or process is changing the record. It reports whether the lock
// was taken from a suspended process.
func (s *store) lock(ctx context.Context) (tookOver bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	busy := unavailable(errors.New("another copy of mcp-tether holds the token store"))
	select {
	case s.mutex <- struct{}{}:
	case <-ctx.Done():
		return false, busy
	}
	for lock := (&fileLock{dir: s.dir, name: s.name}); s.release == nil && err == nil; {
		if s.release = lock.try(); s.awaitsDisk(lock.failure) {
			s.release = nil
		}
		switch {
		case s.release != nil:
		case !lock.suspended():
			if !wait.Sleep(ctx, storePoll) {
				err = busy
			}
		case s.takesOver:
			s.release, tookOver = lock.takeOver(), true
		default:
			err = fmt.Errorf("%w and is suspended: resume or end it, or %s", busy, loginAdvice)
		}
	}
	if err != nil {
		<-s.mutex
	}
	return tookOver, err
}

func (s *store) unlock() {
	if u := s.unsaved.Load(); u == nil || !u.replaces || s.closed || time.Since(u.since) > keepLockUnsaved {
		s.release()
		s.release = nil
	}
	<-s.mutex
}

// load reads under the lock, and sets a damaged file aside.
func (s *store) load() (record, error) {
	r, err := s.readFile()
	for s.unsaved.Load() == nil && s.awaitsDisk(err) {
		time.Sleep(storePoll)
		r, err = s.readFile()
	}
	if r, err = s.orFromMemory(r, err); !errors.Is(err, state.ErrDamaged) {
		return r, readError(err)
	}
	s.log.Error().AnErr("error", s.dir.Rename(s.file(), s.file()+".damaged")).
		Msgf("the stored sign-in is damaged, so a new one is needed; the file is set aside as %s.damaged", s.dir.Path(s.file()))
	if r.keyID != "" {
		s.save(r) // the next sign-in is sealed too
	}
	return r, nil
}

// reload is load after one that worked. What has been spent since must be saved even if the file cannot be read.
func (s *store) reload() (record, error) {
	r, err := s.load()
	if err != nil && !errors.Is(err, state.ErrNewer) {
		return s.lastRead.Load().clone(), nil
	}
	return r, err
}

// save writes under the lock.
func (s *store) save(r record) {
	r = r.clone()
	r.Revision++
	file, err := s.sealer.seal(r)
	if err == nil {
		err = s.write(file)
	}
	if err == nil {
		s.lastRead.Store(&r)
		s.onDisk.Store(true)
		s.unsaved.Store(nil)
		return
	}
	s.keepUnsaved(r, err)
}

// update changes the record as one step.
func (s *store) update(ctx context.Context, change func(*record)) error {
	if _, err := s.lock(ctx); err != nil {
		return err
	}
	defer s.unlock()
	r, err := s.load()
	if err == nil {
		change(&r)
		s.save(r)
	}
	return err
}
