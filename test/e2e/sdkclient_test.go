package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// An sdkClient is the official Go SDK's client, with the built binary as its stdio server.
type sdkClient struct {
	*mcp.ClientSession

	progress     chan float64
	toolsChanged chan struct{}
	updated      chan string

	t *testing.T
}

//nolint:staticcheck // sampling and roots are deprecated, and still in use
func connectSDK(t *testing.T, revision string, args ...string) *sdkClient {
	t.Helper()
	c := &sdkClient{t: t, progress: make(chan float64, 64), toolsChanged: make(chan struct{}, 64), updated: make(chan string, 1<<14)}
	client := mcp.NewClient(&mcp.Implementation{Name: "go-sdk", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "none", Content: &mcp.TextContent{Text: "a sample"}}, nil
		},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: rig.Object{"colour": "teal"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { c.progress <- r.Params.Progress },
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { c.toolsChanged <- struct{}{} },
		ResourceUpdatedHandler:      func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { c.updated <- r.Params.URI },
	})
	client.AddRoots(&mcp.Root{URI: "file:///project"})

	cmd := rig.NewHome(t).Command(args...)
	cmd.Stderr = t.Output()
	var err error
	c.ClientSession, err = client.Connect(c.context(), &mcp.CommandTransport{Command: cmd, TerminateDuration: rig.Patience}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	rig.Check(t, err)
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("the bridge did not exit cleanly: %v", err)
		}
	})
	return c
}

func (c *sdkClient) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	c.t.Cleanup(cancel)
	return ctx
}

// An sdkAnswer is the first text of a tool result, or else the error.
type sdkAnswer struct {
	text    string
	isError bool
	err     error
}

func (c *sdkClient) send(ctx context.Context, params *mcp.CallToolParams) <-chan sdkAnswer {
	answer := make(chan sdkAnswer, 1)
	go func() {
		switch result, err := c.CallTool(ctx, params); {
		case err != nil:
			answer <- sdkAnswer{err: err}
		case len(result.Content) == 0:
			answer <- sdkAnswer{err: errors.New("the result has no content")}
		default:
			answer <- sdkAnswer{text: result.Content[0].(*mcp.TextContent).Text, isError: result.IsError}
		}
	}()
	return answer
}

func (c *sdkClient) sendKey(ctx context.Context, tool string, arguments sdkArguments) <-chan sdkAnswer {
	return c.send(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
}

// expect waits for an answer that succeeded and holds the words.
func (c *sdkClient) expect(pending <-chan sdkAnswer, words ...string) {
	c.t.Helper()
	answer := rig.Receive(c.t, "an answer", pending)
	if answer.err != nil || answer.isError {
		c.t.Fatalf("the call failed: %s %v", answer.text, answer.err)
	}
	rig.Mentions(c.t, answer.text, words...)
}

// succeeds calls read or write and requires its key back.
func (c *sdkClient) succeeds(tool, key string) {
	c.t.Helper()
	c.expect(c.sendKey(c.context(), tool, sdkArguments{Key: key}), key)
}

func (c *sdkClient) toolNames() (names []string) {
	c.t.Helper()
	for tool, err := range c.Tools(c.context(), nil) {
		rig.Check(c.t, err)
		names = append(names, tool.Name)
	}
	return names
}
