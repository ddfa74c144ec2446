package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/install"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// largeClaudeFile is 10 MiB of small tokens, as a well-used ~/.claude.json is.
func largeClaudeFile() string {
	var content strings.Builder
	content.WriteString("{\n  \"projects\": {\n")
	for i := 0; content.Len() < 10<<20; i++ {
		fmt.Fprintf(&content, "    \"/src/%d\": {\n      \"mcpServers\": {},\n      \"history\": [\n%s        {}\n      ]\n    },\n",
			i, strings.Repeat("        {\"display\": \"a \\\"prompt\\\"\", \"pasted\": {}, \"n\": 12345},\n", 20))
	}
	return content.String() + "    \"/\": {}\n  }\n}\n"
}

type sized struct {
	Size int `json:"size"`
}

// BenchmarkCommands times whole processes, with five servers in each of the hosts and 200 tools.
func BenchmarkCommands(b *testing.B) {
	server, large := mcp.NewServer(&mcp.Implementation{Name: "many", Version: "1"}, nil), strings.Repeat("All work and no play.\n", 16<<20/22)
	for i := range 200 {
		mcp.AddTool(server, &mcp.Tool{Name: fmt.Sprint("t", i)}, func(_ context.Context, _ *mcp.CallToolRequest, in sized) (*mcp.CallToolResult, any, error) {
			return sdkText(large[:min(in.Size, len(large))]), nil, nil
		})
	}
	site := new(rig.Site).Serve(b, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	home := rig.NewHome(b)
	home.WriteFile(".claude.json", largeClaudeFile())
	run := func(b *testing.B, line string) {
		if outcome := home.Run(strings.Fields(line)...); outcome.Code != 0 {
			b.Fatalf("%s: %+v", line, outcome)
		}
	}
	var hosts []string
	for _, host := range install.Hosts() {
		hosts = append(hosts, host.ID)
	}
	for i := range 5 {
		run(b, fmt.Sprintf("install s%d %s?n=%[1]d --offline --header X-Key:k3y --client %[3]s", i, site.URL(), strings.Join(hosts, ",")))
	}
	host := home.Connect(site.URL() + "?n=0")
	for range 2000 { // for logs and status to read
		host.MustCall("tools/call", rig.Tool("t0", rig.Object{"size": 1}))
	}
	host.Close()
	for _, c := range [][2]string{
		{"list", "list"},
		{"status", "status"},
		{"logs", "logs s0"},
		{"complete", "completion bash -- call s"},
		{"tools", "tools s0"},
		{"call", "call s1 t0 size=10"},
		{"call-by-URL", "call " + site.URL() + " t0 size=10"},
		{"call-16MiB", "call s1 t0 size=16777216"},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				run(b, c[1])
			}
		})
	}
}
