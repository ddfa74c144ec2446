package oauth

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

const signInPoll = 100 * time.Millisecond

var errTakenOver = errors.New("another copy of mcp-tether has taken over this sign-in")

// A signInLock lets one process at a time ask the person. The others wait, and one of them takes
// over if the holder dies or is suspended. A sign-in at a terminal holds a second lock, which makes
// every other holder give way.
type signInLock struct {
	dir        state.Dir
	identity   string
	atTerminal bool
}

func (l signInLock) asking() *fileLock { return &fileLock{dir: l.dir, name: "signin-" + l.identity} }

func (l signInLock) terminal() *fileLock { return &fileLock{dir: l.dir, name: "login-" + l.identity} }

func (l signInLock) browser() *fileLock { return &fileLock{dir: l.dir, name: "browser-" + l.identity} }

func (l signInLock) held() bool { return l.dir.Locked(l.asking().name) }

// run calls ask with the lock held, and waiting at every poll until then. ask's context ends with
// errTakenOver if the lock has to be given up, and run then waits again. ask is told whether it
// replaces a suspended process, which may still hold the callback's port.
func (l signInLock) run(ctx context.Context, waiting func(), ask func(ctx context.Context, replacesSuspended bool) error) error {
	replacesSuspended := false
	acquire := func(lock *fileLock, allowed func() bool) (release func(), err error) {
		for ok := true; ok; ok = wait.Sleep(ctx, signInPoll) {
			if allowed() {
				var tookOver bool
				release, tookOver = lock.claim()
				replacesSuspended = replacesSuspended || tookOver
			}
			if release != nil {
				return release, nil
			}
			waiting()
		}
		return nil, context.Cause(ctx)
	}
	terminal, asking := l.terminal(), l.asking()
	if l.atTerminal {
		release, err := acquire(terminal, func() bool { return true })
		if err != nil {
			return err
		}
		defer release()
	}
	allowed := func() bool { return l.atTerminal || !terminal.heldByOther() }
	for {
		release, err := acquire(asking, allowed)
		if err != nil {
			return err
		}
		err = runWhile(ctx, func() bool { return allowed() && !asking.lost() }, func(ctx context.Context) error { return ask(ctx, replacesSuspended) })
		release()
		if !errors.Is(err, errTakenOver) {
			return err
		}
	}
}

// runWhile runs work, and ends its context with errTakenOver once holds is false.
func runWhile(ctx context.Context, holds func() bool, work func(context.Context) error) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watching.Go(func() {
		for wait.Sleep(ctx, signInPoll) {
			if !holds() {
				cancel(errTakenOver)
			}
		}
	})
	return work(ctx)
}
