package reconnect

import "time"

// Oversleep makes the wall clock seem to have jumped, which it cannot in a synctest bubble.
func (l *Link) Oversleep(gap time.Duration) {
	l.clock.mu.Lock()
	defer l.clock.mu.Unlock()
	l.clock.lastSeen = l.clock.lastSeen.Add(-gap)
}
