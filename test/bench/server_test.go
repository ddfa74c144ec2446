//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A dialect is how a server speaks.
type dialect int

const (
	jsonAnswers dialect = iota // Streamable HTTP with sessions
	sseAnswers                 // the same, with each answer in an event stream
	oldSSE                     // HTTP+SSE
	modern                     // 2026-07-28 only
)

const twoTools = `{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},{"name":"write","inputSchema":{"type":"object"}}`

// A server is scripted, because an SDK's would cost more than the bridge that is being measured.
type server struct {
	rig.Site
	link
	call func(*exchange) // serves tools/call; by default with the key
	poll func(*exchange) // serves tasks/get
	list func(*exchange) // serves tools/list; by default with twoTools

	sessions    sync.Map // of *stream under HTTP+SSE, by id
	lastSession atomic.Int64
	token       atomic.Int64 // the one that is valid
}

// An exchange is one JSON-RPC message and the way back.
type exchange struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ProtocolVersion, Name, Cursor string
		Arguments                     struct{ Key int }
	}

	*stream `json:"-"`
	request *http.Request
	modern  bool
}

// A stream is the body of an HTTP response.
type stream struct {
	mu     sync.Mutex
	w      http.ResponseWriter // nil once its handler has returned
	events bool
	jammed atomic.Bool // by a message that never ends
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.oauth && !s.authorize(w, r) {
		return
	}
	switch {
	case r.URL.Path != "/mcp":
		http.NotFound(w, r)
	case r.Method == http.MethodPost:
		s.post(w, r)
	case r.Method == http.MethodGet && s.dialect == oldSSE:
		s.openOldStream(w, r)
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

// authorize is the token endpoint and the guard. It reports whether the request may go on.
func (s *server) authorize(w http.ResponseWriter, r *http.Request) bool {
	token := "token-" + strconv.FormatInt(s.token.Load(), 10)
	switch {
	case r.URL.Path == "/token":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
	case r.URL.Path == "/mcp" && r.Header.Get("Authorization") != "Bearer "+token:
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		return true
	}
	return false
}

func (s *server) openSession(events *stream) string {
	id := strconv.FormatInt(s.lastSession.Add(1), 10)
	s.sessions.Store(id, events)
	return id
}

func (s *server) openOldStream(w http.ResponseWriter, r *http.Request) {
	events := &stream{w: w, events: true}
	id := s.openSession(events)
	events.write("event: endpoint\ndata: /mcp?session=", id, "\n\n")
	<-r.Context().Done()
	s.sessions.Delete(id)
	events.mu.Lock()
	defer events.mu.Unlock()
	events.w = nil
}

func (s *server) post(w http.ResponseWriter, r *http.Request) {
	e := &exchange{stream: &stream{w: w, events: s.dialect == sseAnswers}, request: r, modern: s.dialect == modern}
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, e) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if status := s.admit(w, e); status != http.StatusOK {
		w.WriteHeader(status)
		return
	}
	if e.ID == nil || e.Method == "" {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if s.dialect == oldSSE {
		w.WriteHeader(http.StatusAccepted)
		go s.answer(e)
		return
	}
	s.answer(e)
}

// admit finds or opens the message's session, and returns the status that refuses it otherwise.
func (s *server) admit(w http.ResponseWriter, e *exchange) int {
	id := e.request.Header.Get("Mcp-Session-Id")
	switch {
	case s.dialect == modern && e.request.Header.Get("Mcp-Protocol-Version") != modernRevision:
		return http.StatusBadRequest
	case s.dialect == modern:
		return http.StatusOK
	case s.dialect == oldSSE:
		id = e.request.URL.Query().Get("session")
	case e.Method == "initialize":
		w.Header().Set("Mcp-Session-Id", s.openSession(nil))
		return http.StatusOK
	case id == "":
		return http.StatusBadRequest
	}
	events, known := s.sessions.Load(id)
	if !known {
		return http.StatusNotFound
	}
	if s.dialect == oldSSE {
		e.stream = events.(*stream)
	}
	return http.StatusOK
}

func (s *server) answer(e *exchange) {
	const about = `{"name":"bench","version":"1"}`
	switch {
	case e.Method == "initialize":
		e.result(`"protocolVersion":"` + e.Params.ProtocolVersion + `","capabilities":{"tools":{},"logging":{}},"serverInfo":` + about)
	case e.Method == "tasks/get":
		s.poll(e)
	case e.Method == "server/discover" && s.tasks:
		e.result(`"supportedVersions":["` + modernRevision + `"],"capabilities":{"tools":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`)
	case e.Method == "server/discover" && e.modern:
		e.result(`"supportedVersions":["` + modernRevision + `"],"capabilities":{"tools":{}},"_meta":{"io.modelcontextprotocol/serverInfo":` + about + `}`)
	case e.Method == "tools/list" && s.list != nil:
		s.list(e)
	case e.Method == "tools/list":
		e.result(`"tools":[` + twoTools + `]`)
	case e.Method == "tools/call" && s.call != nil:
		s.call(e)
	case e.Method == "tools/call":
		e.echoKey()
	case e.Method == "ping":
		e.result(`"_meta":{}`)
	default:
		e.send(`{"jsonrpc":"2.0","id":`, string(e.ID), `,"error":{"code":-32601,"message":"Method not found"}}`)
	}
}

// result answers with an object of these members.
func (e *exchange) result(members string) {
	end := `}}`
	if e.modern {
		end = `,"resultType":"complete"}}`
	}
	e.send(`{"jsonrpc":"2.0","id":`, string(e.ID), `,"result":{`, members, end)
}

func textContent(escaped string) string {
	return `"content":[{"type":"text","text":"` + escaped + `"}]`
}

func (e *exchange) echoKey() { e.result(textContent(strconv.Itoa(e.Params.Arguments.Key))) }

// notify sends a log message ahead of the answer, and reports whether the client is still there.
func (e *exchange) notify(text string) bool {
	return e.send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"`, text, `"}}`)
}

// send writes one message, given in parts so that a large one is never copied.
func (s *stream) send(parts ...string) bool {
	if s.events {
		parts = append(append([]string{"event: message\ndata: "}, parts...), "\n\n")
	}
	return !s.jammed.Load() && s.write(parts...)
}

func (s *stream) write(parts ...string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w == nil {
		return false
	}
	s.w.Header().Set("Content-Type", "application/json")
	if s.events {
		s.w.Header().Set("Content-Type", "text/event-stream")
		defer s.w.(http.Flusher).Flush()
	}
	for _, part := range parts {
		if _, err := io.WriteString(s.w, part); err != nil {
			return false
		}
	}
	return true
}
