package bridge_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

// awkward is JSON that would not survive being decoded and encoded again.
const awkward = `{"z":1.10,"a":9007199254740993,"e":1E+2,"s":"\u00e9\/<&>é😀","z":null,"deep":[[{"id":5}]]}`

func TestBytesPassAsTheyAre(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		h := w.Connect()
		w.Server.Next("vendor/method", mcptest.Running(func(r *request) {
			r.Send(mcptest.Notification("vendor/news", awkward))
			r.Send(`{"result":` + awkward + `,"vendor":true,"id":` + string(r.ID) + `,"jsonrpc":"2.0"}`)
		}))
		call := h.Send("vendor/method", `{"payload":`+awkward+`}`)
		w.Equal("the answer", string(call.Wait().Line), `{"result":`+awkward+`,"vendor":true,"id":`+call.ID+`,"jsonrpc":"2.0"}`)
		w.Equal("the payload", w.Server.Last("vendor/method").Get("params", "payload"), awkward)
		w.Equal("the notification", string(h.Only("vendor/news").Params), awkward)
	})
}

func TestHostGetsItsOwnIDBytesBack(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		h := w.Connect()
		w.Server.Always("write", mcptest.Slow(time.Second))
		var calls []*mcptest.Call
		for _, id := range []string{`1`, `"1"`, `0`, `""`, `-5`, `2.50`, `9007199254740992`, `9007199254740993`, `1e40`, `"\u0041\n"`} {
			calls = append(calls, h.Expect(id))
			h.Write(mcptest.Question(id, "tools/call", `{"name":"write","arguments":{"id":`+id+`}}`))
		}
		for _, call := range calls {
			answer := call.Wait()
			w.Equal("the answer", answer.Text(), `ran write {"id":`+call.ID+`}`)
			w.About("a call among others", answer.Took, time.Second)
		}
		for _, r := range w.Server.Seen("write") {
			w.Equal("the upstream id is a small integer", strings.Trim(string(r.ID), "0123456789") == "" && len(r.ID) < 4, true)
		}
	})
}

func TestAnswerBecomesOneLine(t *testing.T) {
	const spread = "{\r\n  \"jsonrpc\": \"2.0\",\n  \"id\": $ID,\n  \"result\": {\"content\": [{\"text\": \"a\u2028b\u2029c\\n\"}]}\n}"
	mcptest.Cases(t, map[string]step{
		"from a body":   mcptest.Status(200, spread),
		"from a stream": mcptest.Stream("data: " + strings.ReplaceAll(spread, "\n", "\ndata: ") + "\n\n"),
	}, func(w *world, answer step) {
		h := w.Connect()
		w.Server.Next("write", answer)
		w.Equal("the text", h.Tool("write").Text(), "a\u2028b\u2029c\n") // the host itself checks the line
	}, mcptest.Plain)
}

func TestAnswerIsFoundInEveryShapeOfResponse(t *testing.T) {
	answer, news := mcptest.Result("$ID", `{"found":true}`), mcptest.Notification(logMessage, "{}")
	events := "data: " + news + "\n\ndata: " + answer + "\n\n"
	trickle := func(text string) step {
		return func(r *request) {
			for _, b := range []byte(strings.ReplaceAll(text, "$ID", string(r.ID))) {
				r.Stream(string([]byte{b}))
				r.Sleep(time.Millisecond)
			}
		}
	}
	mcptest.Cases(t, map[string]step{
		"a batch in a body":      mcptest.Status(200, "["+news+","+answer+"]", "Content-Type", "application/json"),
		"a batch in an event":    mcptest.Stream("data: [" + answer + "," + news + "]\n\n"),
		"CRLF":                   mcptest.Stream(strings.ReplaceAll(events, "\n", "\r\n")),
		"CR":                     mcptest.Stream(strings.ReplaceAll(events, "\n", "\r")),
		"a byte order mark":      mcptest.Stream("\ufeff" + events),
		"byte by byte":           trickle("\ufeff" + strings.ReplaceAll(events, "\n", "\r\n")),
		"no closing blank line":  mcptest.Stream(strings.TrimSuffix(events, "\n")),
		"a stream called JSON":   mcptest.Status(200, events, "Content-Type", "application/json"),
		"JSON called a stream":   mcptest.Stream("[" + news + "," + answer + "]"),
		"the answer twice":       mcptest.Stream(events + "data: " + answer + "\n\n"),
		"news after the answer":  mcptest.Stream("data: " + answer + "\n\ndata: " + news + "\n\n"),
		"a stray answer first":   mcptest.Stream("data: " + mcptest.Result("424242", "{}") + "\n\n" + events),
		"noise around the news":  mcptest.Stream(": hello\n\nid: 1\ndata:\n\nevent: ping\ndata: {}\n\nevent: ping\ndata: 12:00\n\ndata: {\"type\":\"heartbeat\"}\n\ndata: [DONE]\n\n" + events),
		"an id echoed as a text": mcptest.Stream("data: " + news + "\n\ndata: " + mcptest.Result(`"$ID"`, `{"found":true}`) + "\n\n"),
		"gzip": func(r *request) {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			fmt.Fprint(packer, strings.ReplaceAll(events, "$ID", string(r.ID)))
			packer.Close()
			r.Status(200, packed.String(), "Content-Type", "text/event-stream", "Content-Encoding", r.Header("Accept-Encoding"))
		},
	}, func(w *world, shape step) {
		h := w.Connect()
		before := len(h.Heard("*"))
		w.Server.Next("write", shape)
		w.Equal("the result", string(h.Tool("write").Result), `{"found":true}`)
		h.Only(logMessage)
		w.Equal("lines", len(h.Heard("*"))-before, 2)
	}, mcptest.Plain, mcptest.OverHTTP2)
}

