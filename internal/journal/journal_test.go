package journal

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

const origin = "https://mcp.example.com"

func open(tb testing.TB, dir state.Dir) *Journal {
	tb.Helper()
	j := Open(dir, origin, "", zerolog.Nop())
	tb.Cleanup(j.Close)
	return j
}

func call(serial int64, tool string) *Call {
	return &Call{
		Revision: "2025-11-25", Method: "tools/call", Tool: tool, HostID: []byte(`"a"`), UpstreamID: serial,
		Fingerprint: [16]byte{0x21, 0x94, 0x29, 0x3b, 0x88, 0x6e, 0xfe, 0x42}, Attempts: 1, Serial: serial,
	}
}

// traffic answers enough writes to fill that many segments.
func traffic(j *Journal, segments int) {
	for i := range int64(segments * segmentLimit / 400) {
		c := call(1000+i, "ordinary")
		j.Sending(c)
		j.Finished(c, Answered)
	}
}

func read(t *testing.T, dir state.Dir) History {
	t.Helper()
	h, err := Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func wantWrites(t *testing.T, dir state.Dir, unknown, inFlight string) {
	t.Helper()
	names := func(writes []Write) string {
		var list []string
		for _, w := range writes {
			list = append(list, w.Tool+map[bool]string{true: "(killed)"}[w.Killed])
		}
		return strings.Join(list, " ")
	}
	if h := read(t, dir); names(h.Unknown) != unknown || names(h.InFlight) != inFlight {
		t.Errorf("unknown %q and in flight %q, want %q and %q", names(h.Unknown), names(h.InFlight), unknown, inFlight)
	}
}

func everything(t *testing.T, dir state.Dir) (content string, files int) {
	t.Helper()
	paths, _ := filepath.Glob(dir.Path("journal", "*"))
	for _, path := range paths {
		if strings.HasSuffix(path, lockSuffix) {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode() != fs.FileMode(0o600) {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		content += string(data)
	}
	return content, len(paths)
}

func TestNilAndUnusedJournalsTouchNothing(t *testing.T) {
	var none *Journal
	none.Sending(call(1, "a"))
	none.Unsent(call(1, "a"))
	none.Finished(call(1, "a"), Unknown)
	none.StreamBroke(Break{})
	none.Close()

	dir := state.Dir(t.TempDir())
	open(t, dir).Close()
	read(t, dir)
	if entries, _ := os.ReadDir(string(dir)); len(entries) > 0 {
		t.Errorf("created %v", entries)
	}
}

func TestOnlyWritesAtRiskAreUnknown(t *testing.T) {
	dir := state.Dir(t.TempDir())
	j := open(t, dir)
	calls := map[string]*Call{}
	for i, tool := range []string{"answered", "refused", "lost", "pending"} {
		calls[tool] = call(int64(i), tool)
		j.Sending(calls[tool])
	}
	j.Finished(calls["answered"], Answered)
	j.Unsent(calls["refused"])
	j.Finished(calls["lost"], Unknown)
	j.Finished(call(9, "read"), Failed)
	wantWrites(t, dir, "lost", "pending")
	j.Close()
	wantWrites(t, dir, "lost pending(killed)", "")
}

func TestRecordsHoldAKeyOrAHashButNoPayload(t *testing.T) {
	dir := state.Dir(t.TempDir())
	j := open(t, dir)
	keyed, hashed, other := call(1, "pay"), call(2, strings.Repeat("é", 1<<20)), call(3, "pay")
	keyed.Key, other.Fingerprint = "order-7", [16]byte{2}
	for _, c := range []*Call{keyed, hashed, other} {
		j.Sending(c)
		j.Finished(c, Unknown)
	}
	j.Close()
	w := read(t, dir).Unknown
	if len(w) != 3 || w[0].Key != "order-7" || w[0].Hash != "" || len(w[1].Hash) != 16 || w[1].Hash == w[2].Hash {
		t.Errorf("got %+v", w)
	}
	if content, _ := everything(t, dir); strings.Contains(content, "payload-secret") || len(content) > 4<<10 {
		t.Errorf("the journal holds %.5000s", content)
	}
}

func TestAReadIsWrittenSoonAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.Dir(t.TempDir())
		open(t, dir).Finished(call(1, "search"), Answered)
		synctest.Sleep(flushDelay)
		if content, _ := everything(t, dir); !strings.Contains(content, `"tool":"search"`) {
			t.Errorf("the journal holds %s", content)
		}
	})
}

func TestKilledProcess(t *testing.T) {
	if dir := os.Getenv("JOURNAL_TEST_DIR"); dir != "" {
		j := Open(state.Dir(dir), origin, "", zerolog.Nop())
		j.Sending(call(1, "slow"))
		traffic(j, 2)
		fmt.Println("ready")
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	dir := state.Dir(t.TempDir())
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKilledProcess$")
	child.Env = append(os.Environ(), "JOURNAL_TEST_DIR="+string(dir))
	stdin, _ := child.StdinPipe()
	defer func() { _ = stdin.Close() }()
	stdout, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the child said %q", line)
	}
	wantWrites(t, dir, "", "slow")
	_, _ = child.Process.Kill(), child.Wait()
	wantWrites(t, dir, "slow(killed)", "")

	next := open(t, dir)
	traffic(next, 8)
	next.Close()
	wantWrites(t, dir, "slow(killed)", "")
	if content, _ := everything(t, dir); strings.Count(content, `"slow"`) != 2 { // an unknown outcome and a guard
		t.Error("the killed process's segments were not swept")
	}
}

