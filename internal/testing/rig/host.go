package rig

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Host speaks raw JSON-RPC to a bridge. It fails the test if the bridge writes anything but
// JSON-RPC, or answers a request twice. Its methods may be called concurrently.
type Host struct {
	*Process
	Stdin  io.WriteCloser
	Stdout io.Closer

	// Unasked receives what answers no request: notifications, requests, and errors without an id.
	// While it is full, the host stops reading.
	Unasked <-chan Message
	// Drained is closed when stdout has ended and all of it has been handed on.
	Drained <-chan struct{}

	lastID  atomic.Int64
	writing sync.Mutex
	waiting sync.Map // of chan Message, by id
}

// StartHost starts any stdio server behind a host that has said nothing yet.
func StartHost(tb testing.TB, cmd *exec.Cmd) *Host {
	tb.Helper()
	stdin, err := cmd.StdinPipe()
	Check(tb, err)
	// Unlike StdoutPipe, this one outlives the process, so that its last words are read.
	stdout, childStdout, err := os.Pipe()
	Check(tb, err)
	defer childStdout.Close()
	cmd.Stdout = childStdout
	return Attach(Start(tb, cmd), stdin, stdout)
}

// Attach puts a host on streams that the caller has connected to the process.
func Attach(process *Process, stdin io.WriteCloser, stdout io.ReadCloser) *Host {
	unasked, drained := make(chan Message, 1024), make(chan struct{})
	h := &Host{Process: process, Stdin: stdin, Stdout: stdout, Unasked: unasked, Drained: drained}
	var reading sync.WaitGroup
	reading.Go(func() {
		lines := bufio.NewReaderSize(stdout, 1<<20)
		for {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			message := Message{Line: line, Arrived: time.Now()}
			if len(line) > 1<<20 { // decoding it must not delay the lines behind it
				reading.Go(func() { h.dispatch(message, unasked) })
			} else {
				h.dispatch(message, unasked)
			}
		}
	})
	go func() {
		reading.Wait()
		close(drained)
	}()
	h.tb.Cleanup(func() {
		h.Kill()
		stdin.Close()
		stdout.Close()
		<-drained
	})
	return h
}

func (h *Host) dispatch(m Message, unasked chan<- Message) {
	if err := json.Unmarshal(m.Line, &m); err != nil || m.JSONRPC != "2.0" {
		h.tb.Errorf("stdout carries a line that is not JSON-RPC: %s", m)
		return
	}
	if m.Method != "" || m.ID == nil || string(m.ID) == "null" {
		select {
		case unasked <- m:
		case <-h.tb.Context().Done():
		}
		return
	}
	answer, ok := h.waiting.LoadAndDelete(string(m.ID))
	if !ok {
		h.tb.Errorf("an answer to no open request: %s", m)
		return
	}
	answer.(chan Message) <- m
}

// WriteLine sends one line as it is.
func (h *Host) WriteLine(line []byte) {
	h.writing.Lock()
	defer h.writing.Unlock()
	if _, err := h.Stdin.Write(append(line, '\n')); err != nil {
		h.tb.Errorf("writing to the bridge: %v", err)
	}
}

// encode leaves a json.RawMessage untouched, which matters for huge and for very deep values.
func (h *Host) encode(params any) []byte {
	if params == nil {
		return []byte("{}")
	}
	if raw, ok := params.(json.RawMessage); ok {
		return raw
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		h.tb.Error(err)
	}
	return encoded
}

// Notify sends a notification.
func (h *Host) Notify(method string, params any) {
	h.WriteLine(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":%s}`, method, h.encode(params)))
}

// A Pending is a request that was sent.
type Pending struct {
	ID     int64
	Sent   time.Time
	Answer <-chan Message

	tb testing.TB
}

// Send sends a request and does not wait.
func (h *Host) Send(method string, params any) Pending {
	id, answer := h.lastID.Add(1), make(chan Message, 1)
	h.waiting.Store(strconv.FormatInt(id, 10), answer)
	line := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, h.encode(params))
	sent := time.Now()
	h.WriteLine(line)
	return Pending{ID: id, Sent: sent, Answer: answer, tb: h.tb}
}

// Wait waits for the answer.
func (p Pending) Wait() Message {
	p.tb.Helper()
	return Receive(p.tb, "an answer", p.Answer)
}

// Call sends a request and waits for its answer.
func (h *Host) Call(method string, params any) Message {
	h.tb.Helper()
	return h.Send(method, params).Wait()
}

// MustCall is Call for a request that must succeed.
func (h *Host) MustCall(method string, params any) Message {
	h.tb.Helper()
	answer := h.Call(method, params)
	if answer.Failed() {
		h.tb.Fatalf("%s failed: %s", method, answer)
	}
	return answer
}

// Tool returns the params of a tools/call.
func Tool(name string, arguments Object) Object {
	if arguments == nil {
		arguments = Object{}
	}
	return Object{"name": name, "arguments": arguments}
}

// Hello returns the params of the initialize request of a host without capabilities.
func Hello() Object {
	return Object{"protocolVersion": "2025-11-25", "capabilities": Object{}, "clientInfo": Object{"name": "rig", "version": "1"}}
}

// Initialize runs a handshake that must succeed, and returns the answer to initialize.
func (h *Host) Initialize() Message {
	h.tb.Helper()
	answer := h.MustCall("initialize", Hello())
	h.Notify("notifications/initialized", nil)
	return answer
}

// Close closes stdin, as a host does to stop a server, and requires a clean exit.
func (h *Host) Close() {
	h.tb.Helper()
	h.Stdin.Close()
	if code := h.Wait(); code != 0 {
		h.tb.Fatalf("exit code %d after stdin closed, want 0", code)
	}
}
