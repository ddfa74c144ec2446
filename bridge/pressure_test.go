package bridge_test

import (
	"bytes"
	"fmt"
	"io"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/bridge"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

func TestHostThatStopsReadingStopsTheServer(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.AllModern}, func(w *world) {
		const total, size = 200, 10 << 10
		h := w.Connect()
		var sent atomic.Int64
		w.Server.Next("read", mcptest.Running(func(r *request) {
			for n := range total {
				r.Send(mcptest.Notification(logMessage, fmt.Sprintf(`{"n":%d,"data":%q}`, n, strings.Repeat("x", size))))
				sent.Add(1)
			}
			r.Finish()
		}))
		resume := h.Pause()
		call := h.Begin("read")
		w.Sleep(10 * time.Minute)
		w.Equal("the server is held up", sent.Load() < total/2, true)

		resume()
		w.OK(call.Wait())
		heard := h.Heard(logMessage)
		w.Equal("messages", len(heard), total)
		w.Equal("the last", heard[len(heard)-1].Get("params", "n"), fmt.Sprint(total-1))
	})
}

// A flood is a host that sends pings as fast as they are taken, and reads their answers slowly.
type flood struct {
	left           int
	unanswered     atomic.Int64
	mostUnanswered int64
}

func (f *flood) Read(p []byte) (int, error) {
	if f.left--; f.left < 0 {
		return 0, io.EOF
	}
	f.mostUnanswered = max(f.mostUnanswered, f.unanswered.Add(1))
	return copy(p, mcptest.Question(strconv.Itoa(f.left), "ping", "{}")+"\n"), nil
}

func (f *flood) Write(p []byte) (int, error) {
	if f.unanswered.Load() > 100 {
		time.Sleep(20 * time.Millisecond)
	}
	f.unanswered.Add(-int64(bytes.Count(p, []byte{'\n'})))
	return len(p), nil
}

// This runs on the real clock, because a bubble cannot wait for goroutines that queue at a mutex.
// A ping before initialize needs no server.
func TestHostThatReadsSlowlyIsReadSlowly(t *testing.T) {
	const total = 16_000
	host := &flood{left: total}
	rig.Check(t, bridge.Run(t.Context(), host, host, reconnect.Config{URL: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}}))
	if host.mostUnanswered > total/2 || host.unanswered.Load() != 0 {
		t.Errorf("up to %d of %d requests were waiting, and %d are left", host.mostUnanswered, total, host.unanswered.Load())
	}
}

func TestManyCallsRunAtOnce(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Always("write", mcptest.Slow(time.Second))
		calls := make([]*mcptest.Call, 80)
		for n := range calls {
			calls[n] = h.Begin("write", fmt.Sprint(`"n":`, n))
		}
		for n, call := range calls {
			w.Equal("the answer", call.Wait().Text(), fmt.Sprintf(`ran write {"n":%d}`, n))
			w.About("the wait", call.Wait().Took, time.Second)
		}
	})
}

// Every test checks that nothing outlives the bridge. This one checks that nothing piles up while it runs.
func TestGoroutinesDoNotPileUp(t *testing.T) {
	test := func(w *world) {
		h := w.Connect()
		trouble := func(rounds int) (goroutines int) {
			for n := range rounds {
				w.Server.Next("read", mcptest.Lose)
				w.OK(h.Tool("read"))
				w.Server.Next("write", working)
				call := h.Begin("write", fmt.Sprint(`"n":`, rounds+n))
				w.Server.Push(mcptest.Question("1", elicit, "{}"))
				w.Settle()
				call.Cancel()
				w.Server.Restart()
				w.Settle()
			}
			w.Sleep(time.Minute)
			return runtime.NumGoroutine()
		}
		const slack = 5 // idle workers
		if before, after := trouble(3), trouble(12); after > before+slack {
			w.Errorf("%d goroutines have become %d", before, after)
		}
	}
	for _, pairing := range mcptest.Every { // one at a time, since the count is the process's
		t.Run(pairing.String(), func(t *testing.T) { mcptest.Run(t, pairing, test) })
	}
}