func TestSizeIsCappedAndUnknownOutcomesOutlastIt(t *testing.T) {
	dir := state.Dir(t.TempDir())
	var writers sync.WaitGroup
	for i := range 3 {
		writers.Go(func() {
			j := open(t, dir)
			j.Finished(call(int64(i), "lost"), Unknown)
			traffic(j, 3)
			for range 400 {
				j.StreamBroke(Break{Stream: "listen", Age: time.Minute, Silence: time.Second, Clean: true})
			}
			j.Close()
		})
	}
	writers.Wait()
	for range 2 * keptSegments {
		j := open(t, dir)
		j.Finished(call(1, "short-lived"), Answered)
		j.Close()
		if content, _ := everything(t, dir); len(content) > keptBytes+segmentLimit+sharedLimit {
			t.Fatalf("the journal has %d bytes", len(content))
		}
	}
	wantWrites(t, dir, "lost lost lost", "")
	h := read(t, dir)
	want := Break{Stream: "listen", Age: time.Minute, Silence: time.Second, Clean: true}
	if len(h.Incidents) < 300 || len(h.Incidents) >= 1200 || h.Incidents[0].Break != want || h.Origin != origin {
		t.Errorf("%d incidents of %s, the first %+v", len(h.Incidents), h.Origin, h.Incidents[0])
	}
	if _, files := everything(t, dir); files > keptSegments+5 {
		t.Errorf("%d files", files)
	}
}

func TestTornAndNewerLinesAreSkipped(t *testing.T) {
	dir := state.Dir(t.TempDir())
	j := open(t, dir)
	j.SessionLost()
	if _, err := appendLines(dir.Path("journal", linkFile), []byte("\x00\x00\n"+`{"v":2,"time":7}`+"\n"+`{"v":1,"ti`)); err != nil {
		t.Fatal(err)
	}
	j.Slept()
	h := read(t, dir)
	if len(h.Incidents) != 2 || h.Incidents[0].Kind != KindSessionLost || h.Incidents[1].Kind != KindSlept || !h.Newer {
		t.Errorf("got %+v", h)
	}
}

func TestAFolderThatRefusesWritesCostsOneWarning(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(blocker, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	j := Open(state.Dir(blocker), origin, "", zerolog.New(&log))
	traffic(j, 1)
	j.Unreachable()
	j.Close()
	if strings.Count(log.String(), "cannot write the journal") != 1 || j.buffer.Len() > 0 {
		t.Errorf("logged %s and kept %d bytes", &log, j.buffer.Len())
	}
}

func TestALostRecordOfAnAnswerIsNoUnknownAfterACleanExit(t *testing.T) {
	dir := state.Dir(t.TempDir())
	j := open(t, dir)
	c := call(1, "pay")
	j.Sending(c)
	_ = j.writer.segment.file.Close() // every write fails from here on, as on a full disk
	j.Finished(c, Answered)
	j.Close()
	wantWrites(t, dir, "", "")
}

func TestAStoppedLockHolderDoesNotCostARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.Dir(t.TempDir())
		unlock, err := folder(dir).Lock(t.Context(), unknownFile)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		open(t, dir).Finished(call(1, "lost"), Unknown)
		wantWrites(t, dir, "lost", "")
	})
}

func TestWaitingForALockHoldsUpNoOtherWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.Dir(t.TempDir())
		unlock, err := folder(dir).Lock(t.Context(), unknownFile)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		j := open(t, dir)
		go j.Finished(call(1, "lost"), Unknown)
		synctest.Wait()
		if !j.mu.TryLock() {
			t.Fatal("the journal is locked meanwhile")
		}
		j.mu.Unlock()
		time.Sleep(2 * lockWait)
	})
}

func TestRecordingResumesAfterTheDiskHasHung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, answer := state.Dir(t.TempDir()), make(chan error)
		dir.MakeOptional(zerolog.Nop())
		j, answered := open(t, dir), call(1, "answered")
		j.Sending(answered)
		_ = dir.Do(func() error { return <-answer })
		j.Finished(answered, Answered)
		j.Sending(call(2, "during"))
		close(answer)
		time.Sleep(time.Second)
		j.Sending(call(3, "after"))
		wantWrites(t, dir, "", "during after")
	})
}

func BenchmarkCall(b *testing.B) {
	for _, kind := range []string{"read", "write"} {
		b.Run(kind, func(b *testing.B) {
			j, fresh, c := open(b, state.Dir(b.TempDir())), call(1, "create_issue"), new(Call)
			b.ReportAllocs()
			for b.Loop() {
				*c = *fresh
				if kind == "write" {
					j.Sending(c)
				}
				j.Finished(c, Answered)
			}
		})
	}
}

func TestAFollowerGetsEachEventOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.Dir(t.TempDir())
		j, follower := open(t, dir), Follow(dir)
		next := func() (kinds string) {
			time.Sleep(time.Second)
			events, err := follower.Next()
			if err != nil {
				t.Fatal(err)
			}
			for _, e := range events {
				kinds += fmt.Sprintf("%s:%s%s%d ", e.Kind, e.Tool, e.Outcome, len(e.Message))
			}
			return kinds
		}
		pay := call(1, "pay")
		j.Sending(pay)
		first := next()
		j.Finished(pay, Unknown)
		j.SessionLost()
		j.Logged("warn", strings.Repeat("x", 1<<20))
		if got := first + "| " + next() + "| " + next(); got != "sent:pay0 | call:payunknown0 session lost:0 warn:1003 | " {
			t.Errorf("got %s", got)
		}
		for range 2 * sharedLimit / messageLimit {
			j.Logged("warn", strings.Repeat("y", messageLimit))
		}
		if content, _ := everything(t, dir); len(content) > sharedLimit+4<<10 {
			t.Errorf("the warnings take %d bytes", len(content))
		}
	})
}
