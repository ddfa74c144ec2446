//go:build (interop || endurance) && unix

package proxy

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A host repeats a call that it timed out or whose bridge was killed. Its person declines to run
// any write again, so a second run is always the bridge's doing.
type host struct {
	t    *testing.T
	home *rig.Home
	args []string

	mu     sync.RWMutex // held to replace bridge, and shared to write to it
	bridge *rig.Host
}

func startHost(t *testing.T, home *rig.Home, args ...string) *host {
	h := &host{t: t, home: home, args: args}
	h.startBridge()
	return h
}

func (h *host) startBridge() {
	bridge, hello := h.home.Start(h.args...), rig.Hello()
	hello["capabilities"] = rig.Object{"elicitation": rig.Object{}}
	bridge.MustCall("initialize", hello)
	bridge.Notify("notifications/initialized", nil)
	bridge.MustCall("tools/list", nil)
	h.bridge = bridge
	go h.decline(bridge)
}

func (h *host) killBridge() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bridge.Kill()
	h.startBridge()
}

// ifAlive writes to a bridge unless it has been replaced.
func (h *host) ifAlive(bridge *rig.Host, write func()) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if bridge == h.bridge {
		write()
	}
}

func (h *host) decline(bridge *rig.Host) {
	for {
		select {
		case <-bridge.Drained:
			return
		case m := <-bridge.Unasked:
			if m.Method == "elicitation/create" {
				h.ifAlive(bridge, func() {
					bridge.WriteLine(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"action":"decline"}}`, m.ID))
				})
			}
		}
	}
}

// call makes a call until it is answered, and records the answer.
func (h *host) call(e *entry) {
	for ; !h.t.Failed(); e.repeats++ {
		if answer, ok := h.callBridge(e); ok {
			e.record(answer)
			return
		}
	}
}

// callBridge makes a call on the bridge of the moment. It returns false if that was killed first.
func (h *host) callBridge(e *entry) (rig.Message, bool) {
	params := rig.Tool("read", rig.Object{"key": e.key})
	if e.write {
		params["name"] = "write"
	}
	h.mu.RLock()
	bridge := h.bridge
	first := bridge.Send("tools/call", params)
	h.mu.RUnlock()

	last := first
	if e.timesOut && e.repeats == 0 {
		time.Sleep(time.Duration(e.key%20) * time.Millisecond) // the time-out may cross the answer
		h.ifAlive(bridge, func() {
			bridge.Notify("notifications/cancelled", rig.Object{"requestId": first.ID, "reason": "McpError: MCP error -32001: Request timed out"})
			last = bridge.Send("tools/call", params)
			e.repeats++
		})
	}
	select {
	case answer := <-last.Answer:
		return answer, true
	case <-time.After(rig.Patience):
		h.t.Errorf("call %d has no answer", e.key)
	case <-bridge.Drained:
		if !h.wasReplaced(bridge) {
			h.t.Error("the bridge ended by itself")
		}
	}
	// A bridge that has answered may have died before it read of the time-out.
	select {
	case answer := <-last.Answer:
		return answer, true
	case answer := <-first.Answer:
		return answer, true
	default:
		return rig.Message{}, false
	}
}

func (h *host) wasReplaced(bridge *rig.Host) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return bridge != h.bridge
}
