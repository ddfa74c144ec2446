package journal

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

// Version 1, byte for byte. Releases share these files, so a change here needs a new version.
const (
	segmentV1 = `{"v":1,"time":"2000-01-01T00:00:00Z","event":"start","server":"https://mcp.example.com","pid":PID}
{"v":1,"time":"2000-01-01T00:00:00Z","event":"sending","serial":1,"revision":"2025-11-25","method":"tools/call","tool":"pay","key":"order-7","host_id":"\"a\"","upstream_id":1,"attempts":1}
{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"finished","serial":1,"revision":"2025-11-25","method":"tools/call","tool":"pay","key":"order-7","host_id":"\"a\"","upstream_id":1,"attempts":1,"outcome":"unknown"}
{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"sending","serial":2,"revision":"2025-11-25","method":"tools/call","tool":"refused","hash":"2194293b886efe42","host_id":"\"a\"","upstream_id":2,"attempts":1}
{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"unsent","serial":2}
{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"sending","serial":3,"revision":"2025-11-25","method":"tools/call","tool":"slow","hash":"2194293b886efe42","host_id":"\"a\"","upstream_id":3,"attempts":1}
`
	endV1     = `{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"end"}` + "\n"
	unknownV1 = `{"v":1,"time":"2000-01-01T00:00:00Z","event":"unknown","server":"https://mcp.example.com","serial":1,"revision":"2025-11-25","method":"tools/call","tool":"pay","key":"order-7","host_id":"\"a\"","upstream_id":1,"attempts":1}
`
	killedV1 = `{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"killed","server":"https://mcp.example.com","serial":3,"revision":"2025-11-25","method":"tools/call","tool":"slow","hash":"2194293b886efe42","host_id":"\"a\"","upstream_id":3,"attempts":1}
`
	linkV1 = `{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"break","server":"https://mcp.example.com","stream":"listen","age_ms":90000,"silence_ms":60000,"clean":true}
{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"session lost","server":"https://mcp.example.com"}
{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"unreachable","server":"https://mcp.example.com"}
{"v":1,"time":"2000-01-01T00:00:01.5Z","event":"slept","server":"https://mcp.example.com"}
`
)

var breakV1 = Break{Stream: "listen", Age: 90 * time.Second, Silence: time.Minute, Clean: true}

func TestVersion1IsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.Dir(t.TempDir())
		j, pay, refused := open(t, dir), call(1, "pay"), call(2, "refused")
		pay.Key = "order-7"
		j.Sending(pay)
		time.Sleep(1500 * time.Millisecond)
		j.Finished(pay, Unknown)
		j.Sending(refused)
		j.Unsent(refused)
		j.Sending(call(3, "slow"))
		j.StreamBroke(breakV1)
		j.SessionLost()
		j.Unreachable()
		j.Slept()
		j.Close()
		next := open(t, dir) // which sweeps
		next.Unsent(refused)
		next.Close()

		content := func(pattern string) string {
			paths, _ := filepath.Glob(dir.Path("journal", pattern))
			if len(paths) != 1 {
				t.Fatalf("%s matches %q", pattern, paths)
			}
			data, _ := os.ReadFile(paths[0])
			return string(data)
		}
		for pattern, want := range map[string]string{
			"calls-20000101T000000.000000-??????.jsonl": strings.Replace(segmentV1, "PID", strconv.Itoa(os.Getpid()), 1),
			"unknown.jsonl": unknownV1 + killedV1,
			"link.jsonl":    linkV1,
		} {
			if got := content(pattern); got != want {
				t.Errorf("%s holds\n%swant\n%s", pattern, got, want)
			}
		}
		if got := content("calls-20000101T000001.500000-*"); !strings.HasSuffix(got, endV1) {
			t.Errorf("a complete segment holds\n%s", got)
		}
	})
}

func plant(t *testing.T, files map[string]string) state.Dir {
	t.Helper()
	dir := state.Dir(t.TempDir())
	if err := folder(dir).Create(); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(dir.Path("journal", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestVersion1IsRead(t *testing.T) {
	segment := strings.Replace(segmentV1, "PID", "7", 1)
	began := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	later := began.Add(1500 * time.Millisecond)
	want := History{
		Origin: origin,
		Unknown: []Write{
			{WriteID: WriteID{began, 1}, Method: "tools/call", Tool: "pay", Key: "order-7"},
			{WriteID: WriteID{later, 3}, Method: "tools/call", Tool: "slow", Hash: "2194293b886efe42", Killed: true},
		},
		Incidents: []Incident{{later, KindBreak, breakV1}, {later, KindSessionLost, Break{}}, {later, KindUnreachable, Break{}}, {later, KindSlept, Break{}}},
	}
	const foreign = "not JSON\n" + `{"v":1,"event":"other"}` + "\n" + `{"v":1}` + "\n[1]\n"
	for name, files := range map[string]map[string]string{
		"after a kill":       {"calls-1.jsonl": segment, "calls-1.jsonl.lock": "", "unknown.jsonl": unknownV1, "link.jsonl": linkV1},
		"after a sweep":      {"calls-1.jsonl": segment, "unknown.jsonl": unknownV1 + killedV1, "link.jsonl": linkV1},
		"with foreign lines": {"calls-1.jsonl": foreign, "unknown.jsonl": unknownV1 + killedV1 + foreign, "link.jsonl": linkV1 + foreign, "notes.txt": ""},
	} {
		got := read(t, plant(t, files))
		if got.LastUsed = want.LastUsed; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAHugeFileIsNotLoaded(t *testing.T) {
	const huge = 256 << 20
	dir := plant(t, map[string]string{"calls-1.jsonl": "", "calls-1.jsonl.lock": "", unknownFile: ""})
	for _, name := range []string{"calls-1.jsonl", unknownFile} {
		if err := os.Truncate(dir.Path("journal", name), huge); err != nil {
			t.Fatal(err)
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read(t, dir)
	j := open(t, dir)
	j.Finished(call(1, "lost"), Unknown)
	j.Close()
	wantWrites(t, dir, "lost", "")
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > huge/2 {
		t.Fatalf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
	if content, _ := everything(t, dir); len(content) > sharedLimit {
		t.Errorf("%d bytes are left", len(content))
	}
}
