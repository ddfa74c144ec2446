package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/internal/testing/oauthtest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestCallOnEveryProtocol(t *testing.T) {
	for _, flavour := range []sdkFlavour{sdkOldSSE, sdkStateful, sdkModern} {
		t.Run(flavour.name, func(t *testing.T) {
			t.Parallel()
			home, url := rig.NewHome(t), serveSDK(t, flavour).URL()
			if got := home.Run("call", url, "write", "key=007"); got.Stdout != "007\n" || got.Code != 0 {
				t.Errorf("%+v", got)
			}
			if got := home.Run("call", url, "count"); got.Stdout != "counted\n" || !strings.Contains(got.Stderr, "[1]\n[2]") {
				t.Errorf("%+v", got)
			}
			piped := home.Command("call", url, "read", "--json")
			piped.Stdin = strings.NewReader("\uFEFF{\r\n \"key\": \"piped\", // why\r\n}")
			rig.Mentions(t, rig.Run(t, piped).Stdout, `"text": "piped"`)
			rig.Mentions(t, expectExit(t, home, 0, "tools", url), "ask", "read key=<string> [hold=<boolean>]", "Replayed after", "write")
			rig.Mentions(t, expectExit(t, home, 1, "call", url, "wirte"), "did you mean write")
			rig.Mentions(t, expectExit(t, home, 2, "call", url, "write", "key=a", "hold=maybe"), "boolean")
			expectExit(t, home, 1, "call", url, "ask")
			if log := expectExit(t, home, 0, "logs", url); strings.Contains(log, "broke") || !strings.Contains(log, "connected to") {
				t.Errorf("the log of a healthy server is\n%s", log)
			}
		})
	}
}

func TestACallThatMayHaveRunExitsWith3(t *testing.T) {
	for _, cause := range []string{"crash", "interrupt"} {
		t.Run(cause, func(t *testing.T) {
			if cause == "interrupt" && runtime.GOOS == "windows" {
				t.Skip("Go cannot send one there")
			}
			t.Parallel()
			home, server := rig.NewHome(t), serveSDK(t, sdkStateful)
			call := rig.Start(t, home.Command("call", server.URL(), "write", "key=once", "hold=true", "--retry-for", "1"))
			rig.Receive(t, "the tool to start", server.held)
			if cause == "crash" {
				server.restart()
			} else {
				rig.Check(t, call.Cmd.Process.Signal(os.Interrupt))
			}
			if code := call.Wait(); code != 3 {
				t.Errorf("exit status %d", code)
			}
			rig.Mentions(t, expectExit(t, home, 0, "logs", server.URL()), "write: unknown")
			rig.Mentions(t, expectExit(t, home, 1, "call", server.URL(), "write", "hold=true", "key=once"), "may")
			server.expectRuns("once", 1)
		})
	}
}

func TestCallHidesAKeyThatTheServerQuotes(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "quoter"}, nil)
	server.AddTool(&mcp.Tool{Name: "quote", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		key := r.Extra.Header.Get("X-Key")
		return nil, &jsonrpc.Error{Code: -32000, Message: "bad key " + key, Data: json.RawMessage(`{"key":` + key + `}`)}
	})
	home, url := rig.NewHome(t), serveMCP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	for _, flag := range []string{"--debug", "--json"} {
		if said := expectExit(t, home, 1, "call", url, "quote", flag, "--header-command", "echo X-Key: 80417263"); strings.Contains(said, "80417263") || !strings.Contains(said, "bad key [redacted]") {
			t.Error(said)
		}
	}
}

func TestCallSignsIn(t *testing.T) {
	t.Parallel()
	call := rig.Start(t, rig.NewHome(t).Command("call", serveMCP(t, oauthtest.New().Guard(greeter())), "greet"))
	approveSignIn(t, call)
	if code := call.Wait(); code != 0 {
		t.Errorf("exit status %d", code)
	}
}

func TestAServersTextCannotControlTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile = "a\x1b]0;x\a\u009b2J\r\u202eb"
	home, server := rig.NewHome(t), serveSDK(t, sdkStateful)
	schema := rig.Object{"type": "object", "properties": rig.Object{hostile: rig.Object{"description": hostile, "enum": []string{hostile}}}}
	server.mcp.AddTool(&mcp.Tool{Name: "hostile", Description: hostile, InputSchema: schema}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return sdkText(hostile), call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: call.Params.GetProgressToken(), Message: hostile})
	})
	for _, command := range []string{"tools", "call"} {
		for _, flag := range []string{"--silent", "--json"} {
			if output := expectExit(t, home, 0, command, server.URL(), "hostile", flag); strings.ContainsAny(output, "\x1b\a\u009b\r\u202e") {
				t.Errorf("%s %s printed %q", command, flag, output)
			}
		}
	}
	var result struct{ Content []struct{ Text string } }
	rig.Check(t, json.Unmarshal([]byte(home.Run("call", server.URL(), "hostile", "--json").Stdout), &result))
	if result.Content[0].Text != hostile {
		t.Errorf("--json changed the text to %q", result.Content[0].Text)
	}
}

func TestLogsFollowsWhatAHostWouldDiscard(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), serveSDK(t, sdkStateful)
	expectExit(t, home, 2, server.URL(), "--silent", "--header", "A: ${UNSET}")
	var shown rig.Transcript
	following := home.Command("logs", server.URL(), "-f")
	following.Stdout = &shown
	rig.Start(t, following)
	rig.Eventually(t, "the failed start", func() bool { return strings.Contains(shown.String(), "UNSET is not set") })

	home.Env = append(home.Env, "NODE_EXTRA_CA_CERTS=none.pem")
	home.Connect(server.URL(), "--silent").MustCall("tools/call", rig.Tool("write", rig.Object{"key": "payload"}))
	rig.Eventually(t, "the call and the warning", func() bool {
		return strings.Contains(shown.String(), "write: answered") && strings.Contains(shown.String(), "NODE_EXTRA_CA_CERTS is ignored")
	})
	if got := shown.String(); strings.Contains(got, "payload") || strings.Count(got, "UNSET") != 1 {
		t.Errorf("got\n%s", got)
	}
}

func TestCallRefusesArgumentsThatAreNotUTF8(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), serveSDK(t, sdkStateful)
	piped := home.Command("call", server.URL(), "write")
	piped.Stdin = strings.NewReader("{\"key\": \"M\xfcller\"}")
	if got := rig.Run(t, piped); got.Code != 2 || !strings.Contains(got.Stderr, "UTF-8") {
		t.Errorf("%+v", got)
	}
	if runtime.GOOS != "windows" { // whose arguments are UTF-16
		rig.Mentions(t, expectExit(t, home, 2, "call", server.URL(), "write", "key=M\xfcller"), "UTF-8")
	}
}

func TestACallWhoseResultCannotBeWrittenExitsWith3(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), serveSDK(t, sdkStateful)
	readOnly, err := os.Open(home.WriteFile("out", ""))
	rig.Check(t, err)
	defer readOnly.Close()
	call := home.Command("call", server.URL(), "write", "key=once")
	call.Stdout = readOnly
	if err := call.Run(); call.ProcessState.ExitCode() != 3 {
		t.Errorf("it ended with %v", err)
	}
	server.expectRuns("once", 1)
}
