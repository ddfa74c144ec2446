package oauth

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// suspend holds locks as a stopped process does, with no heartbeat.
func (w *world) suspend(names ...string) {
	for _, name := range names {
		unlock, err := state.Dir(w.dir).TryLock(name)
		w.check(err)
		w.t.Cleanup(unlock)
	}
}

func TestSuspendedSignInIsTakenOver(t *testing.T) {
	for _, held := range [][]string{{"signin-me"}, {"signin-me", "login-me"}} {
		for _, atTerminal := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				w.suspend(held...)
				call := w.start(w.process(device, func(c *Config) { c.AtTerminal = atTerminal }))
				time.Sleep(suspendedAfter - time.Second)
				w.equal("prompts at first", len(w.Seen("/device")), 0)
				time.Sleep(suspendedAfter + 2*time.Second)
				w.visit(origin + "/confirm")
				w.check(<-call)
			})
		}
	}
}

func TestRunningSignInIsNotTakenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		calls := []<-chan error{w.start(w.process(device)), w.start(w.process(device))}
		time.Sleep(10 * suspendedAfter)
		w.visit(origin + "/confirm")
		w.check(errors.Join(<-calls[0], <-calls[1]))
		w.equal("prompts", len(w.Seen("/device")), 1)
	})
}

func TestOnlyLoginTakesOverASuspendedRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.signedInByDevice()
		w.Expire()
		w.suspend("oauth-me")
		w.equal("unavailable", errors.Is(w.failure(source, "suspended", "mcp-tether login"), auth.ErrUnavailable), true)

		w.signedInByDevice(insist)
		w.counted(2, 0) // the refresh token may be on its way
		if runtime.GOOS == "windows" {
			return // the lock's file cannot be replaced, so the next refresh has to wait for its holder
		}
		w.Expire()
		w.succeeds(source)
		w.counted(2, 1)
	})
}

// unwritable makes the source's next saves fail, until repair, with the old file left in place.
func (w *world) unwritable(source *Source) (repair func()) {
	var failing atomic.Bool
	failing.Store(true)
	write := source.store.write
	source.store.write = func(file storeFile) error {
		if failing.Load() {
			return errors.New("no space left")
		}
		return write(file)
	}
	return func() { failing.Store(false) }
}

func TestUnsavedTokenIsSavedBeforeAnotherCopySpendsTheOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		first, second := w.signedInByDevice(), w.succeeds(w.process())
		repair := w.unwritable(first)
		for range 2 {
			w.Expire()
			w.succeeds(first)
		}
		call := w.start(second)
		time.Sleep(keepLockUnsaved / 2)
		repair()
		w.check(<-call)
		w.counted(1, 2)
	})
}

func TestUnsavedTokenIsSavedLateOrAtTheEnd(t *testing.T) {
	for name, after := range map[string]func(*Source){
		"late":       func(*Source) { time.Sleep(11 * time.Second) },
		"at the end": func(s *Source) { _ = s.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			source := w.signedInByDevice()
			repair := w.unwritable(source)
			w.Expire()
			w.succeeds(source)
			time.Sleep(10 * time.Minute)
			w.equal(name+": locked", state.Dir(w.dir).Locked("oauth-me"), false)
			repair()
			after(source)
			w.Expire()
			w.succeeds(w.process())
			w.counted(1, 2)
		})
	}
}

func TestUnsavedTokenDoesNotUndoALogout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		source := w.signedInByDevice()
		repair := w.unwritable(source)
		w.Expire()
		w.succeeds(source)
		w.check(os.Remove(w.storePath()))
		repair()
		time.Sleep(time.Minute)
		w.equal("sign-ins", len(Inspect(w.dir)), 0)
	})
}

func TestNewRefusesAConfigWithoutAServer(t *testing.T) {
	w := newWorld(t)
	_, err := New(Config{StateDir: w.root})
	w.says(fmt.Sprint(err), "Server")
}
