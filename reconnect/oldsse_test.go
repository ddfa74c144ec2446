package reconnect_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

func TestFallbackToHTTPAndSSE(t *testing.T) {
	mcptest.Cases(t, map[string]int{"400": 400, "404": 404, "405": 405}, func(w *world, status int) {
		w.Revision = "2024-11-05"
		w.Server.Next("server/discover", mcptest.Status(status, ""))
		w.Server.Next("initialize", mcptest.Status(status, ""))
		h := w.Start()
		w.About("the start", h.Handshake().Took, 0)
		w.OK(h.Tool("write"))
		h.Close()
		w.Seen("GET", 1)
		w.Seen("DELETE", 0)
	}, mcptest.OverSSE)
}

func TestOrderOfTransports(t *testing.T) {
	type order struct {
		flag    reconnect.Transports
		server  mcptest.Dialect
		first   string
		reaches bool
	}
	mcptest.Cases(t, map[string]order{
		"sse-first finds SSE":        {reconnect.SSEFirst, mcptest.OldSSE, "GET", true},
		"sse-first finds streamable": {reconnect.SSEFirst, mcptest.Streamable, "GET", true},
		"sse-first finds modern":     {reconnect.SSEFirst, mcptest.Modern, "GET", true},
		"sse-only finds SSE":         {reconnect.SSEOnly, mcptest.OldSSE, "GET", true},
		"sse-only misses streamable": {reconnect.SSEOnly, mcptest.Streamable, "GET", false},
		"http-only finds streamable": {reconnect.HTTPOnly, mcptest.Streamable, "server/discover", true},
		"http-only misses SSE":       {reconnect.HTTPOnly, mcptest.OldSSE, "server/discover", false},
	}, func(w *world, o order) {
		w.Config.Transports, w.Server.Dialect = o.flag, o.server
		answer := w.Start().Greet().Wait()
		w.Equal("connected", !answer.Failed(), o.reaches)
		w.About("the start", answer.Took, 0)
		w.Equal("the first request", w.Server.Seen("*")[0].Name(), o.first)
	}, mcptest.Plain)
}

func TestEachNewStreamGetsAHandshake(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		w.Server.Next("tools/call", mcptest.Running(func(r *request) { r.Sleep(0) }), mcptest.Running(func(r *request) { r.Sleep(0) }))
		read, write := h.Begin("read"), h.Begin("write")
		w.Sleep(time.Minute)
		since := mark(w)
		w.Server.Network.Reset()
		w.About("the write", w.Unknown(write.Wait()).Took, time.Minute)
		w.OK(read.Wait())
		w.Equal("what followed", names(since()[:3]), "GET initialize notifications/initialized")
		w.Seen("write", 1)
	})
}

func TestAnswerOnTheStreamOverrulesThePOST(t *testing.T) {
	mcptest.Cases(t, map[string]step{
		"that is held open": (*request).Hang,
		"that then fails":   func(r *request) { time.Sleep(time.Millisecond); r.Status(504, "") },
	}, func(w *world, then step) {
		h := w.Connect()
		w.Server.Next("write", mcptest.Running(func(r *request) { w.Server.Push(r.Response()); then(r) }))
		w.About("the call", w.OK(h.Tool("write")).Took, 0)
	}, mcptest.OverSSE)
}

func TestEndpointMustBeOnTheSameOrigin(t *testing.T) {
	mcptest.Cases(t, map[string]string{
		"another host": "http://other.test/messages", "another port": mcptest.Origin + ":81/messages",
		"another scheme": "https://mcp.test/messages", "no scheme": "//other.test/messages",
	}, func(w *world, endpoint string) {
		w.Server.Always("GET", func(r *request) { r.Stream("event: endpoint\ndata: " + endpoint + "\n\n"); r.Hang() })
		w.About("the wait", w.Fails(w.Start().Greet().Wait(), "endpoint", "origin").Took, 0)
		for _, r := range w.Server.Seen("*") {
			w.Lacks(r.HTTP.URL.Path, "messages")
		}
	}, mcptest.OverSSE)
}

func TestStreamThatKeepsClosingMeansBackOff(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		h := w.Connect()
		stop := w.Server.Always("notifications/initialized", mcptest.Lose)
		w.Server.Restart()
		w.Sleep(10 * time.Second)
		before := len(w.Server.Seen("GET"))
		w.Sleep(time.Minute)
		// Sessions come 1.6 s apart, and one that dies within its handshake gets a few quick tries.
		if streams := len(w.Server.Seen("GET")) - before; streams == 0 || streams > 150 {
			w.Errorf("%d streams in a minute, want some, and at most 150", streams)
		}
		stop()
		w.OK(h.Tool("write"))
	})
}

func TestStreamThatDiesWithoutAWordIsReplaced(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		w.Config.PingInterval = 30 * time.Second
		h := w.Connect()
		w.Server.Network.Silence()
		w.Sleep(3 * time.Minute)
		w.Ran("initialize", 2)
		w.About("the next call", w.OK(h.Tool("write")).Took, 0)
	})
}

func TestEndpointEventMayAnswerTheFirstPOST(t *testing.T) {
	mcptest.Run(t, mcptest.OverSSE, func(w *world) {
		stream := func(r *request) { r.Stream("event: endpoint\ndata: /messages?session=unused\n\n"); r.Hang() }
		w.Server.Next("*", stream, stream)
		h := w.Start()
		w.About("the start", h.Handshake().Took, 0)
		w.OK(h.Tool("write"))
	})
}
