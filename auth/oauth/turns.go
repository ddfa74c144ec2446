package oauth

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mcp-tether/mcp-tether/auth"
)

// Processes take turns to ask the person. The holder of the turn lock asks, and posts a notice of
// how to answer. The others watch the store, and the system frees the lock if the holder dies.
// A sign-in at a terminal holds the terminal lock as well, which makes any other holder give way.

const (
	noticeVersion = 1
	turnPoll      = 100 * time.Millisecond
)

// A notice tells the waiting processes about the holder's sign-in.
type notice struct {
	Prompt  string    `json:"prompt,omitempty"`
	Failure string    `json:"failure,omitempty"`
	Posted  time.Time `json:"posted"`
}

var errGaveWay = errors.New("`mcp-tether login` has taken over this sign-in")

func (s *Source) turnLock() string     { return "signin-" + s.config.Identity }
func (s *Source) terminalLock() string { return "login-" + s.config.Identity }
func (s *Source) noticeFile() string   { return s.turnLock() + ".json" }

func (s *Source) takeTurns(ctx context.Context, n need) (auth.Remedy, error) {
	defer s.awaiting.Store(false)
	if s.config.AtTerminal {
		if s.store.dir.Locked(s.terminalLock()) {
			_, _ = fmt.Fprintln(s.config.Prompts, "Waiting for the sign-in that runs in another terminal.")
		}
		if release, err := s.store.dir.Lock(ctx, s.terminalLock()); err == nil {
			defer release()
		}
	}
	since := time.Now()
	for {
		remedy, err := s.tryTurn(ctx, n, since)
		if !errors.Is(err, errGaveWay) {
			return remedy, err
		}
		if !s.awaiting.Swap(true) {
			s.config.Log.Info().Msg("waiting for the sign-in that another copy has started")
		}
		if err := sleep(ctx, turnPoll); err != nil {
			return "", err
		}
	}
}

// tryTurn returns errGaveWay while it is another process's turn.
func (s *Source) tryTurn(ctx context.Context, n need, waitingSince time.Time) (auth.Remedy, error) {
	if s.outranked() {
		return "", errGaveWay
	}
	release, err := s.store.dir.TryLock(s.turnLock())
	if err == nil { // in a read-only folder each process is on its own
		if release == nil {
			return "", errGaveWay
		}
		defer release()
	}
	if s.adopt(n.rejected) {
		return auth.Adopted, nil
	}
	// One refusal or time-out answers for all who waited.
	if last := s.readNotice(); last.Failure != "" && last.Posted.After(waitingSince) && !s.config.AtTerminal {
		err := errors.New(last.Failure)
		s.tabPause.start(tabPauseLength, err)
		return "", err
	}
	s.removeNotice()
	return s.askPerson(ctx, n)
}

func (s *Source) outranked() bool {
	return !s.config.AtTerminal && s.store.dir.Locked(s.terminalLock())
}

func (s *Source) askPerson(lifetime context.Context, n need) (auth.Remedy, error) {
	timed, cancel := context.WithTimeoutCause(lifetime, s.config.SignInTimeout,
		fmt.Errorf("nobody finished it within %s", s.config.SignInTimeout))
	defer cancel()
	ctx, giveWay := context.WithCancelCause(timed)
	defer giveWay(nil)
	go func() {
		for sleep(ctx, turnPoll) == nil {
			if s.outranked() {
				giveWay(errGaveWay)
			}
		}
	}()

	remedy, err := s.runGrant(ctx, n)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	asked := s.setPrompt("") != ""
	if err == nil || !asked || lifetime.Err() != nil || errors.Is(err, errGaveWay) {
		s.removeNotice()
		return remedy, err
	}
	// The cause is not wrapped: whatever it was, trying again would open another tab.
	failure := "the sign-in failed: " + err.Error()
	advised := failure + "; try again in a minute, or run `mcp-tether login URL` with the same flags"
	s.postNotice(notice{Failure: advised})
	if err = errors.New(advised); s.config.AtTerminal {
		err = errors.New(failure)
	}
	s.tabPause.start(tabPauseLength, err)
	return "", err
}

// announce tells the person, and the calls that wait in any process, how to sign in.
func (s *Source) announce(prompt string) {
	s.setPrompt(prompt)
	s.awaiting.Store(true)
	s.postNotice(notice{Prompt: prompt})
	_, _ = fmt.Fprintln(s.config.Prompts, prompt)
}

func (s *Source) setPrompt(prompt string) (previous string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous, s.prompt = s.prompt, prompt
	return previous
}

func (s *Source) currentPrompt() string {
	s.mu.Lock()
	prompt := s.prompt
	s.mu.Unlock()
	if prompt == "" && s.SigningIn() {
		return s.readNotice().Prompt
	}
	return prompt
}

// Notices are a courtesy: the sign-in works without them, so their errors are dropped.

func (s *Source) postNotice(n notice) {
	n.Posted = time.Now()
	_ = s.store.dir.Save(s.noticeFile(), noticeVersion, n)
}

func (s *Source) readNotice() (n notice) {
	_ = s.store.dir.Load(s.noticeFile(), noticeVersion, &n)
	return n
}

func (s *Source) removeNotice() { _ = os.Remove(s.store.dir.Path(s.noticeFile())) }

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
