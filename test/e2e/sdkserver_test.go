package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const (
	lastLegacyRevision = "2025-11-25"
	modernRevision     = "2026-07-28"
	watchedResource    = "test://watched"
)

// An sdkFlavour is one way to put the official Go SDK's server on HTTP.
type sdkFlavour struct {
	name     string
	versions []string
	options  *mcp.StreamableHTTPOptions // nil for HTTP+SSE
}

var (
	sdkOldSSE   = sdkFlavour{"HTTP+SSE", []string{"2024-11-05"}, nil}
	sdkStateful = sdkFlavour{"stateful", []string{lastLegacyRevision}, &mcp.StreamableHTTPOptions{}}
	sdkJSON     = sdkFlavour{"stateful JSON", []string{"2025-06-18"}, &mcp.StreamableHTTPOptions{JSONResponse: true}}
	sdkModern   = sdkFlavour{"stateless", []string{modernRevision}, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}}
)

// An sdkServer is the official Go SDK's server, with a ledger of tool runs that outlives restarts.
// Its tools read and write answer with their key.
type sdkServer struct {
	*rig.Site
	flavour  sdkFlavour
	pageSize int // of its lists, from the next start on

	held      chan struct{} // a run with hold has begun
	cancelled chan struct{} // a held run was cancelled
	release   chan struct{} // a send lets a held run finish

	t       *testing.T
	mcp     *mcp.Server
	crashed context.CancelFunc

	mu       sync.Mutex
	runs     map[string]int // by key
	requests []*http.Request
}

type sdkArguments struct {
	Key  string `json:"key"`
	Hold bool   `json:"hold,omitempty"` // the first run with this key does not finish by itself
}

func serveSDK(t *testing.T, flavour sdkFlavour) *sdkServer {
	return serveSDKAt(t, flavour, &rig.Site{})
}

func serveSDKAt(t *testing.T, flavour sdkFlavour, site *rig.Site) *sdkServer {
	s := &sdkServer{
		Site: site, flavour: flavour, pageSize: 2, t: t, runs: map[string]int{},
		held: make(chan struct{}, 8), cancelled: make(chan struct{}, 8), release: make(chan struct{}),
	}
	s.start()
	return s
}

// start brings up a server that knows no session. deploy may change what it offers.
func (s *sdkServer) start(deploy ...func(*mcp.Server)) {
	life, crashed := context.WithCancel(s.t.Context())
	server := mcp.NewServer(&mcp.Implementation{Name: "go-sdk", Version: "1"}, &mcp.ServerOptions{
		SupportedProtocolVersions: s.flavour.versions,
		PageSize:                  s.pageSize,
		SubscribeHandler:          func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	mcp.AddTool(server, &mcp.Tool{Name: "read", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, s.keyTool(life))
	mcp.AddTool(server, &mcp.Tool{Name: "write"}, s.keyTool(life))
	mcp.AddTool(server, &mcp.Tool{Name: "ask"}, askTheHost)
	mcp.AddTool(server, &mcp.Tool{Name: "count"}, countToThree)
	server.AddResource(&mcp.Resource{Name: "watched", URI: watchedResource}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "content"}}}, nil
	})
	for _, change := range deploy {
		change(server)
	}
	s.mcp, s.crashed = server, crashed

	theServer := func(*http.Request) *mcp.Server { return server }
	var handler http.Handler = mcp.NewSSEHandler(theServer, &mcp.SSEOptions{DisableLocalhostProtection: true})
	if s.flavour.options != nil {
		options := *s.flavour.options
		options.DisableLocalhostProtection = true // the proxy tests call it by another name
		handler = mcp.NewStreamableHTTPHandler(theServer, &options)
	}
	routes := http.NewServeMux()
	routes.Handle("/mcp", handler)
	routes.Handle("/mcp/", handler)
	s.Serve(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(life))
		s.mu.Unlock()
		routes.ServeHTTP(w, r)
	}))
}

func (s *sdkServer) crash() {
	s.Crash()
	s.crashed()
}

// restart leaves the server away for a moment, as a real one is.
func (s *sdkServer) restart(deploy ...func(*mcp.Server)) {
	s.crash()
	time.Sleep(250 * time.Millisecond)
	s.start(deploy...)
}

func (s *sdkServer) keyTool(life context.Context) mcp.ToolHandlerFor[sdkArguments, any] {
	return func(ctx context.Context, _ *mcp.CallToolRequest, in sdkArguments) (*mcp.CallToolResult, any, error) {
		s.mu.Lock()
		s.runs[in.Key]++
		first := s.runs[in.Key] == 1
		s.mu.Unlock()
		if in.Hold && first {
			s.held <- struct{}{}
			select {
			case <-ctx.Done():
				s.cancelled <- struct{}{}
			case <-s.release:
			case <-life.Done():
			}
		}
		return sdkText(in.Key), nil, nil
	}
}

// askTheHost needs a sample, an answer from the person and the roots, and returns all three.
// For a client with a session, the SDK turns the three into requests of the server's own.
//
//nolint:staticcheck // sampling and roots are deprecated, and still in use
func askTheHost(_ context.Context, call *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
	answers := call.Params.InputResponses
	if len(answers) == 0 {
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{
			"sample": &mcp.CreateMessageParams{MaxTokens: 1, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "say"}}}},
			"person": &mcp.ElicitParams{Message: "colour?", RequestedSchema: rig.Object{"type": "object", "properties": rig.Object{"colour": rig.Object{"type": "string"}}}},
			"roots":  &mcp.ListRootsParams{},
		}}, nil, nil
	}
	encoded, err := json.Marshal(answers)
	return sdkText(string(encoded)), nil, err
}

func countToThree(ctx context.Context, call *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
	for step := 1.0; step <= 3; step++ {
		if err := call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: call.Params.GetProgressToken(), Progress: step}); err != nil {
			return nil, nil, err
		}
	}
	return sdkText("counted"), nil, nil
}

func sdkText(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// expectRuns fails the test unless tools ran with a key just so often.
func (s *sdkServer) expectRuns(key string, want int) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[key] != want {
		s.t.Errorf("the call with key %q ran %d times, want %d", key, s.runs[key], want)
	}
}

// saw reports whether any HTTP request so far matches.
func (s *sdkServer) saw(match func(*http.Request) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.requests, match)
}

// expectRelay makes one call through a raw host and checks the answer.
func expectRelay(t *testing.T, host *rig.Host) {
	t.Helper()
	if answer := host.MustCall("tools/call", rig.Tool("read", rig.Object{"key": "relayed"})); !strings.HasPrefix(answer.Text(), "relayed") {
		t.Errorf("the answer is %s, want the text relayed", answer)
	}
}
