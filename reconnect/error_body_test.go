package reconnect_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcp-tether/mcp-tether/classify"
	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

func TestErrorBodyCannotTurnResumeIntoSecondPost(t *testing.T) {
	statuses := map[string]int{"429": http.StatusTooManyRequests, "503": http.StatusServiceUnavailable}
	mcptest.Cases(t, statuses, func(w *world, status int) {
		h := w.Connect()
		w.Server.Always("acme/do", mcptest.Running((*request).Park))
		w.Server.Next("RESUME", mcptest.Status(status, "id:\ndata: busy\n\n"))
		h.Call("acme/do", "{}")
		w.Seen("acme/do", 1)
		w.Seen("RESUME", 2)
	}, mcptest.Plain)
}

// The part that is missing may hold the request's id, which would show that the tool ran.
func TestWriteIsNotResentOnPartOfAnErrorBody(t *testing.T) {
	const start = `{"jsonrpc":"2.0","error":{"code":1,"message":"downstream`
	cases := map[string]step{}
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests} {
		cases[fmt.Sprint(status, " broken off")] = mcptest.Status(status, start, "Content-Length", "999")
		cases[fmt.Sprint(status, " absent")] = mcptest.Status(status, "", "Content-Length", "999")
		cases[fmt.Sprint(status, " too long")] = mcptest.Status(status, start+strings.Repeat(".", 1<<20)+`"},"id":$ID}`)
	}
	mcptest.Cases(t, cases, func(w *world, failure step) {
		w.RequireToken()
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(failure))
		answer := h.Tool("write")
		w.Ran("write", 1)
		w.Equal("said not to have run", answer.IsNotRun(), false)
	}, mcptest.Plain)
}

func TestErrorCodeThatIsNoNumberStaysOutOfTheLog(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("read", mcptest.Lose)
		w.Server.Always("tools/list", mcptest.Status(http.StatusOK, `{"jsonrpc":"2.0","id":$ID,"error":{"code":"a payload"}}`))
		h.Tool("read")
		w.Mentions(w.Logged(), "cannot list the tools")
		w.Lacks(w.Logged(), "a payload")
	})
}

// Turning the replay away says nothing of the attempt that was lost.
func TestKeyedWriteStaysUnknownIfItsReplayIsRejected(t *testing.T) {
	cases := map[string]step{
		"a bare 409":       mcptest.Status(http.StatusConflict, "in progress"),
		"a 429 for the id": rpcError(http.StatusTooManyRequests, "$ID", 1, "slow down"),
	}
	mcptest.Cases(t, cases, func(w *world, rejection step) {
		w.Config.Policy.IdempotencyKeys = []classify.IdempotencyKey{{Tool: "write", Argument: "key"}}
		h := w.Connect()
		w.Server.Next("write", mcptest.Lose)
		w.Server.Always("write", rejection)
		w.Unknown(h.Tool("write", `"key":"k"`))
		w.Ran("write", 1)
	}, mcptest.Plain)
}
