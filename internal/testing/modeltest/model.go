// Package modeltest stands in for a language model behind a real host. It speaks the APIs of
// Anthropic, OpenAI and Google, calls the tools that a test names, and reports what it is shown.
package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A Model holds one conversation.
type Model struct {
	Origin string

	tb      testing.TB
	server  string
	calls   chan call
	shown   chan string
	pending atomic.Bool // the next turn brings a call's result
}

type call struct {
	id, tool  string
	arguments rig.Object
}

// A turn is what one request tells the model.
type turn struct {
	tools   []string
	results []json.RawMessage
}

// An api is one vendor's request. Its reply is a stream of events, which ends the conversation if
// the call is nil.
type api interface {
	turn() turn
	reply(*call) []rig.Object
}

// Serve starts a model on loopback that calls the tools of the host's entry named server.
func Serve(tb testing.TB, server string) *Model {
	tb.Helper()
	m := &Model{tb: tb, server: server, calls: make(chan call, 1), shown: make(chan string, 1)}
	m.Origin = new(rig.Site).Serve(tb, m).Origin()
	return m
}

// Start has the model call a tool in its next turn.
func (m *Model) Start(tool string, arguments rig.Object) {
	m.calls <- call{id: "call_" + rand.Text(), tool: tool, arguments: arguments}
}

// Shown waits for what the host makes of the last call's result, as JSON.
func (m *Model) Shown() string {
	m.tb.Helper()
	return rig.Receive(m.tb, "the host to show the model a result", m.shown)
}

// Call is Start and then Shown.
func (m *Model) Call(tool string, arguments rig.Object) string {
	m.tb.Helper()
	m.Start(tool, arguments)
	return m.Shown()
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request api
	switch endpoint := path.Base(r.URL.Path); {
	case endpoint == "messages":
		request = new(anthropicMessages)
	case endpoint == "responses":
		request = new(openAIResponses)
	case endpoint == "completions":
		request = new(openAIChat)
	case strings.HasSuffix(endpoint, ":streamGenerateContent"):
		request = new(googleContent)
	default: // hosts do without a count of tokens or a list of models
		http.NotFound(w, r)
		return
	}
	if err := json.NewDecoder(r.Body).Decode(request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range request.reply(m.nextCall(r, request.turn())) {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

// nextCall hands the last result to the test, and waits for it to name a tool.
func (m *Model) nextCall(r *http.Request, t turn) *call {
	tools := slices.DeleteFunc(t.tools, func(name string) bool { return !strings.Contains(name, m.server) })
	if len(tools) == 0 { // a request on the side, such as for a title
		return nil
	}
	if len(t.results) > 0 && m.pending.Swap(false) {
		m.shown <- string(t.results[len(t.results)-1])
	}
	select {
	case <-r.Context().Done():
		return nil
	case next := <-m.calls:
		i := slices.IndexFunc(tools, func(name string) bool { return strings.HasSuffix(name, next.tool) })
		if i < 0 {
			m.tb.Errorf("the host does not offer %s, only %v", next.tool, tools)
			return nil
		}
		next.tool = tools[i]
		m.pending.Store(true)
		return &next
	}
}

func encode(value rig.Object) string {
	encoded, _ := json.Marshal(value) // tests pass only plain values
	return string(encoded)
}
