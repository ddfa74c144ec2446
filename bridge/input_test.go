package bridge_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

func TestBadLineIsAnsweredAndTheBridgeGoesOn(t *testing.T) {
	type bad struct {
		line, id string
		code     int
	}
	mcptest.Cases(t, map[string]bad{
		"words":                  {"hello", "null", -32700},
		"half a message":         {`{"jsonrpc":"2.0","id":1,"method":"pi`, "null", -32700},
		"two messages":           {`{"jsonrpc":"2.0","method":"a"}{"jsonrpc":"2.0","method":"b"}`, "null", -32700},
		"a fault in the payload": {`{"jsonrpc":"2.0","id":1,"method":"a","params":{"n":01}}`, "null", -32700},
		"binary":                 {"\x00\xff\x1b", "null", -32700},
		"endless nesting":        {strings.Repeat("[", 1<<16), "null", -32700},
		"half a batch":           {`[{"jsonrpc":"2.0","id":1,"method":"a"},`, "null", -32700},
		"a number":               {"42", "null", -32600},
		"an empty object":        {"{}", "null", -32600},
		"an empty batch":         {"[]", "null", -32600},
		"a batch of junk":        {"[1]", "null", -32600},
		"no method":              {`{"jsonrpc":"2.0","id":7}`, "7", -32600},
		"a number as method":     {`{"jsonrpc":"2.0","id":7,"method":1}`, "7", -32600},
		"another version":        {`{"jsonrpc":"1.0","id":7,"method":"a"}`, "7", -32600},
		"a null id":              {`{"jsonrpc":"2.0","id":null,"method":"a"}`, "null", -32600},
		"an object as id":        {`{"jsonrpc":"2.0","id":{},"method":"a"}`, "null", -32600},
	}, func(w *world, b bad) {
		h := w.Connect()
		seen := len(w.Server.Seen("*"))
		h.Expect(b.id).Abandon()
		h.Write(b.line)
		w.Settle()
		answers := h.Heard("")
		w.Equal("the id", string(answers[len(answers)-1].ID), b.id)
		w.Equal("the code", answers[len(answers)-1].Code(), b.code)
		w.Seen("*", seen)
		w.OK(h.Tool("write"))
	}, mcptest.Plain)
}

func TestOddParamsStopNothing(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		w.Server.Always("*", func(r *request) {
			if r.Get("params", "_meta") == "" && r.IsModern() {
				w.Errorf("no _meta in %s", r)
			}
			if r.Is("server/discover") || !r.IsModern() {
				mcptest.Serve(r)
				return
			}
			r.Finish()
		})
		h := w.Connect()
		for _, params := range []string{"null", "[]", "5", `{"name":5,"uri":[],"level":{},"cursor":1,"arguments":"x","_meta":7,"requestState":1,"requestId":{}}`} {
			h.Notify(cancelled, params)
			for _, method := range []string{"tools/call", "tools/list", "resources/subscribe", "logging/setLevel", "server/discover", "ping"} {
				h.Call(method, params)
			}
		}
		w.Server.Restart()
		w.Settle()
		w.OK(h.Tool("write"))
	})
}

func TestLinesAsHostsReallyWriteThem(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		calls := []*mcptest.Call{h.Expect("1"), h.Expect("2"), h.Expect("3")}
		before := len(h.Heard("*"))
		input := "\ufeff" + mcptest.Question("1", "ping", "{}") + "\r\n\r\n  \n\t" + mcptest.Question("2", "ping", "{}") + " \n" +
			mcptest.Result(`"nobody asked"`, "{}") + "\n" + mcptest.Question("3", "ping", "{}")
		for i := range len(input) {
			_, err := io.WriteString(h.Stdin, input[i:i+1])
			rig.Check(w, err)
		}
		h.Close()
		for _, call := range calls {
			w.OK(call.Wait())
		}
		w.Equal("lines", len(h.Heard("*"))-before, 3)
		w.Seen("response", 0)
	})
}

func TestBatchIsSplit(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.Revision = "2025-03-26"
		h := w.Connect()
		w.Server.Next("write", mcptest.Lose)
		write, prompts, junk := h.Expect("1"), h.Expect("2"), h.Expect("3")
		h.Write("[" + mcptest.Question("1", "tools/call", `{"name":"write"}`) + "," + mcptest.Notification("vendor/news", "{}") + "," +
			`{"id":3},` + mcptest.Question("2", "prompts/list", "{}") + "]")
		w.Unknown(write.Wait())
		w.OK(prompts.Wait())
		w.Equal("the code", junk.Wait().Code(), -32600)
		w.Settle()
		w.Seen("write", 1)
	})
}

const sizeLimit = 20 << 10

