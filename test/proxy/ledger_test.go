//go:build (interop || endurance) && unix

package proxy

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// A fault strikes the first attempt of a call that reaches the backend.
type fault string

const (
	diesBefore   fault = "the backend dies before it runs the tool"
	diesAfter    fault = "the backend dies before its headers"
	diesMidway   fault = "the backend dies after its headers"
	hangs        fault = "the backend outlasts the proxy's time-out"
	leaksRefusal fault = "a refusal escapes from the tool"
	isSlow       fault = "the backend outlasts the host's time-out"
)

var faults = []fault{diesBefore, diesAfter, diesMidway, hangs, leaksRefusal, isSlow}

type outcome string

const (
	unanswered outcome = ""
	succeeded  outcome = "succeeded"
	notRun     outcome = "not run"
	mayHaveRun outcome = "may have run"
)

// An entry is one call as the model means it, however often the host or the bridge sends it.
type entry struct {
	key      int
	write    bool
	fault    fault
	timesOut bool // the host gives up on it, and makes it again

	attempts, runs atomic.Int32 // at the backend

	repeats int // by the host
	outcome outcome
	answer  string // unless it succeeded
}

type ledger []entry

func newLedger(calls int) ledger {
	l, random := make(ledger, calls), rand.New(rand.NewPCG(*seed, 1))
	// Each fault holds up every call in flight, so a long run has fewer in a thousand.
	oneIn := min(max(calls/10, 1), 600)
	for key := range l {
		e := &l[key]
		e.key, e.write = key, random.IntN(3) > 0
		if i := random.IntN(oneIn); i < len(faults) && (e.write || faults[i] != leaksRefusal) {
			e.fault = faults[i]
		}
		e.timesOut = (e.fault == isSlow || random.IntN(25) == 0) && !*steadyHost
	}
	return l
}

func (e *entry) result() string { return "result " + strconv.Itoa(e.key) + "." }

func (e *entry) record(answer rig.Message) {
	const didNotRun = 1001
	switch {
	case !answer.Failed() && strings.HasPrefix(answer.Text(), e.result()):
		e.outcome = succeeded
		return
	case answer.Error != nil && answer.Error.Code == didNotRun,
		e.repeats == 0 && strings.Contains(answer.Text(), "did not run"): // of a held repeat, the words are true
		e.outcome = notRun
	case answer.Failed():
		e.outcome = mayHaveRun
	}
	e.answer = answer.String()
}

// brokenPromise says what is wrong with a call, if anything.
func (e *entry) brokenPromise() string {
	switch runs := e.runs.Load(); {
	case e.write && runs > 1:
		return "the write ran more than once"
	case e.outcome == unanswered:
		return "it has no answer of its own"
	case e.outcome == notRun && runs > 0:
		return `it ran, and was answered "did not run"`
	case e.outcome == succeeded && runs == 0:
		return "it succeeded without running"
	case !e.write && e.outcome != succeeded:
		return "the read failed"
	}
	return ""
}

func (l ledger) audit(t *testing.T) {
	const shown = 5
	outcomes, broken := map[outcome]int{}, map[string]int{}
	var faulted, repeated int
	for key := range l {
		e := &l[key]
		outcomes[e.outcome]++
		faulted += min(len(e.fault), 1)
		repeated += min(e.repeats, 1)
		if problem := e.brokenPromise(); problem != "" {
			if broken[problem]++; broken[problem] <= shown {
				t.Errorf("call %d: %s: %d runs, %d repeats, timed out %t, fault %q, answer %s", key, problem, e.runs.Load(), e.repeats, e.timesOut, e.fault, e.answer)
			}
		}
	}
	t.Logf("%d calls, %d faulted, %d repeated by the host: %v; broken promises: %v", len(l), faulted, repeated, outcomes, broken)
	// A bridge that sent no write would break no promise.
	if outcomes[succeeded] < len(l)/2 {
		t.Errorf("only %d of %d calls succeeded", outcomes[succeeded], len(l))
	}
}