func TestAnswerDoesNotWaitForItsStreamToClose(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverHTTP2, mcptest.AllModern}, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { r.Finish(); r.Hang() }))
		w.Equal("the wait", w.OK(h.Tool("write")).Took, time.Duration(0))
		w.Sleep(2 * time.Second)
		w.Equal("the stream was given up", w.Server.Last("write").IsOver(), true)
		w.Lacks(w.Logged(), `"warn"`, `"error"`)
	})
}

func TestConnectionsAreReused(t *testing.T) {
	mcptest.Each(t, []mcptest.Pairing{mcptest.Plain, mcptest.OverHTTP2, mcptest.AllModern}, func(w *world) {
		h := w.Connect()
		w.Server.Always("write", mcptest.Running(func(r *request) { r.Finish(); r.Sleep(10 * time.Millisecond) }))
		dials := len(w.Server.Network.Dials())
		for range 20 {
			w.OK(h.Tool("write"))
			w.Sleep(20 * time.Millisecond)
		}
		w.Equal("dials", len(w.Server.Network.Dials()), dials)
		w.Lacks(w.Logged(), `"warn"`, `"error"`)
	})
}

func TestRequestsSayWhatTheyAccept(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Connect()
		post := w.Server.Last("tools/list")
		w.Mentions(post.Header("Accept"), "application/json", "text/event-stream")
		w.Equal("Content-Type", post.Header("Content-Type"), "application/json")
		w.Equal("Content-Length", post.HTTP.ContentLength, int64(len(post.Line)))
		w.Mentions(w.Server.Last("GET").Header("Accept"), "text/event-stream")
	})
}

func TestNotificationsKeepTheirOrderThroughAnOutage(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Connect()
		w.Server.Stop()
		w.Settle()
		for n := range 5 {
			h.Notify("vendor/news", fmt.Sprintf(`{"n":%d}`, n))
		}
		w.Sleep(10 * time.Second)
		w.Server.Start()
		w.Sleep(5 * time.Second)
		var order []string
		for _, r := range w.Server.Ran("vendor/news") {
			order = append(order, r.Get("params", "n"))
		}
		w.Equal("the order", strings.Join(order, ""), "01234")
	})
}

func TestServerSpeaksOnlyAfterTheHostsHandshake(t *testing.T) {
	mcptest.Each(t, mcptest.WithSessions, func(w *world) {
		h := w.Start()
		w.OK(h.Greet().Wait())
		w.Server.Push(mcptest.Question("1", "roots/list", "{}"))
		w.Settle()
		w.Equal("lines before initialized", len(h.Heard("*")), 1)
		h.Notify("notifications/initialized", "{}")
		h.Only("roots/list")
	})
}

func TestHostMayShakeHandsAgain(t *testing.T) {
	mcptest.Each(t, mcptest.LegacyHosts, func(w *world) {
		h := w.Connect()
		w.Revision = "2025-03-26"
		w.Equal("the revision", h.Handshake().GetText("result", "protocolVersion"), "2025-03-26")
		w.OK(h.Tool("write"))
		w.Sleep(time.Second)
		w.Server.Notify(logMessage, "{}")
		h.Only(logMessage)
	})
}

func TestHostGetsOnlyUTF8(t *testing.T) {
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Answering("{\"text\":\"caf\xe9 é\"}"))
		w.Equal("the result", string(h.Tool("write").Result), "{\"text\":\"caf\ufffd é\"}")
	})
}
