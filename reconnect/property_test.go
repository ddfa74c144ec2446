package reconnect_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/mcptest"
)

var seeds = flag.Uint64("seeds", 2, "fault schedules for each pairing in TestPromisesHoldUnderRandomFaults")

// A storm is a seeded schedule of faults. The seed fixes what is drawn; which request draws what
// is up to the scheduler.
type storm struct {
	*world
	mu       sync.Mutex // guards the rest
	random   *rand.Rand
	rotated  time.Time
	restarts []time.Time
	listHit  time.Time
}

func (s *storm) below(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

func (s *storm) upTo(longest time.Duration) time.Duration {
	return time.Duration(s.below(int(longest/time.Millisecond))) * time.Millisecond
}

// meet gives one request in five a fault, whatever the request is for.
func (s *storm) meet(r *request) {
	faults := []step{
		mcptest.Drop, mcptest.Status(502, ""), mcptest.Status(429, ""), mcptest.Status(404, "no route"),
		s.expireToken,
		func(r *request) { s.Server.Expire(); mcptest.Serve(r) },
	}
	if r.Method == "tools/call" {
		for _, status := range []int{401, 403, 404, 410, 421, 429} { // a tool acts, and then a sign of refusal comes back
			faults = append(faults, mcptest.Running(mcptest.Status(status, "from downstream")))
		}
		faults = append(faults, mcptest.Lose, mcptest.Running(mcptest.Status(504, "")),
			mcptest.Running(func(*request) { s.restart() }),
			mcptest.Running(func(r *request) { r.Sleep(s.upTo(time.Second)); r.Cut() }))
		if r.Header("Mcp-Session-Id") != "" {
			faults = append(faults, parkAndCut, parkAndCut)
		}
	}
	switch draw := s.below(5 * len(faults)); {
	case draw < len(faults) && !s.spares(r):
		faults[draw](r)
	case r.Method == "tools/call":
		mcptest.Slow(s.upTo(200 * time.Millisecond))(r)
	default:
		mcptest.Serve(r)
	}
}

// spares keeps the bridge's own request for the tools from using up its replays.
func (s *storm) spares(r *request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.Is("tools/list") {
		return false
	}
	if time.Since(s.listHit) < 5*time.Second {
		return true
	}
	s.listHit = time.Now()
	return false
}

func (s *storm) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restarts = append(s.restarts, time.Now())
	s.Server.Restart()
}

// restartsDuring counts those that may have cost the call an attempt which the server never saw.
func (s *storm) restartsDuring(answer mcptest.Answer) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, at := range s.restarts {
		if before := answer.Arrived.Sub(at); before >= 0 && before <= answer.Took {
			count++
		}
	}
	return count
}

// expireToken spares a call a second expiry: a request is retried once for each cause.
func (s *storm) expireToken(r *request) {
	s.mu.Lock()
	if time.Since(s.rotated) > retryFor {
		s.rotated = time.Now()
		s.Server.RotateToken()
	}
	s.mu.Unlock()
	mcptest.Serve(r)
}

// A trial is one call, told apart by its argument.
type trial struct {
	*mcptest.Call
	tool      string
	cancelled bool
}

func (s *storm) burst(h *mcptest.Host, trials []trial) []trial {
	for range 1 + s.below(6) {
		t := trial{tool: [...]string{"read", "write"}[s.below(2)], cancelled: s.below(10) == 0}
		t.Call = h.Begin(t.tool, fmt.Sprint(`"n":`, len(trials)))
		if time.Sleep(s.upTo(50 * time.Millisecond)); t.cancelled {
			t.Cancel()
		}
		trials = append(trials, t)
	}
	if s.below(8) == 0 {
		s.Server.Network.FailDials(syscall.ECONNREFUSED)
		s.restart()
		time.Sleep(s.upTo(5 * time.Second))
		if dialect := mcptest.LegacyHosts[s.below(3)].Server; !h.Modern && s.below(3) == 0 {
			s.Server.Set(func(deployed *settings) { deployed.Dialect = dialect })
		}
		s.Server.Start()
	}
	time.Sleep(s.upTo(4 * time.Second))
	return trials
}

func TestPromisesHoldUnderRandomFaults(t *testing.T) {
	schedules := map[string]uint64{}
	for seed := range *seeds {
		schedules[fmt.Sprint("seed ", seed)] = seed
	}
	mcptest.Cases(t, schedules, func(w *world, seed uint64) {
		s := &storm{world: w, random: rand.New(rand.NewPCG(seed, 0))}
		w.Server.JSON, w.Server.PageSize = seed%2 == 0, int(seed%3)*2
		w.RequireToken()
		h := w.Connect()
		calm := w.Server.Always("*", s.meet)
		var trials []trial
		for len(trials) < 80 {
			trials = s.burst(h, trials)
		}
		calm()
		w.Sleep(time.Minute)
		s.judge(trials)
		w.Between("a call after the storm", w.OK(h.Tool("write")).Took, 0, 2*time.Second)
	}, mcptest.Every...)
}

// judge checks the promises. That no call is answered twice is checked by the host.
func (s *storm) judge(trials []trial) {
	w := s.world
	runs, arrivals, ids := map[string]int{}, map[string]int{}, map[string]bool{}
	for _, r := range w.Server.Ran("tools/call") {
		runs[r.Get("params", "arguments", "n")]++
	}
	for _, r := range w.Server.Seen("tools/call") {
		arrivals[r.Get("params", "arguments", "n")]++
		if _, err := strconv.ParseInt(string(r.ID), 10, 32); err != nil || ids[string(r.ID)] {
			w.Errorf("the id %s is not a fresh small integer", r.ID)
		}
		ids[string(r.ID)] = true
	}
	for i, t := range trials {
		n := strconv.Itoa(i)
		if t.tool == "write" && runs[n] > 1 {
			w.Errorf("%s %s ran %d times", t.tool, n, runs[n])
		}
		if t.cancelled {
			continue
		}
		switch answer := t.Wait(); {
		case !answer.Failed():
			w.Equal("the result", answer.GetText("result", "content", "0", "text"), fmt.Sprintf(`ran %s {"n":%s}`, t.tool, n))
		case t.tool == "read" && arrivals[n] > 1 && strings.Contains(answer.GetText("error", "message"), "rejected the credentials"): // after its one refresh
		case t.tool == "read" && arrivals[n]+s.restartsDuring(answer) < 4: // else it may have used up its replays
			w.Errorf("read %s did not survive: %s", n, answer)
		case answer.IsNotRun() && runs[n] > 0:
			w.Errorf("%s %s ran, and was told: %s", t.tool, n, answer)
		case answer.GetText("error", "data", "outcome") == "rejected" && runs[n] == 0: // another revision's 400, whose control met a fault
		case t.tool == "write" && !answer.IsNotRun() && !answer.IsUnknown() && !answer.IsRejected():
			w.Errorf("write %s was not told whether it ran: %s", n, answer)
		}
	}
}
