package report

import (
	"fmt"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	progressTick = 250 * time.Millisecond
	// Where a line cannot be redrawn, as in a CI log, progress is a line now and then.
	firstPlainTick, plainTicks = 8, 120
)

// Waiting shows what is being waited for, and since when, until done is called. A short wait shows nothing.
func (p *Printer) Waiting(what string) (done func()) {
	start, stop := time.Now(), make(chan struct{})
	var drawer sync.WaitGroup
	drawer.Go(func() {
		ticker := time.NewTicker(progressTick)
		defer ticker.Stop()
		for tick := 1; ; tick++ {
			select {
			case <-stop:
				return
			case <-ticker.C:
				p.draw(tick, text.Sanitize(what), time.Since(start))
			}
		}
	})
	return func() {
		close(stop)
		drawer.Wait()
		p.print("")
	}
}

func (p *Printer) draw(tick int, what string, elapsed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := []rune(fmt.Sprintf("%s%s (%d s)", pad("...", levelWidth), what, elapsed/time.Second))
	switch {
	case p.progress.terminal:
		p.erase()
		_, _ = fmt.Fprint(p.progress, string(line[:min(len(line), p.progress.width-1)]))
		p.waiting = true
	case tick%plainTicks == firstPlainTick:
		_, _ = fmt.Fprintln(p.progress, string(line))
	}
}

func (p *Printer) erase() {
	if p.waiting {
		_, _ = fmt.Fprint(p.progress, "\r\x1b[K")
		p.waiting = false
	}
}

// Write passes other output, such as a log, to stderr without running it into a line of progress.
func (p *Printer) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	return p.progress.Write(b)
}
