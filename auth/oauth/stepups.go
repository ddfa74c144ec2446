package oauth

import "sync"

// stepUps counts this process's sign-ins for further scopes, by the scopes that were wanted.
type stepUps struct {
	mu      sync.Mutex
	tallies map[string]tally
}

type tally struct {
	count      int
	lastFailed bool // the person denied it or left it unfinished
}

// note counts a sign-in if it was a step-up.
func (s *stepUps) note(n need, failed bool) {
	if n.remedy != steppedUp {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := scopeKey(n.challenge.Scopes)
	s.tallies[key] = tally{s.tallies[key].count + 1, failed}
}

func (s *stepUps) of(scopes []string) tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tallies[scopeKey(scopes)]
}
