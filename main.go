// Command mcp-tether relays a stdio MCP host to a remote server, and keeps that server there
// through restarts, lost sessions and expired tokens.
package main

import (
	"os"

	"github.com/mcp-tether/mcp-tether/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
