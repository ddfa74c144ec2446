package oauth

import (
	"fmt"
	"sync"
	"time"
)

// A pause repeats an error in place of trying again.
type pause struct {
	mu    sync.Mutex
	until time.Time
	cause error
}

func (p *pause) start(length time.Duration, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.until, p.cause = time.Now().Add(length), cause
}

// err is nil once the pause is over.
func (p *pause) err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := time.Until(p.until); left > 0 {
		return fmt.Errorf("%w (not trying again for %s)", p.cause, max(left.Round(time.Second), time.Second))
	}
	return nil
}
