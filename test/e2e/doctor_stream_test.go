package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// divert sends the requests that match to fault, and the others to server.
func divert(server http.Handler, match func(*http.Request) bool, fault http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if match(r) {
			fault(w, r)
		} else {
			server.ServeHTTP(w, r)
		}
	})
}

func isGET(r *http.Request) bool { return r.Method == http.MethodGet }

// scriptedStream sends its opening, then a heartbeat at each interval. It ends after its lifetime, if it has one.
func scriptedStream(contentType, opening string, interval, lifetime time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var end <-chan time.Time
		if lifetime > 0 {
			end = time.After(lifetime)
		}
		w.Header().Set("Content-Type", contentType)
		for words, beats := opening, time.Tick(interval); ; words = ": heartbeat\n\n" {
			_, _ = io.WriteString(w, words)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-beats:
			case <-end:
				return
			case <-r.Context().Done():
				return
			}
		}
	}
}

const eventStreamType = "text/event-stream"

func TestDoctorStreamFaults(t *testing.T) {
	t.Parallel()
	const moment, beat = time.Millisecond, 400 * time.Millisecond
	for name, test := range map[string]struct {
		get   http.HandlerFunc
		flags string
		want  string
		words []string
	}{
		"closes at once": {scriptedStream(eventStreamType, "", 0, moment), "", "warn GET stream stream-closes", []string{"closes at once", "405"}},
		"polled":         {scriptedStream(eventStreamType, "id: 1\nretry: 500\ndata:\n\n", 0, moment), "", "ok GET stream", []string{"polled every 500 ms"}},
		"content type":   {scriptedStream("text/plain", "", beat, 0), "", "warn GET stream content-type", []string{`"text/plain"`, "Content-Type: text/event-stream"}},
		"gateway error":  {withStatus(http.StatusBadGateway), "", "warn GET stream stream-fails", []string{"502", "405"}},
		"no content":     {withStatus(http.StatusNoContent), "", "note GET stream no-stream", []string{"204"}},
		"idle cut": {
			scriptedStream(eventStreamType, "", 0, 2*time.Second), "--idle=1m",
			"warn Idle idle-cut",
			[]string{"after its last byte: an idle time-out", "No heartbeats", "SSE comment"},
		},
		"lifetime cut": {
			scriptedStream(eventStreamType, "", beat, 5*beat+beat/4), "--idle=1m",
			"warn Idle lifetime-cut",
			[]string{"heartbeats arrived", "Heartbeats will not help"},
		},
		"no cut":       {scriptedStream(eventStreamType, "", beat, 0), "--idle=2s", "ok Idle", []string{"not cut in 2 s", "heartbeats arrived"}},
		"own time-out": {scriptedStream(eventStreamType, "", 0, 0), "--idle=1m --body-timeout=2s", "warn Idle body-timeout", []string{"Raise --body-timeout"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := serveAt(t, "/mcp", divert(statefulHandler(t), isGET, test.get)).URL()
			expectFinding(t, runDoctor(t, rig.NewHome(t), append(strings.Fields(test.flags), url)...).Findings, test.want, test.words...)
		})
	}
}

// A bufferingWriter holds a response back until it is complete, as a proxy does.
type bufferingWriter struct{ http.ResponseWriter }

func (bufferingWriter) Flush() {}

func TestDoctorBufferedStream(t *testing.T) {
	t.Parallel()
	for topic, server := range map[string]http.Handler{"warn GET stream": statefulHandler(t), "warn Listen": modernHandler(t), "fail Transport": oldSSEHandler(t)} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			site := serveAt(t, "/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.ServeHTTP(bufferingWriter{w}, r) }))
			expectFinding(t, runDoctor(t, rig.NewHome(t), site.URL()).Findings, topic+" buffered", "proxy_buffering off", "X-Accel-Buffering")
		})
	}
}

func TestDoctorResumeThatFails(t *testing.T) {
	t.Parallel()
	resumes := func(r *http.Request) bool { return r.Header.Get("Last-Event-ID") != "" }
	r := runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", divert(resumableHandler(t), resumes, http.NotFound)).URL())
	expectFinding(t, r.Findings, "note Resume resume-fails", "HTTP 404", "event store")
}

func TestDoctorSessionNotKept(t *testing.T) {
	t.Parallel()
	var turn, lists atomic.Int64
	var listingConnection sync.Map
	isList := isMethod("tools/list")
	for between, strays := range map[string]func(*http.Request) bool{
		"not kept between requests:": func(*http.Request) bool { return turn.Add(1)%2 == 0 },
		"not kept between requests.": func(r *http.Request) bool { return isList(r) && lists.Add(1) == 5 }, // after the three pages
		"between parallel requests (no stickiness)": func(r *http.Request) bool { // a balancer of connections
			first := any(r.RemoteAddr)
			if isList(r) {
				first, _ = listingConnection.LoadOrStore("first", r.RemoteAddr)
			}
			return first != r.RemoteAddr
		},
	} {
		t.Run(between, func(t *testing.T) {
			t.Parallel()
			home := rig.NewHome(t)
			certificate := home.Certificate("server", "127.0.0.1")
			// HTTP/2, so that requests in turn share one connection for certain.
			site := (&rig.Site{TLS: certificate.Config(), HTTP2: true}).Serve(t, divert(statefulHandler(t), strays, statefulHandler(t).ServeHTTP))
			r := runDoctor(t, home, site.URL(), "--ca-file", certificate.File)
			expectFinding(t, r.Findings, "fail Session session-not-kept", between, "HTTP 404", "sticky")
		})
	}
}

func TestDoctorStaleID(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		status int
		body   string
		want   string
		words  []string
	}{
		"400":      {400, `"id":null,"error":{"code":-32000,"message":"No valid session ID provided"}`, "ok Stale id", []string{"HTTP 400", "No valid session", "new session"}},
		"in band":  {200, `"id":ID,"error":{"code":-32000,"message":"session not found"}`, "warn Stale id stale-id-unclear", []string{"HTTP 200", "HTTP 404"}},
		"500":      {500, `"id":null,"error":{"code":-32603,"message":"undefined"}`, "warn Stale id stale-id-fails", []string{"HTTP 500", "outcome unknown", "HTTP 404"}},
		"accepted": {200, `"id":ID,"result":{"tools":[]}`, "note Stale id stale-id-accepted", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			isStale := func(r *http.Request) bool { return strings.Contains(r.Header.Get("Mcp-Session-Id"), "-") } // the SDK's ids have no dash
			site := serveAt(t, "/mcp", divert(statefulHandler(t), isStale, func(w http.ResponseWriter, r *http.Request) {
				var request rig.Message
				_ = json.NewDecoder(r.Body).Decode(&request)
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, `{"jsonrpc":"2.0",`+strings.Replace(test.body, ":ID", ":"+string(request.ID), 1)+"}")
			}))
			expectFinding(t, runDoctor(t, rig.NewHome(t), site.URL()).Findings, test.want, test.words...)
		})
	}
}
