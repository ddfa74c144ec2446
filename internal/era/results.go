package era

import (
	"fmt"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// InitializeResult turns a result of server/discover into one of initialize.
func InitializeResult(discovered jsonrpc.Value, revision string) jsonrpc.Value {
	info, capabilities := discovered.Get("_meta", serverInfoKey), discovered.Get("capabilities")
	if !info.IsObject() {
		info = discovered.Get("serverInfo") // where drafts of the revision had it
	}
	if !info.IsObject() {
		info = jsonrpc.Value(`{"name":"mcp-tether","version":"unknown"}`)
	}
	if !capabilities.IsObject() {
		capabilities = jsonrpc.Value("{}")
	}
	result := jsonrpc.Value(fmt.Appendf(nil, `{"protocolVersion":%s,"capabilities":%s,"serverInfo":%s}`, jsonrpc.Quote(revision), capabilities, info))
	if instructions := discovered.Get("instructions"); instructions.IsString() {
		result = result.With(instructions, "instructions")
	}
	return result
}

// GenericInitializeResult stands in for a server that is not known yet. It promises every list,
// and that each may change.
func GenericInitializeResult(revision string) jsonrpc.Value {
	const discovered = `{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true}}}`
	return InitializeResult(jsonrpc.Value(discovered), revision)
}

// Complete marks one of the bridge's own results, which is an object, as a modern host expects.
func Complete(result jsonrpc.Value) jsonrpc.Value { return result.Edited(Completing(result)) }

// Completing is Complete as an edit, for a result that may be large.
func Completing(result jsonrpc.Value) jsonrpc.Edit {
	return result.Setting("resultType", jsonrpc.Value(`"complete"`))
}

// Uncached is Complete for a list that the host should not keep.
func Uncached(list jsonrpc.Value) jsonrpc.Value {
	return Complete(list).With(jsonrpc.Value("0"), "ttlMs").With(jsonrpc.Value(`"private"`), "cacheScope")
}
