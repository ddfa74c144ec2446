package oauth

// A standIn opens the browser for a sign-in whose own process could not. The answer still goes to
// that process, so the address that it has shown stays good. A lock, held from the opening to the
// end of the wait, keeps all who wait to one tab.
type standIn struct {
	holder *fileLock // of the sign-in
	lock   *fileLock
	open   func(page string) (failed <-chan error)

	release  func() // nil unless this process has opened page, or is opening it
	page     string
	failed   <-chan error
	unopened string // the page that this process could not open either
}

// covers reports whether a browser shows page, or may yet. It is called at every poll.
func (s *standIn) covers(page string) bool {
	select {
	case <-s.failed: //nolint:errcheck // the calls fail with the notice, which says what to do
		s.stop()
		s.unopened = s.page
	default:
	}
	switch {
	case page == s.unopened || checkAddress(page, true) != nil: // it comes from a file, and may lead to the callback
		return false
	case !s.holder.beating(): // only a process that runs can take the answer
		return true
	case s.release == nil:
		s.release, _ = s.lock.claim()
	}
	if s.release != nil && s.page != page {
		s.page, s.failed = page, s.open(page)
	}
	return true
}

func (s *standIn) stop() {
	if s.release != nil {
		s.release()
		s.release = nil
	}
}
