package oauth

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
	"github.com/mcp-tether/mcp-tether/internal/text"
	"github.com/mcp-tether/mcp-tether/internal/wait"
)

// tabPauseLength keeps a host that repeats its calls from opening a tab for each.
const tabPauseLength = time.Minute

const loginAdvice = "run `mcp-tether login URL` with the same flags"

// A person is asked to sign in by one process at a time, and not again for a minute after a failure.
type person struct {
	config   *Config
	lock     signInLock
	notices  notices
	tabPause pause
	pasted   func() <-chan string
}

func newPerson(config *Config, dir state.Dir) *person {
	return &person{
		config:  config,
		lock:    signInLock{dir: dir, identity: config.Identity, atTerminal: config.AtTerminal},
		notices: notices{dir: dir, file: "signin-" + config.Identity + ".json"},
		pasted:  sync.OnceValue(func() <-chan string { return readLines(config.Keyboard) }),
	}
}

// ask runs signIn when it is this process's turn, unless by then the need has been answered.
func (p *person) ask(ctx context.Context, answered func() bool, signIn func(ctx context.Context, replacesSuspended bool) error) error {
	defer p.notices.set(notice{}, false)
	since, tell := time.Now(), sync.OnceFunc(func() {
		if p.config.AtTerminal {
			p.say("Waiting for another copy of mcp-tether to finish or hand over its sign-in.")
		} else {
			p.config.Log.Info().Msg("waiting for the sign-in that another copy has started")
		}
	})
	other := &standIn{holder: p.lock.asking(), lock: p.lock.browser(), open: p.openBrowser}
	defer other.stop()
	waiting := func() {
		tell()
		// A sign-in at a terminal is about to take over.
		p.notices.follow(func(page string) bool { return !p.config.AtTerminal && other.covers(page) })
	}
	return p.lock.run(ctx, waiting, func(ctx context.Context, replacesSuspended bool) error {
		other.stop() // this sign-in may need one in turn
		if answered() {
			return nil
		}
		// One refusal or time-out answers for all who waited.
		if last := p.notices.read(); last.Failure != "" && last.Posted.After(since) && !p.config.AtTerminal {
			return p.pauseTabs(signInError(last.Failure))
		}
		p.notices.withdraw()
		timed, cancel := context.WithTimeoutCause(ctx, p.config.SignInTimeout,
			fmt.Errorf("nobody finished it within %s (--auth-timeout)", p.config.SignInTimeout))
		defer cancel()
		err := signIn(timed, replacesSuspended)
		if err != nil && timed.Err() != nil {
			err = context.Cause(timed)
		}
		if errors.Is(err, errTakenOver) {
			return err // the notice is no longer ours
		}
		if _, asked := p.notices.pending(); err == nil || !asked || ctx.Err() != nil {
			p.notices.withdraw()
			return err
		}
		return p.failed(err)
	})
}

// A signInError ends a sign-in that the person was asked for, by any process.
type signInError string

func (e signInError) Error() string { return string(e) }

// failed does not wrap the cause: whatever it was, trying again would open another tab.
func (p *person) failed(cause error) error {
	failure := "the sign-in failed: " + cause.Error()
	advised := failure + "; try again in a minute, or " + loginAdvice
	p.notices.post(notice{Failure: advised})
	if p.config.AtTerminal {
		return p.pauseTabs(signInError(failure))
	}
	return p.pauseTabs(signInError(advised))
}

func (p *person) pauseTabs(cause error) error {
	p.tabPause.start(tabPauseLength, cause)
	return cause
}

func (p *person) say(words string) { _, _ = fmt.Fprintln(p.config.Prompts, words) }

// prompt tells the person, and the calls that wait in any process, what to do to sign in.
func (p *person) prompt(task string) {
	words := "To sign in to " + text.Origin(p.config.Server) + ", " + text.Sanitize(task)
	p.notices.post(notice{Prompt: words})
	p.say(words)
}

// openBrowser returns at once, since the answer may come before the opener ends.
func (p *person) openBrowser(page string) (failed <-chan error) {
	failure := make(chan error, 1)
	go func() {
		if p.config.OpenBrowser == nil {
			failure <- errors.New("none is configured")
		} else if err := p.config.OpenBrowser(page); err != nil {
			failure <- err
		}
	}()
	return failure
}

// noBrowser leaves the sign-in open for a standIn or someone who reads the address, but lets no call wait for that.
func (p *person) noBrowser(page string, cause error) {
	p.say(fmt.Sprintf("No browser could be opened (%s). Open the address yourself, or set BROWSER.", text.Sanitize(cause.Error())))
	current, _ := p.notices.pending()
	current.NoBrowser, current.Page = !p.config.AtTerminal, page
	p.notices.post(current)
}

// untilNoBrowser returns a context that also ends once it is known that no browser has opened.
func (p *person) untilNoBrowser(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ok := true; ok; ok = wait.Sleep(ctx, signInPoll) {
			if current, _ := p.notices.pending(); current.NoBrowser && !p.config.AtTerminal {
				return
			}
		}
	}()
	return ctx, cancel
}

// unfinished is the error of a call that stops waiting. It is nil if nobody has been asked yet.
func (p *person) unfinished() error {
	// Words follow the address, so that a caller's full stop does not become part of it.
	switch current, _ := p.notices.pending(); {
	case current.NoBrowser:
		return fmt.Errorf("a sign-in is needed and no browser could be opened: %s. Or: %s and then try again", loginAdvice, current.Prompt)
	case current.Prompt != "":
		return fmt.Errorf("%s and then try again, or %s", current.Prompt, loginAdvice)
	}
	return nil
}
