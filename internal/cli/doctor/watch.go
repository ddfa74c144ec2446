package doctor

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/transport"
)

// burst is how close together bytes must arrive to count as one heartbeat.
const burst = 100 * time.Millisecond

// A watcher keeps the stream of notifications open, and notes when bytes arrive on it.
type watcher struct {
	began    time.Time
	cancel   context.CancelFunc
	opened   chan struct{} // closed when the headers of an event stream have arrived
	heard    chan struct{} // closed at its first byte
	ended    chan struct{}
	exchange *transport.Exchange // once ended

	body     io.Reader
	openedAt time.Time

	mu    sync.Mutex // guards the rest
	last  time.Time
	beats int           // arrivals after the stream's opening words
	gap   time.Duration // the longest before one of those
}

func (e *exam) watch(ctx context.Context) *watcher {
	w := &watcher{began: time.Now(), opened: make(chan struct{}), heard: make(chan struct{}), ended: make(chan struct{})}
	ctx, w.cancel = context.WithCancel(ctx)
	go func() {
		defer close(w.ended)
		w.exchange = e.openStream(ctx, func(x *transport.Exchange, body io.Reader) io.Reader {
			if !x.IsEventStream() {
				time.AfterFunc(report.AtOnce, w.cancel) // whatever it is, it may never end
				return body
			}
			w.body, w.openedAt = body, time.Now()
			w.last = w.openedAt
			close(w.opened)
			return w
		})
	}()
	return w
}

func (w *watcher) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	if n > 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		if gap := time.Since(w.last); gap >= burst {
			w.beats, w.gap, w.last = w.beats+1, max(w.gap, gap), time.Now()
		}
		if !closed(w.heard) {
			close(w.heard)
		}
	}
	return n, err
}

func (w *watcher) heartbeats() (count int, longestGap time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.beats, w.gap
}

// await reports whether the event or the stream's end comes before the stream has this age.
func (w *watcher) await(event <-chan struct{}, age time.Duration) bool {
	select {
	case <-event:
	case <-w.ended:
	case <-time.After(age - time.Since(w.began)):
	}
	return closed(event) || closed(w.ended)
}

// heldBack reports whether the headers, or the first event where one is due, fail to come in time.
func (w *watcher) heldBack(limit time.Duration, eventDue bool) bool {
	return !w.await(w.opened, limit) || eventDue && !w.await(w.heard, limit)
}

// stop may be called on nil.
func (w *watcher) stop() {
	if w != nil {
		w.cancel()
		<-w.ended
	}
}

func closed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
