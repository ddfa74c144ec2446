//go:build linux

package bench

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

var soakCalls = flag.Int("soak.calls", 6000, "how many calls each soak makes; from 100000 on, memory must stay flat")

// A ledger sets what the server ran against what the host was told. Odd keys are writes.
type ledger struct {
	*session
	runs     []atomic.Int32 // by key
	verdicts []verdict      // by key
	started  atomic.Int64
}

type verdict int8

const (
	unanswered verdict = iota
	succeeded
	unknown
	notRun
)

func newLedger(s *session, calls int) *ledger {
	l := &ledger{session: s, runs: make([]atomic.Int32, calls), verdicts: make([]verdict, calls)}
	s.server.call = func(e *exchange) {
		l.runs[e.Params.Arguments.Key].Add(1)
		e.echoKey()
	}
	return l
}

// work makes calls until all are made. Any number of goroutines may run it.
func (l *ledger) work(int) {
	for key := int(l.started.Add(1)) - 1; key < len(l.runs) && !l.tb.Failed(); key = int(l.started.Add(1)) - 1 {
		write := key%2 == 1
		tool := "read"
		if write {
			tool = "write"
		}
		switch answer, ok := await(l.sendKey(tool, key)); {
		case !ok:
			l.tb.Errorf("call %d got no answer", key)
		case holdsKey(answer, key):
			l.verdicts[key] = succeeded
		case !write || !answer.Failed():
			l.tb.Errorf("%s %d got %s", tool, key, answer)
		case strings.Contains(answer.Text(), "outcome unknown"):
			l.verdicts[key] = unknown
		default:
			l.verdicts[key] = notRun
		}
	}
}

// audit requires that no write ran twice, and that none was reported wrongly.
func (l *ledger) audit() {
	counts := map[verdict]int{}
	for key, verdict := range l.verdicts {
		counts[verdict]++
		runs := l.runs[key].Load()
		if key%2 == 1 && runs > 1 || verdict == succeeded && runs == 0 || verdict == notRun && runs > 0 {
			l.tb.Errorf("call %d ran %d times and has verdict %d", key, runs, verdict)
		}
	}
	l.tb.Logf("%d calls: %d succeeded, %d writes unknown, %d writes not run, %d unanswered",
		len(l.verdicts), counts[succeeded], counts[unknown], counts[notRun], counts[unanswered])
}

// cutSome makes one first attempt in 300 fail: before its tool runs, after it, or at a gateway.
func (l *ledger) cutSome() {
	sound, tried := l.server.call, make([]atomic.Bool, len(l.runs))
	l.server.call = func(e *exchange) {
		key := e.Params.Arguments.Key
		fault := rand.New(rand.NewPCG(1, uint64(key))).IntN(900)
		if tried[key].Swap(true) || fault > 2 {
			sound(e)
			return
		}
		if fault > 0 {
			l.runs[key].Add(1)
		}
		if fault < 2 {
			panic(http.ErrAbortHandler)
		}
		e.w.WriteHeader(http.StatusBadGateway)
	}
}

func TestSoak(t *testing.T) {
	for name, over := range map[string]link{
		"HTTP1":      {dialect: sseAnswers, oauth: true},
		"HTTP2":      {tls: true, http2: true, oauth: true},
		"translated": {dialect: modern, oauth: true},
	} {
		t.Run(name, func(t *testing.T) { soak(t, over) })
	}
}

func soak(t *testing.T, over link) {
	const callsPerUpset, workers = 1000, 32
	l := newLedger(prepare(t, over), *soakCalls)
	l.cutSome()
	l.listen()
	l.connect(tether)
	began := time.Now()
	var working sync.WaitGroup
	defer working.Wait()
	working.Go(func() { together(workers, l.work) })

	var samples []usage
	for upset := 1; upset*callsPerUpset < *soakCalls; upset++ {
		rig.Eventually(t, "more calls", func() bool { return l.started.Load() > int64(upset*callsPerUpset) || t.Failed() })
		samples = append(samples, usageOf(t, l.Process))
		switch upset % 3 {
		case 0:
			l.server.token.Add(1)
		case 1:
			l.server.sessions.Clear()
		case 2:
			l.server.Crash()
			l.server.sessions.Clear()
			l.listen()
		}
	}
	working.Wait()
	l.audit()
	t.Logf("%d expiries, lost sessions and restarts in %v", len(samples), time.Since(began))
	if *soakCalls >= 100_000 {
		expectFlat(t, samples)
	}

	// Goroutines can be counted from outside only in the dump that ends the process.
	rig.Check(t, l.Cmd.Process.Signal(syscall.SIGQUIT))
	l.Wait()
	goroutines := strings.Count(l.Stderr(), "\ngoroutine ")
	t.Log(goroutines, "goroutines at the end")
	if goroutines == 0 || goroutines > 8*workers { // an idle connection has two
		t.Errorf("%d goroutines are left after %d workers", goroutines, workers)
	}
}

// expectFlat compares the medians of the second and the last tenth of the samples.
func expectFlat(t *testing.T, samples []usage) {
	tenth := len(samples) / 10
	for name, of := range map[string]func(usage) float64{
		"resident MiB": func(u usage) float64 { return u.residentMiB },
		"threads":      func(u usage) float64 { return float64(u.threads) },
		"descriptors":  func(u usage) float64 { return float64(u.descriptors) },
	} {
		median := func(part []usage) float64 {
			return of(slices.SortedFunc(slices.Values(part), func(a, b usage) int { return cmp.Compare(of(a), of(b)) })[len(part)/2])
		}
		early, late := median(samples[tenth:2*tenth]), median(samples[len(samples)-tenth:])
		t.Logf("%s: %.1f early, %.1f late", name, early, late)
		if late > early*1.2+3 {
			t.Errorf("%s grew from %.1f to %.1f", name, early, late)
		}
	}
}
