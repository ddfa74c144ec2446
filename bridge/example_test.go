package bridge_test

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcp-tether/mcp-tether/bridge"
	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

// A program embeds the bridge by giving it the two streams of a host, usually os.Stdin and os.Stdout.
func ExampleRun() {
	server := mcp.NewServer(&mcp.Implementation{Name: "example", Version: "1"}, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{}})
	site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer site.Close()
	address, _ := url.Parse(site.URL + "/mcp")

	host := strings.NewReader(`{"jsonrpc":"2.0","id":"hello","method":"initialize",` +
		`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"host","version":"1"}}}` + "\n")
	config := reconnect.Config{
		URL:    address,
		Policy: classify.Policy{ReadOnlyTools: classify.Patterns{"search_*"}}, // these may be replayed too
	}
	if err := bridge.Run(context.Background(), host, os.Stdout, config); err != nil {
		log.Print(err)
	}
	// Output:
	// {"jsonrpc":"2.0","id":"hello","result":{"capabilities":{},"protocolVersion":"2025-11-25","serverInfo":{"name":"example","version":"1"}}}
}
