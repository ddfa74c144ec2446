package reconnect_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

type (
	world    = mcptest.World
	request  = mcptest.Request
	step     = mcptest.Step
	settings = mcptest.Settings
)

const (
	retryFor     = 45 * time.Second
	toolsChanged = "notifications/tools/list_changed"
	logMessage   = "notifications/message"
)

// names returns the names of the requests, separated by spaces.
func names(requests []*request) string {
	var all []string
	for _, r := range requests {
		all = append(all, r.Name())
	}
	return strings.Join(all, " ")
}

// mark returns a function that gives the requests that have arrived since.
func mark(w *world) func() []*request {
	before := len(w.Server.Seen("*"))
	return func() []*request { return w.Server.Seen("*")[before:] }
}

// gap returns the time between a request of that name and the one before it.
func gap(w *world, name string, i int) time.Duration {
	w.Helper()
	seen := w.Server.Seen(name)
	if len(seen) <= i {
		w.Fatalf("the server has seen %d of %s, want over %d", len(seen), name, i)
	}
	return seen[i].Arrived.Sub(seen[i-1].Arrived)
}

// outage stops the server now, and starts it again after the duration.
func outage(w *world, duration time.Duration) {
	w.Server.Stop()
	time.AfterFunc(duration, w.Server.Start)
	w.Sleep(0)
}

// rpcError is a step that answers with a JSON-RPC error under an HTTP status. The id may be $ID.
func rpcError(status int, id string, code int, message string, headers ...string) step {
	return mcptest.Status(status, mcptest.Error(id, code, message), headers...)
}

// beginWrites starts so many different writes at once.
func beginWrites(h *mcptest.Host, count int) (calls []*mcptest.Call) {
	for n := range count {
		calls = append(calls, h.Begin("write", fmt.Sprint(`"n":`, n)))
	}
	return calls
}