func TestHostsMessageOverTheLimitFailsAlone(t *testing.T) {
	params := `"params":{"name":"write","arguments":{"id":9,"text":"` + strings.Repeat("x", 3*sizeLimit) + `","id":8}}`
	mcptest.Cases(t, map[string]string{
		"the id first": `{"jsonrpc":"2.0","id":"big","method":"tools/call",` + params + `}`,
		"the id last":  `{"method":"tools/call",` + params + `,"jsonrpc":"2.0","id":"big"}`,
	}, func(w *world, line string) {
		w.Config.MaxMessageSize = sizeLimit
		h := w.Connect()
		call := h.Expect(`"big"`)
		h.Write(line)
		w.Mentions(call.Wait().Text(), "too large", "--max-message-size")
		w.Seen("write", 0)
		w.OK(h.Tool("write", `"text":"`+strings.Repeat("x", sizeLimit-200)+`"`))
	}, mcptest.Plain)
}

func TestServersMessageOverTheLimitFailsAlone(t *testing.T) {
	result := `"result":{"text":"` + strings.Repeat("x", 3*sizeLimit) + `"}`
	mcptest.Cases(t, map[string]string{
		"the id first": `{"jsonrpc":"2.0","id":$ID,` + result + `}`,
		"the id last":  `{` + result + `,"jsonrpc":"2.0","id":$ID}`,
	}, func(w *world, line string) {
		w.Config.MaxMessageSize, w.Server.JSON = sizeLimit, w.Pairing.ModernHost
		h := w.Connect()
		w.Server.Next("upsert", mcptest.Slow(time.Second))
		w.Server.Always("tools/call", mcptest.Running(func(r *request) { r.Reply(strings.Replace(line, "$ID", string(r.ID), 1)) }))
		other := h.Begin("upsert")
		w.Fails(h.Tool("read"), "too large", "--max-message-size")
		w.Ran("read", 1)
		write := h.Tool("write")
		w.Mentions(write.Text(), "too large")
		w.Equal("said not to have run", write.IsNotRun(), false)
		w.OK(other.Wait())
	}, mcptest.EachTransport...)
}

func TestNotificationOverTheLimitFailsAlone(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		w.Config.MaxMessageSize = sizeLimit
		large := `{"data":"` + strings.Repeat("x", 3*sizeLimit) + `"}`
		h := w.Connect()
		w.Server.Notify(logMessage, large)
		w.Sleep(2 * time.Second)
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)

		w.Server.Next("write", mcptest.Running(func(r *request) { r.Send(mcptest.Notification(logMessage, large)); r.Finish() }))
		w.OK(h.Tool("write"))
	})
}

func TestLineThatNeverEndsIsRefusedAtTheLimit(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.MaxMessageSize = sizeLimit
		h := w.Connect()
		call := h.Expect("1")
		_, err := io.WriteString(h.Stdin, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"text":"`+strings.Repeat("x", 3*sizeLimit))
		rig.Check(w, err)
		w.Mentions(call.Wait().Text(), "too large")
		h.Write(`"}}`)
		w.OK(h.Tool("write"))
	})
}

func TestHostsAnswerOverTheLimitBecomesAnErrorForTheServer(t *testing.T) {
	large := `{"data":"` + strings.Repeat("x", 3*sizeLimit) + `"}`
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		w.Config.MaxMessageSize = sizeLimit
		h := w.Connect()
		h.Replies(elicit, large)
		w.Server.Push(mcptest.Question("7", elicit, "{}"))
		w.Settle()
		w.Equal("the id", string(w.Server.Last("response").ID), "7")
		w.Mentions(w.Server.Last("response").Text(), "too large")
	})
}

// A message may pass the limit just where an inner object with an id has ended.
func TestIDInsideAMessageOverTheLimitFailsNoOtherCall(t *testing.T) {
	padding := strings.Repeat("x", sizeLimit-100)
	record := func(id string) string { return `{"text":"` + strings.Repeat("y", 200) + `","id":` + id + `}` }
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		w.Config.MaxMessageSize = sizeLimit
		h := w.Connect()
		w.Server.Always("write", mcptest.Slow(time.Second))

		other, large := h.Begin("write"), h.Expect(`"big"`)
		for _, part := range []string{`{"method":"tools/call","params":{"a":"` + padding + `","b":`, record(other.ID)} {
			_, err := io.WriteString(h.Stdin, part)
			rig.Check(w, err)
		}
		h.Write(`},"jsonrpc":"2.0","id":"big"}`)
		w.OK(other.Wait())
		w.Mentions(large.Wait().Text(), "too large")

		other = h.Begin("write")
		w.Settle()
		stream := w.Server.Last("GET")
		w.Server.Next("read", mcptest.Running(func(r *request) {
			for _, part := range []string{`data: {"result":{"a":"` + padding + `","b":`, record(string(w.Server.Last("write").ID)), `},"jsonrpc":"2.0","id":` + string(r.ID) + "}\n\n"} {
				stream.Stream(part)
				r.Sleep(time.Millisecond)
			}
		}))
		w.Fails(h.Tool("read"), "too large")
		w.OK(other.Wait())
	})
}
