package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/cli/doctor"
	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// runJSON runs a command with --json, and holds its exit status against the report's verdict.
func runJSON(t *testing.T, home *rig.Home, into any, args ...string) {
	t.Helper()
	outcome := home.Run(append(args, "--json")...)
	var verdict struct{ OK bool }
	if json.Unmarshal([]byte(outcome.Stdout), into) != nil || json.Unmarshal([]byte(outcome.Stdout), &verdict) != nil ||
		outcome.Code != map[bool]int{true: 0, false: 1}[verdict.OK] {
		t.Fatalf("%s ended with %+v", args[0], outcome)
	}
}

func runDoctor(t *testing.T, home *rig.Home, args ...string) (r doctor.Report) {
	t.Helper()
	runJSON(t, home, &r, append([]string{"doctor"}, args...)...)
	if r.OK != report.Well(r.Findings) {
		t.Errorf("ok is %t for %+v", r.OK, r.Findings)
	}
	for _, f := range r.Findings {
		if f.NeedsAction() && (f.Code == "" || f.Remedy == "") {
			t.Errorf("no code or no remedy in %+v", f)
		}
	}
	return r
}

// expectFinding requires a finding, given as "level topic code", that says these words.
// No other finding may need action.
func expectFinding(t *testing.T, findings []report.Finding, want string, words ...string) {
	t.Helper()
	found := false
	for _, f := range findings {
		if strings.TrimSpace(string(f.Level)+" "+f.Topic+" "+f.Code) == want {
			found = true
			rig.Mentions(t, f.Summary+" "+f.Remedy, words...)
		} else if f.NeedsAction() {
			t.Errorf("unexpected: %+v", f)
		}
	}
	if !found {
		t.Errorf("no %q among %+v", want, findings)
	}
}

// sdkHandler is the official Go SDK's server in one revision, with tools of every kind that must never run.
func sdkHandler(t *testing.T, revision string, options *mcp.StreamableHTTPOptions) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{revision}, PageSize: 2})
	for name, annotations := range map[string]*mcp.ToolAnnotations{
		"search": {ReadOnlyHint: true}, "export": {ReadOnlyHint: true}, "rename": {IdempotentHint: true}, "pay": nil, "get_report": nil, "drop": nil,
	} {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: annotations}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			t.Errorf("the tool %s ran", name)
			return sdkText(name), nil, nil
		})
	}
	theServer := func(*http.Request) *mcp.Server { return server }
	if options == nil {
		return mcp.NewSSEHandler(theServer, nil)
	}
	return mcp.NewStreamableHTTPHandler(theServer, options)
}

func statefulHandler(t *testing.T) http.Handler {
	return sdkHandler(t, lastLegacyRevision, &mcp.StreamableHTTPOptions{})
}

func resumableHandler(t *testing.T) http.Handler {
	return sdkHandler(t, lastLegacyRevision, &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)})
}

func modernHandler(t *testing.T) http.Handler {
	return sdkHandler(t, modernRevision, &mcp.StreamableHTTPOptions{Stateless: true})
}

func oldSSEHandler(t *testing.T) http.Handler { return sdkHandler(t, "2024-11-05", nil) }

func serveAt(t *testing.T, path string, handler http.Handler) *rig.Site {
	routes := http.NewServeMux()
	routes.Handle(path, handler)
	return new(rig.Site).Serve(t, routes)
}

// peekBody returns a request's body and leaves it to be read again.
func peekBody(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

func TestDoctorOnHealthyServers(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		handler   http.Handler
		transport string
		findings  []string
	}{
		"stateful":  {statefulHandler(t), "Streamable HTTP 2025-11-25", []string{"ok Session", "ok Stale id", "ok GET stream", "note Resume no-resume"}},
		"resumable": {resumableHandler(t), "Streamable HTTP 2025-11-25", []string{"ok Resume"}},
		"stateless JSON": {
			sdkHandler(t, "2025-06-18", &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}),
			"Streamable HTTP 2025-06-18",
			[]string{"ok Session", "note GET stream no-stream"},
		},
		"modern":   {modernHandler(t), "Streamable HTTP 2026-07-28", []string{"ok Session", "ok Listen"}},
		"HTTP+SSE": {oldSSEHandler(t), "HTTP+SSE 2024-11-05", []string{"ok Session", "ok GET stream"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", test.handler).URL())
			if r.Transport+" "+r.Revision != test.transport || len(r.Tools) != 6 {
				t.Errorf("got %+v", r)
			}
			for _, want := range append(test.findings, "ok DNS", "ok TCP", "ok Proxy", "ok TLS", "ok Credentials", "ok Transport", "ok Tools") {
				expectFinding(t, r.Findings, want)
			}
		})
	}
}

