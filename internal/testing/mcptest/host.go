package mcptest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mcp-tether/mcp-tether/bridge"
)

// patience bounds every wait, on the bubble's clock.
const patience = 12 * time.Hour

// A Host runs a bridge and speaks raw JSON-RPC to it. It fails the test if the bridge writes
// anything but JSON-RPC, answers a request twice, or ends with a request unanswered.
type Host struct {
	// Modern makes requests those of 2026-07-28.
	Modern bool
	// Signal ends the context of bridge.Run, as SIGTERM does.
	Signal context.CancelFunc
	Stdin  *io.PipeWriter
	Stdout *io.PipeReader
	// Err is the result of bridge.Run, once Wait has returned.
	Err error

	world *World
	ended chan struct{}

	mu      sync.Mutex // guards the rest
	lastID  int
	open    map[string]*Call
	heard   []Message
	replies map[string]string
	paused  chan struct{}
}

// Start runs a bridge behind a host that has said nothing yet.
func (w *World) Start() *Host {
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	ctx, signal := context.WithCancel(context.Background())
	h := &Host{
		Modern: w.Pairing.ModernHost, Signal: signal, Stdin: stdin, Stdout: stdout,
		world: w, ended: make(chan struct{}), open: map[string]*Call{}, replies: map[string]string{},
	}
	config := w.Config
	var reading sync.WaitGroup
	reading.Go(h.read)
	go func() {
		defer close(h.ended)
		h.Err = bridge.Run(ctx, in, out, config)
		in.Close()
		out.Close()
	}()
	w.Cleanup(func() {
		h.Close()
		signal()
		reading.Wait()
		for _, call := range h.open {
			if !call.abandoned {
				w.Errorf("request %s was never answered", call.ID)
			}
		}
	})
	return h
}

func (h *Host) read() {
	for lines := bufio.NewReader(h.Stdout); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		m, valid := parse(bytes.TrimSuffix(line, []byte{'\n'}))
		if !valid || bytes.ContainsAny(line, "\r\u2028\u2029") {
			h.world.Errorf("the host got a line that is not one JSON-RPC message: %s", m)
		}
		h.world.Lacks(string(line), Secret)
		if paused := h.take(m); paused != nil {
			<-paused
		}
	}
}

func (h *Host) take(m Message) (paused <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.heard = append(h.heard, m)
	call := h.open[string(m.ID)]
	switch result, scripted := h.replies[m.Method]; {
	case scripted && m.ID != nil:
		go h.Write(Result(string(m.ID), result))
	case m.Method != "", string(m.ID) == "null":
	case call == nil:
		h.world.Errorf("the host got an answer to no open request: %s", m)
	default:
		delete(h.open, call.ID)
		call.answer = Answer{m, m.Arrived.Sub(call.sent)}
		close(call.answered)
	}
	return h.paused
}

// Pause makes the host stop reading after the next line.
func (h *Host) Pause() (resume func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	paused := make(chan struct{})
	h.paused = paused
	return func() { close(paused) }
}

// Replies makes the host answer every request of that method with the result.
func (h *Host) Replies(method, result string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.replies[method] = result
}

// Heard returns the messages of that method: "" selects responses, and "*" all.
func (h *Host) Heard(method string) []Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.heard), func(m Message) bool { return method != "*" && m.Method != method })
}

// Only lets the world settle, and returns the one message of that method.
func (h *Host) Only(method string) Message {
	h.world.Helper()
	h.world.Settle()
	heard := h.Heard(method)
	if len(heard) != 1 {
		h.world.Fatalf("the host got %d of %q, want 1", len(heard), method)
	}
	return heard[0]
}

// Write sends a line as it is.
func (h *Host) Write(line string) {
	_, _ = io.WriteString(h.Stdin, line+"\n") // if the bridge has ended, the missing answer tells
}

// Notify sends a notification.
func (h *Host) Notify(method, params string) { h.Write(Notification(method, params)) }

