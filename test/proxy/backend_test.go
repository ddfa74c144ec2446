//go:build (interop || endurance) && unix

package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const (
	oldSSE    = "2024-11-05"
	stateless = "2026-07-28"
)

var revisions = []string{oldSSE, "2025-11-25", stateless}

// A backend is the official Go SDK's server, behind the faults that the ledger plans.
type backend struct {
	t                 *testing.T
	ledger            ledger
	revision, version string // of MCP; of HTTP before the proxy
	site              rig.Site
	server            *mcp.Server
}

type arguments struct {
	Key int `json:"key"`
}

func serveBackend(t *testing.T, l ledger, revision, version string) *backend {
	b := &backend{t: t, ledger: l, revision: revision, version: version}
	b.start()
	return b
}

func (b *backend) start() {
	server := mcp.NewServer(&mcp.Implementation{Name: "backend", Version: "1"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{b.revision}})
	mcp.AddTool(server, &mcp.Tool{Name: "read", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, b.runTool)
	mcp.AddTool(server, &mcp.Tool{Name: "write", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}}, b.runTool)
	theServer := func(*http.Request) *mcp.Server { return server }
	var sdk http.Handler = mcp.NewStreamableHTTPHandler(theServer, &mcp.StreamableHTTPOptions{Stateless: b.revision == stateless})
	if b.revision == oldSSE {
		sdk = mcp.NewSSEHandler(theServer, nil)
	}
	routes := http.NewServeMux()
	routes.Handle("/mcp", b.withFaults(sdk))
	b.server = server
	b.site.Serve(b.t, routes)
}

func (b *backend) restart() {
	b.site.Crash()
	b.forgetSessions()
	time.Sleep(100 * time.Millisecond)
	b.start()
}

func (b *backend) forgetSessions() {
	for session := range b.server.Sessions() {
		go session.Close() // it waits for the session's calls
	}
}

func (b *backend) runTool(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
	e := &b.ledger[in.Key]
	if e.runs.Add(1) == 1 && e.fault == isSlow {
		time.Sleep(proxyTimeout / 10)
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: e.result()}}}, nil, nil
}

func (b *backend) withFaults(sdk http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get(frontProtocol); got != b.version {
			b.t.Errorf("the bridge spoke %q to the proxy, want %s", got, b.version)
		}
		e := b.firstAttempt(r)
		if e == nil || e.fault == "" || e.fault == isSlow {
			sdk.ServeHTTP(w, r)
			return
		}
		if e.fault != diesBefore {
			sdk.ServeHTTP(httptest.NewRecorder(), r)
		}
		switch e.fault {
		case leaksRefusal:
			refusals := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests}
			http.Error(w, "the mail provider says no", refusals[e.key%len(refusals)])
			return
		case diesMidway:
			w.Header().Set("Content-Type", "text/event-stream")
			_ = http.NewResponseController(w).Flush()
		case hangs:
			<-r.Context().Done()
		default:
		}
		panic(http.ErrAbortHandler)
	}
}

// firstAttempt returns the entry of a tool call that the backend has not seen before.
func (b *backend) firstAttempt(r *http.Request) *entry {
	body, _ := io.ReadAll(r.Body) // the SDK rejects what is cut off
	r.Body = io.NopCloser(bytes.NewReader(body))
	var request struct {
		Params struct{ Arguments *arguments }
	}
	if json.Unmarshal(body, &request) != nil || request.Params.Arguments == nil {
		return nil
	}
	if e := &b.ledger[request.Params.Arguments.Key]; e.attempts.Add(1) == 1 {
		return e
	}
	return nil
}
