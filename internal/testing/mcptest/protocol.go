package mcptest

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// cutStream, in an outbox, breaks the stream.
const cutStream = "cut"

const outboxSize = 1024

type session struct {
	outbox      chan string
	opener      context.Context // of the request that began it, which in HTTP+SSE is its stream
	initialized bool
	parked      map[string]string // responses, by the event id that leads to them
}

func (s *Server) nextName(kind string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	return fmt.Sprint(kind, "-", s.serial)
}

func (r *Request) openSession() (id string) {
	id, r.session = r.server.nextName("session"), &session{opener: r.HTTP.Context(), outbox: make(chan string, outboxSize), parked: map[string]string{}}
	r.server.locked(func() { r.server.sessions[id] = r.session })
	return id
}

// IsModern reports whether the request is one of 2026-07-28.
func (r *Request) IsModern() bool { return r.Header("Mcp-Protocol-Version") >= ModernRevision }

// admit makes the checks that come before any handler, and answers a request that fails one.
func (r *Request) admit() bool {
	dialect := r.settings.Dialect
	switch token := r.settings.Token; {
	case token != "" && r.Header("Authorization") != "Bearer "+token:
		r.Status(http.StatusUnauthorized, `{"error":"invalid_token"}`, "WWW-Authenticate", `Bearer error="invalid_token"`)
	case (dialect == OldSSE && r.HTTP.Method == http.MethodPost) != (r.HTTP.URL.Path == "/messages"):
		r.Status(http.StatusNotFound, "Cannot "+r.HTTP.Method)
	case dialect == Modern, dialect == BothEras && r.IsModern():
		return r.admitModern()
	case dialect == OldSSE && r.HTTP.Method == http.MethodGet:
		return true
	case r.IsModern():
		r.Status(http.StatusBadRequest, Error("null", -32000, "Bad Request: Unsupported protocol version"))
	case r.HTTP.Method == http.MethodGet && (r.settings.Stateless || r.settings.NoStream && r.Is("GET")):
		r.Status(http.StatusMethodNotAllowed, "")
	case r.session != nil, r.settings.Stateless, r.Method == "initialize" && r.Session == "":
		return true
	case r.Session == "":
		r.Status(http.StatusBadRequest, Error("null", -32000, "Bad Request: Mcp-Session-Id header is required"))
	default:
		r.settings.Stale(r)
	}
	return false
}

// admitModern follows 2026-07-28, basic/transports/streamable-http, "Server Validation".
func (r *Request) admitModern() bool {
	name := r.Header("Mcp-Name")
	if encoded, isEncoded := strings.CutPrefix(name, "=?base64?"); isEncoded {
		decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?=")) // if bad, it will not match
		name = string(decoded)
	}
	named := r.Method == "tools/call" || r.Method == "prompts/get" || r.Method == "resources/read"
	switch revision := r.Header("Mcp-Protocol-Version"); {
	case r.HTTP.Method != http.MethodPost:
		r.Status(http.StatusMethodNotAllowed, "")
	case revision != ModernRevision:
		r.Status(http.StatusBadRequest, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32022,"message":"Unsupported protocol version","data":{"supported":["2026-07-28"]}}}`)
	case r.GetText("params", "_meta", Meta+"protocolVersion") != revision, r.Get("params", "_meta", Meta+"clientCapabilities") == "",
		r.Header("Mcp-Method") != r.Method, named && name != r.GetText("params", "name")+r.GetText("params", "uri"),
		r.Session != "", r.Header("Last-Event-ID") != "":
		r.server.tb.Errorf("a request breaks the rules of %s: %s with %v", revision, r, r.HTTP.Header)
		r.Status(http.StatusBadRequest, Error("$ID", -32020, "Header mismatch"))
	case r.Method == "initialize", r.Method == "ping", r.Method == "logging/setLevel", strings.HasSuffix(r.Method, "subscribe"):
		r.Status(http.StatusNotFound, Error("$ID", -32601, "Method not found"))
	default:
		return true
	}
	return false
}

func handle(r *Request) {
	s := r.server
	switch {
	case r.HTTP.Method == http.MethodDelete:
		s.locked(func() { delete(s.sessions, r.Session) })
	case r.HTTP.Method == http.MethodGet && r.settings.Dialect == OldSSE:
		id := r.openSession()
		defer s.locked(func() { delete(s.sessions, id) })
		r.Stream("event: endpoint\ndata: /messages?session=" + id + "\n\n")
		r.pump(r.session.outbox)
	case r.HTTP.Method == http.MethodGet:
		var parked string
		if s.locked(func() { parked = r.session.parked[r.Header("Last-Event-ID")] }); parked != "" {
			r.Send(parked)
			return
		}
		r.Stream("")
		r.pump(r.session.outbox)
	case r.ID == nil || r.Method == "":
		r.Status(http.StatusAccepted, "")
	case r.Method == "subscriptions/listen":
		outbox := make(chan string, outboxSize)
		s.locked(func() { s.listeners[r] = outbox })
		defer s.locked(func() { delete(s.listeners, r) })
		r.Send(r.Tagged("notifications/subscriptions/acknowledged", `{"notifications":`+r.Get("params", "notifications")+`}`))
		r.pump(outbox)
	case r.Method == "initialize" && r.session == nil && !r.settings.Stateless:
		r.SetHeader("Mcp-Session-Id", r.openSession())
		fallthrough
	default:
		r.Finish()
	}
}

func (r *Request) pump(outbox <-chan string) {
	for {
		select {
		case message := <-outbox:
			if message == cutStream {
				r.Cut()
			}
			r.Send(message)
		case <-r.HTTP.Context().Done():
			return
		}
	}
}

// Response returns what a server without faults answers. A tool echoes its name and arguments.
func (r *Request) Response() string {
	const info = `{"name":"scripted","version":"1"}`
	result := "{}"
	switch r.Method {
	case "initialize":
		result = fmt.Sprintf(`{"protocolVersion":%s,"capabilities":%s,"serverInfo":%s}`, r.Get("params", "protocolVersion"), r.settings.Capabilities, info)
	case "server/discover":
		revisions := `"2026-07-28"`
		if r.settings.Dialect == BothEras {
			revisions += `,"2025-11-25"`
		}
		result = fmt.Sprintf(`{"supportedVersions":[%s],"capabilities":%s,"instructions":"Be brief.","_meta":{"%sserverInfo":%s}}`, revisions, r.settings.Capabilities, Meta, info)
	case "tools/list":
		from, _ := strconv.Atoi(r.GetText("params", "cursor")) // the first page has none
		page, next := r.settings.Tools[min(from, len(r.settings.Tools)):], ""
		if size := r.settings.PageSize; size > 0 && len(page) > size {
			page, next = page[:size], fmt.Sprintf(`,"nextCursor":"%d"`, from+size)
		}
		result = `{"tools":[` + strings.Join(page, ",") + `]` + next + `}`
	case "prompts/list":
		result = `{"prompts":[` + strings.Join(r.settings.Prompts, ",") + `]}`
	case "tools/call":
		result = fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, "ran "+r.Tool+" "+r.Get("params", "arguments"))
	}
	if r.IsModern() {
		result = joined(result, `"resultType":"complete"`)
	}
	return Result(string(r.ID), result)
}
