package bridge_test

import (
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
	"github.com/mcp-tether/mcp-tether/reconnect"
)

func TestUnknownWriteIsReadBack(t *testing.T) {
	mcptest.Each(t, mcptest.Every, func(w *world) {
		w.Config.ReadBacks = []reconnect.ReadBack{{Tool: "wri*", Reader: "read", Argument: "item"}}
		h := w.Connect()
		w.OK(h.Tool("write", order))
		w.Seen("read", 0)
		w.Server.Next("write", mcptest.Lose)
		w.Mentions(w.Unknown(h.Tool("write", order)).GetText("result", "content", "0", "text"), `ran read {"item":"book"}`)
		w.Ran("write", 2)
		w.NotRun(h.Tool("write", order)) // it draws no conclusion
	})
}

func TestReadBackKeepsTheReadersWordsAndOtherBlocks(t *testing.T) {
	const image, link = `{"type":"image","data":"AA==","mimeType":"image/png"}`, `{"type":"resource_link","uri":"shop:1","name":"1"}`
	mcptest.Run(t, mcptest.Plain, func(w *world) {
		w.Config.ReadBacks = []reconnect.ReadBack{{Tool: "write", Reader: "read", Argument: "item"}}
		h := w.Connect()
		w.Server.Next("write", mcptest.Lose)
		w.Server.Next("read", mcptest.Answering(`{"content":[`+image+`,{"type":"text","text":"\"C:\\\""},`+link+`]}`))
		answer := w.Unknown(h.Tool("write", order))
		w.Mentions(answer.GetText("result", "content", "0", "text"), "outcome unknown", `"C:\"`)
		w.Equal("the second block", answer.Get("result", "content", "1"), image)
		w.Equal("the third block", answer.Get("result", "content", "2"), link)
	})
}

func TestReadBackThatCannotBeDoneSaysWhy(t *testing.T) {
	type obstacle struct {
		reader, argument, why string
		read                  step
	}
	mcptest.Cases(t, map[string]obstacle{
		"no such reader":   {"absent", "item", "no such tool", mcptest.Serve},
		"it is no read":    {"upsert", "item", "not marked read-only", mcptest.Serve},
		"no such argument": {"read", "colour", `no argument "colour"`, mcptest.Serve},
		"it fails":         {"read", "item", "not found", mcptest.Answering(`{"isError":true,"content":[{"type":"text","text":"not found"}]}`)},
		"it hangs":         {"read", "item", "in time", mcptest.Hang},
	}, func(w *world, o obstacle) {
		w.Config.ReadBacks = []reconnect.ReadBack{{Tool: "write", Reader: o.reader, Argument: o.argument}}
		h := w.Connect()
		w.Server.Next("write", mcptest.Lose)
		w.Server.Next("read", o.read)
		answer := w.Unknown(h.Tool("write", order))
		w.Mentions(answer.Text(), "could not be read back", o.why)
		w.Between("the wait", answer.Took, 0, 10*time.Second)
		w.Seen("upsert", 0)
	}, mcptest.Plain)
}
