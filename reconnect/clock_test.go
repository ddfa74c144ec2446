package reconnect_test

import (
	"context"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/session"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// A laptop drives a link without a bridge, so that it can reach the link's clock.
type laptop struct {
	*world
	link *reconnect.Link
}

type deafHost struct{ reconnect.Host }

func (deafHost) MayHaveMissed()           {}
func (deafHost) Connected(*session.Terms) {}

func openLaptop(w *world) laptop {
	l := laptop{w, reconnect.New(w.Config, deafHost{})}
	w.Cleanup(func() { l.link.Close(context.Background()) })
	l.await(l.begin("ping", "{}"), time.Second)
	_, _, err := l.link.Tool(w.Context(), "read", 0)
	rig.Check(w, err)
	w.Settle()
	return l
}

func (l laptop) begin(method, params string) <-chan string {
	request, answer := jsonrpc.NewRequest(method, jsonrpc.Value(params)), make(chan string, 1)
	l.link.Greet(jsonrpc.NewRequest("tools/list", nil))
	go func() {
		result := l.link.Relay(l.Context(), &reconnect.Call{Record: l.link.NewRecord(request)}, request).Detach()
		if result.Answer == nil {
			answer <- result.Problem.String()
		} else {
			answer <- string(result.Answer.Raw)
		}
	}()
	return answer
}

func (l laptop) await(answer <-chan string, within time.Duration) string {
	l.Helper()
	began := time.Now()
	defer func() { l.Between("the wait", time.Since(began), 0, within) }()
	return rig.Receive(l, "an answer", answer)
}

// wake ends a sleep during which every connection has died without a word.
func (l laptop) wake() {
	l.Server.Network.Silence()
	l.link.Oversleep(time.Hour)
}

var sleepers = []mcptest.Pairing{mcptest.Plain, mcptest.OverHTTP2, mcptest.OverSSE, mcptest.Translated}

// foundWithin is how long recovery from sleep may take. A stream of HTTP+SSE is the session itself,
// so it is given up only once it has proved dead.
func foundWithin(w *world) time.Duration {
	if w.Pairing == mcptest.OverSSE {
		return 20 * time.Second
	}
	return 2 * time.Second
}

func TestWriteAfterSleepWaitsForAProbeOnANewConnection(t *testing.T) {
	mcptest.Each(t, sleepers, func(w *world) {
		l := openLaptop(w)
		l.wake()
		since := mark(w)
		w.Mentions(l.await(l.begin("tools/call", `{"name":"write"}`), foundWithin(w)), "ran write")
		w.Equal("the write came first", since()[0].Is("write"), false)
		w.Seen("write", 1)
	})
}

func TestSleepRestartsReads(t *testing.T) {
	mcptest.Each(t, sleepers, func(w *world) {
		l := openLaptop(w)
		w.Server.Next("read", mcptest.Slow(time.Minute))
		read := l.begin("tools/call", `{"name":"read"}`)
		w.Settle()
		l.wake()
		w.Mentions(l.await(read, foundWithin(w)), "ran read")
	})
}

func TestSleepLeavesAWriteInFlightAlone(t *testing.T) {
	mcptest.Each(t, sleepers, func(w *world) {
		l := openLaptop(w)
		w.Server.Next("write", mcptest.Slow(30*time.Second))
		write := l.begin("tools/call", `{"name":"write"}`)
		w.Settle()
		l.link.Oversleep(time.Hour)
		w.Mentions(l.await(write, 30*time.Second), "ran write")
	})
}

func TestSleepReopensTheStream(t *testing.T) {
	mcptest.Each(t, sleepers, func(w *world) {
		l := openLaptop(w)
		l.wake()
		w.Sleep(foundWithin(w))
		w.Equal("streams", len(w.Server.Ran("GET"))+len(w.Server.Ran("subscriptions/listen")), 2)
	})
}

func TestSleepDoesNotCountAgainstRetryFor(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		l := openLaptop(w)
		outage(w, 40*time.Second)
		read := l.begin("tools/call", `{"name":"read"}`)
		w.Sleep(10 * time.Second)
		l.link.Oversleep(time.Hour)
		w.Mentions(l.await(read, 32*time.Second), "ran read")
	})
}
