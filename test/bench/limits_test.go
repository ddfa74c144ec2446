//go:build linux

package bench

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const (
	messageLimit = 256 * mib // the default of --max-message-size
	memoryCap    = 3 * messageLimit
	endless      = 4 * messageLimit // where a source without an end stops, so that a failing test does too
	smallPeakMiB = 96               // for a bridge that has no reason to hold much
)

// connectCapped starts a bridge with default flags that dies if it takes more than memoryCap.
func (s *session) connectCapped() {
	s.listen()
	s.connect(tether)
	rig.Check(s.tb, unix.Prlimit(s.Cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
}

// onWrite scripts the tool named write. The tool named read stays sound.
func (s *session) onWrite(tool func(*exchange)) {
	s.server.call = func(e *exchange) {
		if e.Params.Name == "write" {
			tool(e)
		} else {
			e.echoKey()
		}
	}
}

// expectRecovery requires that the next call works, and that memory stayed within bounds.
func (s *session) expectRecovery(peakMiB float64) {
	s.tb.Helper()
	s.roundTrip("read", 7)
	used := usageOf(s.tb, s.Process)
	s.tb.Log(used)
	if used.peakMiB > peakMiB {
		s.tb.Errorf("the bridge took %.0f MiB, want at most %.0f", used.peakMiB, peakMiB)
	}
}

// pour writes start and then unit over and over, and reports whether the reader stopped it.
func pour(write func(...string) bool, start, unit string) (stopped bool) {
	block := fill(unit, mib)
	ok := write(start)
	for written := 0; ok && written < endless; written += len(block) {
		ok = write(block)
	}
	return !ok
}

func startOfResult(e *exchange) string {
	return `{"jsonrpc":"2.0","id":` + string(e.ID) + `,"result":{"text":"`
}

// gzipBomb inflates a thousandfold. Gzip members may follow each other, so one small one serves.
func gzipBomb(e *exchange, start string) {
	member := func(text string) string {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = io.WriteString(packer, text)
		packer.Close()
		return packed.String()
	}
	e.w.Header().Set("Content-Encoding", "gzip")
	e.write(member(start), strings.Repeat(member(fill("a", mib)), endless/mib))
}

func TestOversizedAnswerFailsAlone(t *testing.T) {
	line := func(e *exchange) {
		e.jammed.Store(true)
		pour(e.write, "data: "+startOfResult(e), "a")
	}
	for name, c := range map[string]struct {
		dialect dialect
		tool    func(*exchange)
	}{
		"endless body":             {jsonAnswers, func(e *exchange) { pour(e.write, startOfResult(e), "a") }},
		"endless line":             {sseAnswers, line},
		"endless line on HTTP+SSE": {oldSSE, line},
		"endless event":            {sseAnswers, func(e *exchange) { pour(e.write, "", "data: "+fill("a", 100)+"\n") }},
		"gzip bomb":                {jsonAnswers, func(e *exchange) { gzipBomb(e, startOfResult(e)) }},
		"gzip bomb in an event":    {sseAnswers, func(e *exchange) { gzipBomb(e, "data: "+startOfResult(e)) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t, link{dialect: c.dialect})
			var runs atomic.Int64
			s.onWrite(func(e *exchange) { runs.Add(1); c.tool(e) })
			s.connectCapped()
			call := s.sendKey("write", 1)
			answer := call.Wait()
			t.Log("refused after", answer.Arrived.Sub(call.Sent))
			rig.Mentions(t, answer.Text(), "--max-message-size")
			s.expectRecovery(memoryCap / mib)
			if runs.Load() != 1 {
				t.Errorf("the write ran %d times", runs.Load())
			}
		})
	}
}

func TestEndlessErrorPageIsNotRead(t *testing.T) {
	s := prepare(t, link{})
	stopped := make(chan bool, 1)
	s.onWrite(func(e *exchange) {
		e.w.WriteHeader(http.StatusBadGateway)
		stopped <- pour(e.write, "<html>", "a")
	})
	s.connectCapped()
	rig.Mentions(t, s.sendKey("write", 1).Wait().Text(), "502", "outcome unknown")
	if !rig.Receive(t, "the end of the page", stopped) {
		t.Error("the bridge read the whole page")
	}
	s.expectRecovery(smallPeakMiB)
}

func TestEndlessLineFromTheHost(t *testing.T) {
	s := prepare(t, link{})
	s.connectCapped()
	pour(func(parts ...string) bool {
		_, err := io.WriteString(s.Stdin, parts[0])
		return err == nil
	}, `{"jsonrpc":"2.0","method":"tools/call","params":{"text":"`, "a")
	s.WriteLine(nil)
	rig.Mentions(t, rig.Receive(t, "the refusal", s.Unasked).Text(), "--max-message-size")
	s.expectRecovery(memoryCap / mib)
}

// untilStill waits until a count has begun and then stopped growing, and returns it.
func untilStill(tb testing.TB, count *atomic.Int64) (last int64) {
	rig.Eventually(tb, "back-pressure", func() bool {
		last = count.Load()
		time.Sleep(300 * time.Millisecond)
		return last > 0 && last == count.Load()
	})
	return last
}

func TestFloodAtAHostThatDoesNotRead(t *testing.T) {
	for name, over := range map[string]link{
		"HTTP1": {dialect: sseAnswers}, "HTTP2": {dialect: sseAnswers, tls: true, http2: true}, "HTTP+SSE": {dialect: oldSSE},
	} {
		t.Run(name, func(t *testing.T) {
			const most = endless / kib
			var sent atomic.Int64
			var enough atomic.Bool
			s := prepare(t, over)
			s.onWrite(func(e *exchange) {
				for text := fill("a", kib); !enough.Load() && sent.Load() < most && e.notify(text); {
					sent.Add(1)
				}
				e.echoKey()
			})
			s.connectCapped()
			call := s.sendKey("write", 1)
			if untilStill(t, &sent) == most {
				t.Error("the bridge took the whole flood")
			}
			enough.Store(true)
			for received := int64(0); ; received++ { // the host reads again
				rig.Eventually(t, "the rest of the flood", func() bool { return len(s.Unasked)+len(call.Answer) > 0 })
				if len(s.Unasked) == 0 {
					if received != sent.Load() {
						t.Errorf("%d notifications of %d came before the answer", received, sent.Load())
					}
					break
				}
				<-s.Unasked
			}
			s.succeeded(call, 1)
			s.expectRecovery(smallPeakMiB)
		})
	}
}

func TestEndlessPagination(t *testing.T) {
	for _, toolsAPage := range []int{2, 2000} {
		t.Run(fmt.Sprint(toolsAPage, " tools a page"), func(t *testing.T) {
			const most = 100_000
			var pages, written atomic.Int64
			tools := manyTools(toolsAPage)
			s := prepare(t, link{})
			s.server.list = func(e *exchange) {
				page := pages.Add(1)
				members := strings.ReplaceAll(tools, `"tool-`, fmt.Sprintf(`"tool-%d-`, page))
				if page < most && written.Add(int64(len(members))) < endless {
					members += fmt.Sprintf(`,"nextCursor":"%d"`, page)
				}
				e.result(members)
			}
			// To decide on a replay, the bridge reads the list by itself.
			s.server.call = func(e *exchange) {
				if e.Params.Arguments.Key == 1 {
					panic(http.ErrAbortHandler)
				}
				e.echoKey()
			}
			s.connectCapped()
			call := s.sendKey("unlisted", 1)
			answer := call.Wait()
			t.Log("answered after", answer.Arrived.Sub(call.Sent))
			rig.Mentions(t, answer.Text(), "outcome unknown")
			if untilStill(t, &pages) >= most || written.Load() >= endless {
				t.Error("the bridge followed every page")
			}
			if t.Log(pages.Load(), "pages were read"); pages.Load() < 3 {
				t.Error("the bridge did not read the list")
			}
			s.expectRecovery(memoryCap / mib)
		})
	}
}
