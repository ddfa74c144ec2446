package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// eachSDKPairing runs a scenario for hosts of both eras in front of each flavour of server.
func eachSDKPairing(t *testing.T, scenario func(*testing.T, *sdkClient, *sdkServer)) {
	t.Parallel()
	for _, revision := range []string{lastLegacyRevision, modernRevision} {
		for _, flavour := range []sdkFlavour{sdkOldSSE, sdkStateful, sdkJSON, sdkModern} {
			t.Run(revision+" host/"+flavour.name, func(t *testing.T) {
				t.Parallel()
				server := serveSDK(t, flavour)
				scenario(t, connectSDK(t, revision, server.URL()), server)
			})
		}
	}
}

func TestSDKListsAndReads(t *testing.T) {
	eachSDKPairing(t, func(t *testing.T, client *sdkClient, _ *sdkServer) {
		if names, want := client.toolNames(), []string{"ask", "count", "read", "write"}; !slices.Equal(names, want) {
			t.Errorf("the tools are %q, want %q", names, want)
		}
		resource, err := client.ReadResource(client.context(), &mcp.ReadResourceParams{URI: watchedResource})
		rig.Check(t, err)
		rig.Mentions(t, resource.Contents[0].Text, "content")
		client.succeeds("write", "line\u2028separator, \"quotes\" and 🙂")
	})
}

func TestSDKSamplingElicitationAndRoots(t *testing.T) {
	eachSDKPairing(t, func(_ *testing.T, client *sdkClient, server *sdkServer) {
		ask := func() {
			client.expect(client.send(client.context(), &mcp.CallToolParams{Name: "ask"}), "a sample", "teal", "file:///project")
		}
		ask()
		server.restart()
		ask()
	})
}

func TestSDKProgress(t *testing.T) {
	eachSDKPairing(t, func(t *testing.T, client *sdkClient, _ *sdkServer) {
		client.expect(client.send(client.context(), &mcp.CallToolParams{Name: "count", Meta: mcp.Meta{"progressToken": "mine"}}), "counted")
		for want := 1.0; want <= 3; want++ {
			if got := rig.Receive(t, "progress", client.progress); got != want {
				t.Errorf("progress is %v, want %v", got, want)
			}
		}
	})
}

func TestSDKCancellation(t *testing.T) {
	eachSDKPairing(t, func(t *testing.T, client *sdkClient, server *sdkServer) {
		ctx, cancel := context.WithCancel(client.context())
		client.sendKey(ctx, "read", sdkArguments{Key: "unwanted", Hold: true})
		rig.Receive(t, "the tool to start", server.held)
		cancel()
		rig.Receive(t, "the tool's cancellation", server.cancelled)
		client.succeeds("write", "after")
		server.expectRuns("unwanted", 1)
	})
}

func TestSDKRestartBetweenCalls(t *testing.T) {
	eachSDKPairing(t, func(_ *testing.T, client *sdkClient, server *sdkServer) {
		client.succeeds("write", "before")
		server.restart()
		client.succeeds("write", "after")
		server.expectRuns("before", 1)
		server.expectRuns("after", 1)
	})
}

func TestSDKRestartDuringReadAndWrite(t *testing.T) {
	eachSDKPairing(t, func(t *testing.T, client *sdkClient, server *sdkServer) {
		read := client.sendKey(client.context(), "read", sdkArguments{Key: "replayed", Hold: true})
		write := client.sendKey(client.context(), "write", sdkArguments{Key: "lost", Hold: true})
		rig.Receive(t, "one tool to start", server.held)
		rig.Receive(t, "the other tool to start", server.held)
		server.restart()

		client.expect(read, "replayed")
		answer := rig.Receive(t, "the write's answer", write)
		if !answer.isError {
			t.Errorf("the lost write got %+v, want a result with isError", answer)
		}
		rig.Mentions(t, answer.text, "outcome unknown", "write")
		client.succeeds("write", "after")
		server.expectRuns("replayed", 2)
		server.expectRuns("lost", 1)
	})
}

func TestSDKDeployTurnsReadIntoWrite(t *testing.T) {
	eachSDKPairing(t, func(t *testing.T, client *sdkClient, server *sdkServer) {
		client.toolNames()
		read := client.sendKey(client.context(), "read", sdkArguments{Key: "no longer safe", Hold: true})
		rig.Receive(t, "the tool to start", server.held)
		server.restart(func(next *mcp.Server) { mcp.AddTool(next, &mcp.Tool{Name: "read"}, server.keyTool(t.Context())) })
		rig.Mentions(t, rig.Receive(t, "the answer", read).text, "outcome unknown")
		server.expectRuns("no longer safe", 1)
	})
}

func TestSDKDeployAddsTool(t *testing.T) {
	eachSDKPairing(t, func(t *testing.T, client *sdkClient, server *sdkServer) {
		client.toolNames()
		server.restart(func(next *mcp.Server) { mcp.AddTool(next, &mcp.Tool{Name: "added"}, countToThree) })
		client.succeeds("read", "after")
		rig.Receive(t, "notifications/tools/list_changed", client.toolsChanged)
		if names := client.toolNames(); !slices.Contains(names, "added") {
			t.Errorf("the tools are %q, without the new one", names)
		}
	})
}

func TestSDKSubscriptionOutlivesRestart(t *testing.T) {
	eachSDKPairing(t, func(t *testing.T, client *sdkClient, server *sdkServer) {
		rig.Check(t, client.Subscribe(client.context(), &mcp.SubscribeParams{URI: watchedResource}))
		server.restart()
		// The host stays silent: the bridge must notice by itself.
		rig.Eventually(t, "an update from the new server", func() bool {
			rig.Check(t, server.mcp.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: watchedResource}))
			return len(client.updated) > 0
		})
		rig.Mentions(t, <-client.updated, watchedResource)
	})
}

func TestSDKDeployChangesEra(t *testing.T) {
	t.Parallel()
	server := serveSDK(t, sdkStateful)
	client := connectSDK(t, lastLegacyRevision, server.URL())
	for _, flavour := range []sdkFlavour{sdkModern, sdkStateful, sdkOldSSE, sdkModern, sdkOldSSE, sdkJSON} {
		key := server.flavour.name + " to " + flavour.name
		t.Log(key)
		server.flavour = flavour
		server.restart()
		client.succeeds("write", key)
		server.expectRuns(key, 1)
	}
}

func TestSDKServerComesLate(t *testing.T) {
	t.Parallel()
	server := serveSDK(t, sdkStateful)
	server.crash()
	host := rig.NewHome(t).Start(server.URL(), "--debug")
	hello := host.Send("initialize", rig.Hello())
	rig.Eventually(t, "a failed attempt", func() bool { return strings.Contains(host.Stderr(), "refused") })
	server.start()
	rig.Mentions(t, string(hello.Wait().Result), "go-sdk")
	host.Notify("notifications/initialized", nil)
	expectRelay(t, host)
}
