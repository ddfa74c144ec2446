package bridge

import (
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

func TestRepeatsThatArriveTogetherAreAllHeld(t *testing.T) {
	g, call := &guard{host: &host{}}, jsonrpc.NewRequest(jsonrpc.CallTool, jsonrpc.Value(`{"name":"pay"}`))
	g.watch(call)
	for i, began := range []int64{g.now(), g.now()} {
		if g.check(t.Context(), call, began, unasked) == nil {
			t.Errorf("repeat %d was let through", i+1)
		}
	}
	if held := g.check(t.Context(), call, g.now(), unasked); held != nil {
		t.Errorf("a repeat after the explanation got %s", held.Raw)
	}
}