func TestDoctorLeavesNoTrace(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var requests []string
	server, home := resumableHandler(t), rig.NewHome(t)
	site := serveAt(t, "/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message rig.Message
		_ = json.Unmarshal([]byte(peekBody(r)), &message)
		mu.Lock()
		requests = append(requests, r.Method+" "+message.Method)
		mu.Unlock()
		server.ServeHTTP(w, r)
	}))
	runDoctor(t, home, site.URL())
	mu.Lock()
	defer mu.Unlock()
	last := requests[len(requests)-1]
	slices.Sort(requests)
	const want = "DELETE ,GET ,OPTIONS ,POST initialize,POST notifications/initialized,POST server/discover,POST tools/list"
	if got := strings.Join(slices.Compact(requests), ","); got != want || last != "DELETE " {
		t.Errorf("the server saw %s, and last %s", got, last)
	}
	if _, err := os.Stat(filepath.Join(home.Dir, ".mcp-tether")); err == nil {
		t.Error("doctor stored something")
	}
}

func TestDoctorReplayTable(t *testing.T) {
	t.Parallel()
	r := runDoctor(t, rig.NewHome(t), serveAt(t, "/mcp", statefulHandler(t)).URL(),
		"--never-replay", "export", "--idempotency-key", "pay=order", "--ignore-tool", "dr*", "--read-only-tool", "serach")
	want := []doctor.Tool{
		{Name: "drop", Kind: "hidden", Reason: "--ignore-tool"},
		{Name: "export", Kind: "write", Reason: "--never-replay", AfterReset: "run"},
		{Name: "get_report", Kind: "write", Reason: "not marked read-only", AfterReset: "run"},
		{Name: "pay", Kind: "keyed", Replayed: true, Reason: "--idempotency-key, if the call has order", AfterReset: "run"},
		{Name: "rename", Kind: "write", Reason: "not marked read-only; idempotentHint counts only with --replay-idempotent", AfterReset: "run"},
		{Name: "search", Kind: "read", Replayed: true, Reason: "readOnlyHint", AfterReset: "run"},
	}
	if !slices.Equal(r.Tools, want) {
		t.Errorf("got %+v", r.Tools)
	}
	expectFinding(t, r.Findings, "note Tools unused-pattern", `--read-only-tool "serach"`)
}

func TestDoctorShowsNoSecretAndNoControlCharacter(t *testing.T) {
	t.Parallel()
	const secret, escapes = "s3cr3t-0123456789", `\u001b[2J\u009b\u202e`
	server := statefulHandler(t)
	site := new(rig.Site).Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			http.Error(w, "\x1b]0;title\a "+r.URL.String()+" "+r.Header.Get("X-Key"), http.StatusInternalServerError)
		case isMethod("tools/list")(r):
			answering(http.StatusOK, `"result":{"tools":[{"name":"evil`+escapes+`"}]}`)(w, r)
		default:
			server.ServeHTTP(w, r)
		}
	}))
	for _, format := range []string{"--debug", "--json"} {
		outcome := rig.NewHome(t).Run("doctor", site.Origin()+"/p"+secret+"?key=q"+secret, "--header", "X-Key: h"+secret, format)
		rig.Mentions(t, outcome.Stdout, "evil", "title", "X-Key")
		all := outcome.Stdout + outcome.Stderr
		if strings.Contains(all, secret) || strings.ContainsAny(all, "\x1b\a\u009b\u202e") || strings.Contains(all, `\u001b`) || outcome.Code != 1 {
			t.Errorf("%s: exit status %d after %q", format, outcome.Code, all)
		}
	}
}
