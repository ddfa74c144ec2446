//go:build unix

package oauth

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// asBridge makes the folder optional. That goes by path, so each copy reaches it through a link of its own.
func (w *world) asBridge(c *Config) {
	c.StateDir = filepath.Join(w.t.TempDir(), "link")
	w.check(os.Symlink(w.root, c.StateDir))
	state.Dir(c.StateDir).MakeOptional(zerolog.Nop())
}

// stall is one slow operation of this copy, such as the fsync of a list or of the journal.
func stall(s *Source, length time.Duration) {
	_ = s.store.dir.Do(func() error { time.Sleep(length); return nil })
}

func (w *world) briefly(s *Source) error {
	ctx, cancel := context.WithTimeout(w.t.Context(), 10*time.Second)
	defer cancel()
	_, err := w.call(ctx, s)
	return err
}

func TestSlowSaveKeepsTheLock(t *testing.T) {
	for _, slow := range []time.Duration{900 * time.Millisecond, 1500 * time.Millisecond} {
		t.Run(slow.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				w.signedInByDevice()
				a, b := w.succeeds(w.process(device, w.asBridge)), w.succeeds(w.process(device, w.asBridge))
				write, once := a.store.write, true
				a.store.write = func(file storeFile) error {
					if !once {
						return write(file)
					}
					once = false
					return a.store.dir.Do(func() error { // one slow fsync
						time.Sleep(slow)
						return state.Dir(w.dir).Save(a.store.file(), storeVersion, file)
					})
				}
				w.Expire()
				first := w.start(a)
				synctest.Wait()
				w.equal("second copy", w.briefly(b), nil)
				w.equal("first copy", <-first, nil)
				w.counted(1, 1)
			})
		})
	}
}

func TestStalledCopyDoesNotSendARememberedRefreshToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		a := w.signedInByDevice()
		b := w.succeeds(w.process(device, w.asBridge))
		time.Sleep(time.Hour)
		w.succeeds(a) // rotates and saves
		time.Sleep(10 * time.Minute)
		stall(b, 1500*time.Millisecond)
		_ = w.briefly(b)
		time.Sleep(time.Second)
		w.equal("the healthy copy", w.briefly(a), nil)
		w.counted(1, 1)
	})
}

func TestStalledCopyDoesNotOverwriteANewLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		a := w.signedInByDevice()
		b := w.succeeds(w.process(device, w.asBridge))
		_, err := a.SignOut(t.Context(), Stored{Identity: "me"})
		w.check(err)
		fresh := w.signedInByDevice().cache.get().Tokens.Refresh
		stall(b, 1500*time.Millisecond)
		_ = w.briefly(b)
		time.Sleep(5 * time.Second)
		w.equal("the new login is still stored", strings.Contains(w.stored(), fresh), true)
	})
}

func TestRotatedTokenSurvivesOneFailedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.signedInByDevice()
		w.Expire()
		// The file cannot be read for a moment, as with EMFILE, EIO or a Windows sharing violation.
		w.offline = func(r *http.Request) bool {
			if r.URL.Path == "/token" {
				w.check(os.Rename(w.storePath(), w.storePath()+".x"))
				w.check(os.Mkdir(w.storePath(), 0o700))
			}
			return false
		}
		w.succeeds(source)
		w.offline = nil
		w.check(os.Remove(w.storePath()))
		w.check(os.Rename(w.storePath()+".x", w.storePath()))
		time.Sleep(time.Hour)
		w.equal("error", w.briefly(source), nil)
		w.counted(1, 2)
	})
}

func TestDiskThatStaysHungStopsNoRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.signedInByDevice()
		source := w.succeeds(w.process(device, w.asBridge))
		w.Expire()
		stall(source, time.Minute)
		began := time.Now()
		w.succeeds(source)
		w.equal("the wait is over", time.Since(began) <= awaitDiskFor+storePoll, true)
		time.Sleep(2 * time.Minute)
		w.Expire()
		w.succeeds(w.process(device))
		w.counted(1, 2)
	})
}

func TestWaitForTheDiskCountsFromItsLastAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.signedInByDevice()
		store := w.succeeds(w.process(device, w.asBridge)).store
		w.equal("at first", store.awaitsDisk(state.ErrUnresponsive), true)
		time.Sleep(awaitDiskFor)
		w.equal("after the limit", store.awaitsDisk(state.ErrUnresponsive), false)
		_, err := store.peek()
		w.check(err)
		w.equal("after an answer", store.awaitsDisk(state.ErrUnresponsive), true)
	})
}
