package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A request flows one way, from bridge through reconnect to transport, and the policy depends on nothing.
func TestImportGraph(t *testing.T) {
	const module = "github.com/mcp-tether/mcp-tether"
	allowed := map[string]string{
		"mcp-tether":  "cli",
		"cli":         "auth cloud bridge caller classify doctor hostless install journal oauth placeholder process quickio reconnect transport report secret state status text wait",
		"bridge":      "buffer catalog classify era journal jsonrpc reconnect session text transport wait",
		"reconnect":   "auth catalog classify era journal jsonrpc session transport state text wait",
		"session":     "auth catalog classify era jsonrpc text transport wait",
		"hostless":    "catalog era journal jsonrpc reconnect session",
		"transport":   "auth buffer classify jsonrpc quickio redact sse text",
		"catalog":     "classify era jsonrpc state text",
		"era":         "jsonrpc text",
		"sse":         "buffer",
		"journal":     "atomicfile state",
		"auth":        "placeholder flight text",
		"cloud":       "auth flight redact text",
		"oauth":       "auth flight keychain redact transport state text wait",
		"install":     "atomicfile document placeholder redact secret state text",
		"doctor":      "auth cloud catalog classify era hostless jsonrpc oauth reconnect session transport report status text",
		"status":      "journal oauth report state text",
		"caller":      "auth bridge buffer jsonrpc reconnect redact text",
		"placeholder": "text",
		"secret":      "keychain state",
		"state":       "atomicfile wait",
		"text":        "atomicfile",
		"report":      "text",
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}} {{join .Imports \" \"}}", module).Output()
	if err != nil {
		t.Fatal(err)
	}
	name := func(path string) string { return path[strings.LastIndex(path, "/")+1:] }
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := paths[0]
		// An SDK would decode what must pass as bytes, and templates make the linker keep every method.
		if strings.Contains(importer, "modelcontextprotocol") || name(importer) == "template" || importer == "testing" {
			t.Errorf("the binary links %s", importer)
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && !slices.Contains(strings.Fields(allowed[name(importer)]), name(imported)) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}
