package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
)

// A cluster is a set of cuts, in order of time, that agree in one measure.
type cluster struct {
	cuts  []cut
	value time.Duration
}

// limit finds a time-out that accounts for at least half of the cuts, and returns those.
// The others are all the cuts on record, any of which can speak against a limit.
func limit(cuts, others []cut) (report.Finding, []cut) {
	if quick, _ := split(cuts, func(c cut) bool { return c.Stream == "listen" && c.Age < report.AtOnce }); convincing(quick, cuts) {
		return report.Findingf(report.Warn, topicLink, "%d streams closed as soon as they had opened.", len(quick)).
			Diagnosed(report.ClosesAtOnce()), quick
	}
	idle, lifetime := commonest(cuts, others, cut.silence), commonest(cuts, others, cut.age)
	// Streams that are silent from the start fit both. Those that were busy lately speak for a lifetime.
	tie := slices.Equal(idle.cuts, lifetime.cuts)
	switch {
	case !tie && len(idle.cuts) >= len(lifetime.cuts), tie && len(idle.cuts) > 0 && idle.value >= lifetime.value/2:
		return report.Findingf(report.Warn, topicLink, "%d streams were cut %s after their last byte: an idle time-out on the path.%s",
			len(idle.cuts), report.Duration(idle.value), caveats(idle, tie, "age", "a limit on lifetime")).
			Diagnosed(report.IdleCut(idle.value)), idle.cuts
	case len(lifetime.cuts) > 0:
		return report.Findingf(report.Warn, topicLink, "%d streams were cut %s after they opened, though bytes had flowed: a lifetime limit on the path.%s",
			len(lifetime.cuts), report.Duration(lifetime.value), caveats(lifetime, tie, "silence", "an idle time-out")).
			Diagnosed(report.LifetimeCut(lifetime.value)), lifetime.cuts
	}
	return report.Finding{}, nil
}

func caveats(c cluster, tie bool, measure, rival string) string {
	var s string
	if tie {
		s = " All had the same " + measure + " too, so " + rival + " is not ruled out."
	}
	if lost, kept := split(c.cuts, func(c cut) bool { return c.sessionLost }); len(lost) > len(kept) {
		s += " The session ended with them: the server may expire sessions, or restart, at that interval."
	}
	return s
}

func convincing(some, all []cut) bool { return moments(some) >= enough && 2*len(some) >= len(all) }

// commonest returns the largest cluster, if it convinces and no stream has outlasted it meanwhile.
func commonest(cuts, others []cut, measure func(cut) time.Duration) cluster {
	sorted, _ := split(cuts, func(c cut) bool { return measure(c) >= report.AtOnce })
	slices.SortFunc(sorted, func(a, b cut) int { return cmp.Compare(measure(a), measure(b)) })
	var best []cut
	for from, to := 0, 0; from < len(sorted); from++ {
		for to < len(sorted) && measure(sorted[to]) <= withTolerance(measure(sorted[from])) {
			to++
		}
		if to-from > len(best) {
			best = sorted[from:to]
		}
	}
	if len(best) == 0 {
		return cluster{}
	}
	value := measure(best[len(best)/2])
	low, high := measure(best[0]), measure(best[len(best)-1])
	best, _ = split(cuts, func(c cut) bool { return measure(c) >= low && measure(c) <= high })
	first, last := best[0], best[len(best)-1]
	outlasted := slices.ContainsFunc(others, func(c cut) bool {
		return c.Stream == last.Stream && c.Time.After(first.Time) && c.Time.Before(last.Time) && measure(c) > withTolerance(withTolerance(value))
	})
	if outlasted || !convincing(best, cuts) {
		return cluster{}
	}
	return cluster{best, value}
}

// withTolerance allows for network delay and for proxies that check their timers now and then.
func withTolerance(d time.Duration) time.Duration { return d + max(250*time.Millisecond, d/25) }
