package oauth

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// An unsavedRecord could not be written. It stands in for the file until it can.
type unsavedRecord struct {
	record
	since    time.Time
	replaces bool      // a file that was there
	basis    time.Time // when that file's tokens were issued
}

// outdatedBy reports whether another process has since signed out, or stored later tokens.
func (u *unsavedRecord) outdatedBy(stored record, err error) bool {
	issued := stored.current().Tokens.Issued
	return u.replaces && errors.Is(err, fs.ErrNotExist) || errors.Is(err, state.ErrNewer) ||
		!issued.Equal(u.basis) && issued.After(u.current().Tokens.Issued)
}

// keepUnsaved runs under the lock. It tries again often at first, and ever less often.
func (s *store) keepUnsaved(r record, err error) {
	unsaved := &unsavedRecord{record: r, since: time.Now(), replaces: s.onDisk.Load()}
	if earlier := s.unsaved.Load(); earlier != nil {
		unsaved.since, unsaved.basis = earlier.since, earlier.basis
	} else if last := s.lastRead.Load(); last != nil {
		unsaved.basis = last.current().Tokens.Issued
	}
	s.unsaved.Store(unsaved)
	s.warnOnce.Do(func() {
		s.log.Warn().Err(err).Msg("the sign-in cannot be saved, and until it can it lasts only while this process runs: free some space, or set --state-dir to a writable folder")
	})
	if s.retry != nil {
		s.retry.Stop()
	}
	if !s.closed {
		s.retry = s.flushAfter(min(100*time.Millisecond+time.Since(unsaved.since)/50, 10*time.Second))
	}
}

func (s *store) flushAfter(wait time.Duration) *time.Timer {
	return time.AfterFunc(wait, func() { s.flush(context.Background(), false) })
}

// flush tries again to write what could not be written. The last try is made by closing.
func (s *store) flush(ctx context.Context, closing bool) {
	if s.unsaved.Load() == nil {
		return
	}
	if _, err := s.lock(ctx); err != nil {
		if !closing {
			s.flushAfter(time.Second)
		}
		return
	}
	defer s.unlock()
	s.closed = s.closed || closing
	if unsaved := s.unsaved.Load(); unsaved != nil && !unsaved.outdatedBy(s.readFile()) {
		s.save(unsaved.record)
	} else {
		s.unsaved.Store(nil)
	}
}
