package mcptest

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Dialect is a way of speaking MCP over HTTP.
type Dialect string

// The three transports, and a server that has two of them.
const (
	Streamable Dialect = "streamable"
	OldSSE     Dialect = "http+sse"
	Modern     Dialect = "modern"
	BothEras   Dialect = "both eras"
)

// Settings are what a deploy can change.
type Settings struct {
	Dialect      Dialect
	Capabilities string
	Tools        []string // "read", "write", "destroy" and "upsert" at first, annotated to match
	Prompts      []string
	PageSize     int    // of the tool list; 0 for one page
	JSON         bool   // answer with a JSON body in place of an event stream
	Stateless    bool   // a Streamable server that gives no session id
	NoStream     bool   // GET gets 405
	Token        string // if set, the bearer token that every request needs
	// How long a connection may rest after a request, and before its first. 0 is for ever.
	KeepUsed, KeepUnused time.Duration
	Stale                Step // answers a request in an unknown session; by default a 404
}

// A Server speaks MCP as the specification has it, except where a script says otherwise. It records
// every request and every execution.
//
// Requests are selected by name: a JSON-RPC method, a tool's name, "response", "GET", "RESUME"
// (a GET with Last-Event-ID), "DELETE", or "*" for all.
type Server struct {
	// Settings may be set directly until the bridge starts, and then through Set or Deploy.
	Settings
	Network *Network

	tb testing.TB

	mu        sync.Mutex // guards Settings and the rest
	scripts   []*script
	seen, ran []*Request
	sessions  map[string]*session
	listeners map[*Request]chan string // the open subscriptions/listen requests
	resting   map[net.Conn]*time.Timer
	serial    int
}

// A Step handles one request in the server's place.
type Step func(*Request)

type script struct {
	name   string
	steps  []Step
	repeat bool
}

type connKey struct{}

func newServer(tb testing.TB, dialect Dialect) *Server {
	s := &Server{
		tb: tb, Network: &Network{accepted: make(chan net.Conn), closed: make(chan struct{})},
		resting: map[net.Conn]*time.Timer{}, sessions: map[string]*session{}, listeners: map[*Request]chan string{},
		Dialect:      dialect,
		Capabilities: `{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"subscribe":true},"logging":{}}`,
		Tools:        []string{Tool("read", "readOnlyHint"), Tool("write"), Tool("destroy", "destructiveHint"), Tool("upsert", "idempotentHint")},
		Stale:        Status(http.StatusNotFound, Error("null", -32001, "Session not found")),
	}
	server := &http.Server{
		Handler: http.HandlerFunc(s.receive), Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
		ConnState:   s.closeResting,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener{s.Network}) }) // ends with Close
	tb.Cleanup(func() {
		server.Close()
		serving.Wait()
	})
	return s
}

// closeResting closes a connection that has rested too long. For its last 50 ms the FIN is on its way, and a request is lost.
func (s *Server) closeResting(c net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if timer := s.resting[c]; timer != nil {
		timer.Stop()
	}
	delete(s.resting, c)
	if limit := map[http.ConnState]time.Duration{http.StateIdle: s.KeepUsed, http.StateNew: s.KeepUnused}[state]; limit > 0 {
		const inTransit = 50 * time.Millisecond
		s.resting[c] = time.AfterFunc(limit-inTransit, func() {
			w := c.(*conn).wire
			w.change(func() { w.silent = true })
			time.Sleep(inTransit)
			w.change(func() { w.silent, w.closed[serverSide] = false, true })
		})
	}
}

func (s *Server) receive(w http.ResponseWriter, incoming *http.Request) {
	body, err := io.ReadAll(incoming.Body)
	if err != nil {
		return
	}
	r := &Request{HTTP: incoming, Conn: incoming.Context().Value(connKey{}).(net.Conn), writer: w, server: s}
	var valid bool
	if r.Message, valid = parse(body); !valid && incoming.Method == http.MethodPost {
		s.tb.Errorf("the server got a POST that is not one JSON-RPC message: %s", r)
	}
	if r.Method == "tools/call" {
		r.Tool = r.GetText("params", "name")
	}
	r.Session = incoming.Header.Get("Mcp-Session-Id") + incoming.URL.Query().Get("session")
	s.record(r)(r)
}

// record returns the step that is due for the request.
func (s *Server) record(r *Request) Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, r)
	if r.settings, r.session = s.Settings, s.sessions[r.Session]; r.session != nil {
		r.session.initialized = r.session.initialized || r.Method == "notifications/initialized"
		if !r.session.initialized && r.Method != "" && r.Method != "initialize" {
			s.tb.Errorf("%s overtook notifications/initialized", r.Method)
		}
	}
	for _, script := range s.scripts {
		if len(script.steps) > 0 && r.Is(script.name) {
			step := script.steps[0]
			if !script.repeat {
				script.steps = script.steps[1:]
			}
			return step
		}
	}
	return Serve
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Next gives the next requests of that name to the steps, one each. Earlier scripts come first.
func (s *Server) Next(name string, steps ...Step) {
	s.locked(func() { s.scripts = append(s.scripts, &script{name: name, steps: steps}) })
}

// Always gives every request of that name to the step, until stop is called.
func (s *Server) Always(name string, step Step) (stop func()) {
	always := &script{name: name, steps: []Step{step}, repeat: true}
	s.locked(func() { s.scripts = append(s.scripts, always) })
	return func() { s.locked(func() { always.steps = nil }) }
}

// Seen returns the requests of that name that have arrived.
func (s *Server) Seen(name string) []*Request { return s.selected(&s.seen, name) }

// Ran returns the requests of that name that reached a handler.
func (s *Server) Ran(name string) []*Request { return s.selected(&s.ran, name) }

func (s *Server) selected(all *[]*Request, name string) (requests []*Request) {
	s.locked(func() { requests = slices.Clone(*all) })
	return slices.DeleteFunc(requests, func(r *Request) bool { return !r.Is(name) })
}

// Last returns the latest request of that name, which must exist.
func (s *Server) Last(name string) *Request {
	s.tb.Helper()
	seen := s.Seen(name)
	if len(seen) == 0 {
		s.tb.Fatalf("the server has seen no %s", name)
	}
	return seen[len(seen)-1]
}

// Set changes the settings, and tells nobody.
func (s *Server) Set(change func(*Settings)) { s.locked(func() { change(&s.Settings) }) }

// Expire forgets every session and leaves all connections open.
func (s *Server) Expire() { s.locked(func() { clear(s.sessions) }) }

// Restart forgets every session and breaks every connection.
func (s *Server) Restart() {
	s.Expire()
	s.Network.Reset()
}

// Deploy restarts the server with other settings.
func (s *Server) Deploy(change func(*Settings)) {
	s.Set(change)
	s.Restart()
}

// Stop is a Restart after which connections are refused, until Start.
func (s *Server) Stop() {
	s.Network.FailDials(syscall.ECONNREFUSED)
	s.Restart()
}

// Start ends a Stop.
func (s *Server) Start() { s.Network.FailDials(nil) }

// Push sends a message on the stream of every legacy session.
func (s *Server) Push(message string) {
	s.locked(func() {
		for _, session := range s.sessions {
			session.outbox <- message
		}
	})
}

// Notify sends a notification on every session's stream and every subscription.
func (s *Server) Notify(method, params string) {
	s.Push(Notification(method, params))
	s.locked(func() {
		for listen, outbox := range s.listeners {
			outbox <- listen.Tagged(method, params)
		}
	})
}

// Gate gives the next request and the one after it to the step: a call, and the control that proves its refusal.
func (s *Server) Gate(step Step) { s.Next("*", step, step) }
