package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/era"
	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

func values(items ...string) (list []jsonrpc.Value) {
	for _, item := range items {
		list = append(list, jsonrpc.Value(item))
	}
	return list
}

const reader, writer = `{"name":"t","annotations":{"readOnlyHint":true}}`, `{"name":"t"}`

func TestOnlyAClearHintMakesARead(t *testing.T) {
	for want, lists := range map[bool][][]string{
		true:  {{reader}, {reader, reader}},
		false: {{writer}, {writer, reader}, {reader, writer, reader}, {`{"name":"t","annotations":{"readOnlyHint":"true"}}`}},
	} {
		for _, items := range lists {
			if got := new(Catalog).Learn(values(items...), true, 0)["t"].Hints.ReadOnly; got != want {
				t.Errorf("%s: read-only is %t", items, got)
			}
		}
	}
}

func TestTheLatestListOrPageDecides(t *testing.T) {
	var c Catalog
	for i, step := range []struct {
		tool  string
		whole bool
	}{{reader, true}, {writer, true}, {reader, false}, {writer, true}, {reader, true}, {writer, false}, {reader, true}} {
		learned := c.Learn(values(step.tool), step.whole, 0)
		want := step.tool == reader
		if tool, _ := c.Tool("t"); tool.Hints.ReadOnly != want || learned["t"].Hints.ReadOnly != want {
			t.Errorf("step %d: the tool is %+v, and was returned as %+v", i, tool, learned["t"])
		}
		if c.Annotated() != want {
			t.Errorf("step %d: annotated is %t", i, !want)
		}
	}
}

func TestASlowListDoesNotUndoANewerOne(t *testing.T) {
	var c Catalog
	before := c.Epoch()
	c.Invalidate()
	c.Learn(values(writer), true, c.Epoch())
	c.Learn(values(reader), true, before)
	if tool, _ := c.Tool("t"); tool.Hints.ReadOnly || !c.IsCurrent() {
		t.Errorf("the tool is %+v", tool)
	}
}

func TestDiffersIgnoresOrderAndPages(t *testing.T) {
	var c Catalog
	next := jsonrpc.Quote("2")
	c.Receive(Tools, Page{Next: next, Items: values("1"), Visible: values("1")})
	if c.Differs(Tools, values("1", "2")) || !c.Differs(Tools, values("3", "2")) {
		t.Error("a host with the first page only is judged by more than that")
	}
	items, whole := c.Receive(Tools, Page{Cursor: next, Items: values("2", "hidden"), Visible: values("2")})
	if got := fmt.Sprintf("%s", items); !whole || got != "[1 2 hidden]" {
		t.Errorf("the whole list is %s", got)
	}
	if c.Differs(Tools, values("2", "1")) || !c.Differs(Tools, values("1", "2", "3")) || !c.Differs(Tools, values("1", "3")) {
		t.Error("the whole list is misjudged")
	}
}

func TestPageThatIsFetchedTwiceLosesNoEarlierPage(t *testing.T) {
	var c Catalog
	second := Page{Cursor: jsonrpc.Quote("2"), Next: jsonrpc.Quote("3"), Items: values("2")}
	for _, page := range []Page{{Next: second.Cursor, Items: values("1")}, second, second} {
		c.Receive(Tools, page)
	}
	items, whole := c.Receive(Tools, Page{Cursor: second.Next, Items: values("3")})
	if got := fmt.Sprintf("%s", items); !whole || got != "[1 2 3]" {
		t.Errorf("the whole list is %s", got)
	}
}

func TestLookUpWaitsForEveryDeferredList(t *testing.T) {
	var c Catalog
	c.Defer(func() { time.Sleep(20 * time.Millisecond) }) // the next two meet behind it
	var read atomic.Int64
	var lists sync.WaitGroup
	for range 2 {
		lists.Go(func() { c.Defer(func() { read.Add(1) }) })
	}
	lists.Wait()
	if c.Tool("t"); read.Load() != 2 {
		t.Errorf("%d of 2 lists have been read", read.Load())
	}
}

func TestEndlessPaginationStops(t *testing.T) {
	for step, wantPages := range map[int]int{0: 2, 1: maxPages} {
		pages := 0
		_, err := Tools.Collect(func(*jsonrpc.Message) (*jsonrpc.Message, error) {
			pages++
			return jsonrpc.NewResult(fmt.Appendf(nil, `{"tools":[],"nextCursor":"%d"}`, pages*step)), nil
		})
		if !errors.Is(err, ErrEndless) || pages != wantPages {
			t.Errorf("after %d pages: %v", pages, err)
		}
	}
}

func host(revision, capabilities string) *era.Hello {
	return &era.Hello{Revision: revision, Capabilities: jsonrpc.Value(capabilities)}
}

func TestMemoryIsKeptApart(t *testing.T) {
	memory := Memory{Dir: state.Dir(t.TempDir()), Identity: "ada"}
	const item = "{\"z\":1.10,\n\"a\":\"<é>\"}"
	memory.Entry(host("2025-06-18", "{}")).KeepList(Tools, values(item))
	if got, _ := memory.Entry(host("2025-06-18", "{}")).List(Tools); len(got) != 1 || string(got[0]) != item {
		t.Errorf("recalled %s", got)
	}
	for name, other := range map[string]CacheEntry{
		"revision":     memory.Entry(host("2025-11-25", "{}")),
		"capabilities": memory.Entry(host("2025-06-18", `{"roots":{}}`)),
		"identity":     Memory{Dir: memory.Dir, Identity: "bob"}.Entry(host("2025-06-18", "{}")),
	} {
		if _, found := other.List(Tools); found {
			t.Errorf("another %s shares the list", name)
		}
	}
	memory.Entry(nil).KeepHandshake(jsonrpc.Value("{}"))
	if memory.Entry(host("2025-03-26", "{}")).Handshake() == nil {
		t.Error("what login remembered serves no host")
	}
	if err := memory.Forget(); err != nil || memory.Entry(nil).Handshake() != nil {
		t.Errorf("it is not forgotten: %v", err)
	}
}

// Users have these files: the paths and the content must stay readable.
func TestFormatVersion1Opens(t *testing.T) {
	memory := Memory{Dir: state.Dir(t.TempDir()), Identity: "ada"}
	const newer = `{"version":2,"data":{}}`
	for name, content := range map[string]string{
		"dialect.json": `{"version":1,"data":{"dialect":"http+sse"}}`,
		"memory/ec011555d6e086b13b44/38148f470b6aefe7aa61-tools.json": `{"version":1,"data":{"tools":[{"name":"t"}]}}`,
		"memory/ec011555d6e086b13b44/login-prompts.json":              `{"version":1,"data":{"prompts":[`,
		"memory/ec011555d6e086b13b44/login-initialize.json":           newer,
	} {
		path := memory.Dir.Path(name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	shelf := memory.Entry(host("2025-06-18", "{}"))
	if tools, _ := shelf.List(Tools); memory.Protocol() != "http+sse" || fmt.Sprintf("%s", tools) != "["+writer+"]" {
		t.Errorf("dialect %q, tools %s", memory.Protocol(), tools)
	}
	if _, found := shelf.List(Lists[1]); found {
		t.Error("a damaged list is served")
	}
	memory.Entry(nil).KeepHandshake(jsonrpc.Value("{}"))
	if got, _ := os.ReadFile(memory.Dir.Path("memory/ec011555d6e086b13b44/login-initialize.json")); string(got) != newer {
		t.Errorf("a later release's file became %s", got)
	}
}