// A Call is a request in flight.
type Call struct {
	ID string // as JSON

	host      *Host
	sent      time.Time
	answered  chan struct{}
	answer    Answer
	abandoned bool // guarded by the host's mutex
}

// An Answer is a response and how long it took.
type Answer struct {
	Message
	Took time.Duration
}

// Expect opens a call whose line the test writes itself.
func (h *Host) Expect(id string) *Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open[id] = &Call{ID: id, host: h, sent: time.Now(), answered: make(chan struct{})}
	return h.open[id]
}

// Send sends a request and does not wait. Its id is a string, so no upstream id can pass for it.
func (h *Host) Send(method, params string) *Call {
	h.mu.Lock()
	h.lastID++
	id := strconv.Quote(fmt.Sprint("host-", h.lastID))
	h.mu.Unlock()
	if h.Modern {
		params = withMeta(params, fmt.Sprintf(`"%[1]sprotocolVersion":%[2]q,"%[1]sclientInfo":%[3]s,"%[1]sclientCapabilities":%[4]s`,
			Meta, ModernRevision, HostInfo, h.world.Capabilities))
	}
	call := h.Expect(id)
	h.Write(Question(id, method, params))
	return call
}

// Call sends a request and waits for its answer.
func (h *Host) Call(method, params string) Answer {
	h.world.Helper()
	return h.Send(method, params).Wait()
}

// Begin calls a tool and does not wait. Members are those of its arguments.
func (h *Host) Begin(tool string, members ...string) *Call {
	arguments := "{}"
	for _, member := range slices.Backward(members) {
		arguments = joined(arguments, member)
	}
	return h.Send("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// Tool calls a tool and waits for its answer.
func (h *Host) Tool(tool string, members ...string) Answer {
	h.world.Helper()
	return h.Begin(tool, members...).Wait()
}

// HostInfo is how every host names itself.
const HostInfo = `{"name":"scripted host","version":"1"}`

// Greet sends the first request of the host's era: initialize or server/discover.
func (h *Host) Greet() *Call {
	if h.Modern {
		return h.Send("server/discover", "{}")
	}
	return h.Send("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`, h.world.Revision, h.world.Capabilities, HostInfo))
}

// Handshake is a Greet that must succeed, and the rest of the handshake.
func (h *Host) Handshake() Answer {
	h.world.Helper()
	answer := h.world.OK(h.Greet().Wait())
	if !h.Modern {
		h.Notify("notifications/initialized", "{}")
	}
	return answer
}

// Wait returns the answer.
func (c *Call) Wait() Answer {
	c.host.world.Helper()
	select {
	case <-c.answered:
	case <-time.After(patience):
		c.host.world.Fatalf("request %s got no answer", c.ID)
	}
	return c.answer
}

// IsAnswered reports whether the answer has come.
func (c *Call) IsAnswered() bool {
	c.host.mu.Lock()
	defer c.host.mu.Unlock()
	return c.host.open[c.ID] != c
}

// Abandon lets the call go unanswered, and tells the bridge nothing.
func (c *Call) Abandon() {
	c.host.mu.Lock()
	defer c.host.mu.Unlock()
	c.abandoned = true
}

// Cancel withdraws the call.
func (c *Call) Cancel() { c.CancelFor("took too long") }

// TimeOut withdraws the call in the words of a host whose own limit has passed.
func (c *Call) TimeOut() { c.CancelFor("McpError: MCP error -32001: Request timed out") }

// CancelFor withdraws the call with a reason.
func (c *Call) CancelFor(reason string) {
	c.Abandon()
	c.host.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%s,"reason":%q}`, c.ID, reason))
}

// Wait returns how long it takes for the bridge to end.
func (h *Host) Wait() time.Duration {
	h.world.Helper()
	began := time.Now()
	select {
	case <-h.ended:
	case <-time.After(patience):
		h.world.Fatal("the bridge does not end")
	}
	return time.Since(began)
}

// Close closes stdin, and returns how long it takes for the bridge to end.
func (h *Host) Close() time.Duration {
	h.world.Helper()
	h.Stdin.Close()
	return h.Wait()
}
