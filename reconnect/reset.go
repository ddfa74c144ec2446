package reconnect

const resetNotice = "The server's session was reset, so anything that earlier calls selected or opened in it is gone. Set that up again if you rely on it."

// reset tracks the loss of a session that held state ("use_project staging", then "delete_all"),
// until the model has been told. It is guarded by the link's mutex.
type reset struct {
	pending bool
	toldAt  int64 // in the link's sequence
}

// noteWrite records that the session may hold state now.
func (l *Link) noteWrite(s *session) {
	if !s.keepsState() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.wrote = true
	l.reset.pending = l.reset.pending || s.isGone()
}

// missedReset reports whether the call was made without knowledge of a reset.
func (l *Link) missedReset(c *Call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reset.pending || c.began < l.reset.toldAt
}

// takeNotice reports whether the notice is due, and counts it as given.
func (l *Link) takeNotice() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := l.reset.pending
	if due {
		l.reset = reset{toldAt: l.sequence.Add(1)}
	}
	return due
}

// withNotice adds the notice to the end of a tool's result, if it is due.
func (l *Link) withNotice(answer *Message) *Message {
	if content := answer.Field("content"); content.IsArray() && l.takeNotice() {
		return answer.Edited(content.Appending(textContent(resetNotice)))
	}
	return answer
}
