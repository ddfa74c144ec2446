package oauth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	storeVersion = 1
	storePrefix  = "oauth-"
	storeSuffix  = ".json"
	// lockPatience outlasts a holder whose requests all time out.
	lockPatience = 3 * exchangeTimeout
)

// An account is what one authorization server has given to one identity. It holds all that a
// refresh needs, so that a start makes no discovery request.
type account struct {
	Provider         provider     `json:"provider"`
	ResourceMetadata string       `json:"resource_metadata,omitempty"`
	Resource         string       `json:"resource,omitempty"`
	Scopes           []string     `json:"scopes,omitempty"` // as asked for
	Client           registration `json:"client"`
	ProofKey         *proofKey    `json:"dpop_key,omitempty"`
	Tokens           tokens       `json:"tokens,omitzero"`
	Repeatable       bool         `json:"repeatable,omitempty"` // the grant needs no person
}

// A record is all that is kept for one server and identity. Accounts are keyed by discovery.location.
type record struct {
	Revision int                `json:"revision"`
	Current  string             `json:"current"`
	Accounts map[string]account `json:"accounts"`
	keyID    string             // names the key in the OS keychain that seals the record, if any
}

func (r *record) current() account { return r.Accounts[r.Current] }

// A storeFile holds a record in the clear or sealed.
type storeFile struct {
	Record *record `json:"record,omitempty"`
	KeyID  string  `json:"keychain_key,omitempty"`
	Sealed []byte  `json:"sealed,omitempty"`
}

// A store shares one record between processes. Where it cannot write, it keeps the record in memory.
type store struct {
	dir      state.Dir
	name     string
	log      zerolog.Logger
	sealer   sealer
	turn     chan struct{} // the lock within this process, which works where the OS lock does not
	unsaved  atomic.Pointer[record]
	warnOnce sync.Once
}

func newStore(dir, identity string, log zerolog.Logger) *store {
	return &store{dir: state.Dir(dir), name: storePrefix + identity, log: log, turn: make(chan struct{}, 1)}
}

func (s *store) file() string { return s.name + storeSuffix }

// peek reads without the lock, which atomic writes allow. A damaged file reads as empty.
func (s *store) peek() (record, error) {
	r, err := s.read()
	if errors.Is(err, state.ErrDamaged) {
		err = nil
	}
	return r, err
}

func (s *store) read() (record, error) {
	var file storeFile
	var r record
	err := s.dir.Load(s.file(), storeVersion, &file)
	switch {
	case err == nil && file.KeyID != "":
		r, err = s.sealer.open(file)
	case err == nil && file.Record == nil:
		err = state.ErrDamaged
	case err == nil:
		r = *file.Record
	case errors.Is(err, fs.ErrNotExist) || !s.exists():
		err = nil
	}
	if unsaved := s.unsaved.Load(); unsaved != nil && unsaved.Revision > r.Revision {
		r, err = *unsaved, nil
	}
	accounts := map[string]account{}
	maps.Copy(accounts, r.Accounts)
	r.Accounts = accounts
	return r, err
}

// exists is false too when the folder cannot be entered, as with a home that belongs to nobody.
func (s *store) exists() bool {
	_, err := os.Stat(s.dir.Path(s.file()))
	return err == nil
}

// lock waits until no other caller or process is changing the record.
func (s *store) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	busy := unavailable(errors.New("another copy of mcp-tether holds the token store"))
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, busy
	}
	release, err := s.dir.Lock(ctx, s.name)
	if err != nil && ctx.Err() != nil {
		<-s.turn
		return nil, busy
	}
	return func() {
		if release != nil { // a read-only folder has no lock to release
			release()
		}
		<-s.turn
	}, nil
}

// load reads under the lock, and sets a damaged file aside.
func (s *store) load() (record, error) {
	r, err := s.read()
	if !errors.Is(err, state.ErrDamaged) {
		return r, err
	}
	path := s.dir.Path(s.file())
	s.log.Error().AnErr("error", os.Rename(path, path+".damaged")).
		Msgf("the stored sign-in is damaged, so a new one is needed; the file is set aside as %s.damaged", path)
	if r.keyID != "" {
		s.save(r) // the next sign-in is sealed too
	}
	return r, nil
}

// save writes under the lock. A failure costs the sign-in only when the process ends.
func (s *store) save(r record) {
	r.Revision++
	err := s.write(r)
	if err == nil {
		s.unsaved.Store(nil)
		return
	}
	s.unsaved.Store(&r)
	s.warnOnce.Do(func() {
		s.log.Warn().Err(err).Msg("the sign-in cannot be saved and lasts only while this process runs: set --state-dir to a writable folder")
	})
}

func (s *store) write(r record) (err error) {
	file := storeFile{Record: &r}
	if r.keyID != "" {
		if file, err = s.sealer.seal(r); err != nil {
			return err
		}
	}
	return s.dir.Save(s.file(), storeVersion, file)
}

// update changes the record as one step.
func (s *store) update(ctx context.Context, change func(*record)) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	r, err := s.load()
	if err != nil {
		return fmt.Errorf("reading the stored sign-in: %w", err)
	}
	change(&r)
	s.save(r)
	return nil
}
