package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/cli/report"
	"github.com/mcp-tether/mcp-tether/internal/journal"
)

const (
	topicLink = "Disconnects"
	// enough is how many separate occasions make a pattern.
	enough = 3
	// together is how close in time breaks must be to count as one occasion: one fault cuts all streams.
	together = 200 * time.Millisecond
	// aftermath is how long after a break its cause may still come to light.
	aftermath = 10 * time.Second
)

// A cut is a broken stream and what came with it.
type cut struct {
	journal.Incident
	slept, unreachable, sessionLost bool
}

func (c cut) age() time.Duration     { return c.Age }
func (c cut) silence() time.Duration { return c.Silence }

// patterns explains the incidents, which are in order of time. Each explanation takes the cuts
// that it accounts for, the surest first.
func patterns(incidents []journal.Incident) []report.Finding {
	if len(incidents) == 0 {
		return []report.Finding{report.Findingf(report.OK, topicLink, "None.")}
	}
	var findings []report.Finding
	all := cutsOf(incidents)
	asleep, awake := split(all, func(c cut) bool { return c.slept })
	_, rest := split(awake, func(c cut) bool { return c.unreachable })
	explained := map[time.Time]bool{}
	for {
		finding, cuts := limit(rest, awake)
		if len(cuts) == 0 {
			break
		}
		findings = append(findings, finding)
		for _, c := range cuts {
			explained[c.Time] = true
		}
		_, rest = split(rest, func(c cut) bool { return explained[c.Time] })
	}
	findings = append(findings, restarts(incidents, explained)...)
	if n := occasions(timesOf(incidents, journal.KindSlept), aftermath); n > 0 {
		findings = append(findings, report.Findingf(report.Note, topicLink, "This machine slept %s, which broke %s.",
			times(n), report.Count(len(asleep), "stream")).Diagnosed("sleep", ""))
	}
	if _, rest = split(rest, func(c cut) bool { return c.sessionLost }); len(rest) > 0 {
		findings = append(findings, unexplained(rest))
	}
	return findings
}

func cutsOf(incidents []journal.Incident) []cut {
	slept := afterSleep(incidents)
	unreachable := timesOf(incidents, journal.KindUnreachable)
	lost := timesOf(incidents, journal.KindSessionLost)
	var cuts []cut
	for _, incident := range incidents {
		if incident.Kind == journal.KindBreak {
			at := incident.Time
			cuts = append(cuts, cut{
				Incident:    incident,
				slept:       slept(at),
				unreachable: between(unreachable, at.Add(-together), at.Add(reach(incident))),
				sessionLost: between(lost, at.Add(-together), at.Add(reach(incident))),
			})
		}
	}
	return cuts
}

// reach is the aftermath of one break. Where breaks come fast, a later fault belongs to a later one.
func reach(i journal.Incident) time.Duration { return min(aftermath, max(time.Second, i.Age/2)) }

// restarts reports the outages and lost sessions that no limit accounts for.
func restarts(incidents []journal.Incident, explained map[time.Time]bool) []report.Finding {
	var lost []time.Time
	var lastExplained time.Time
	for _, incident := range incidents {
		if explained[incident.Time] {
			lastExplained = incident.Time
		}
		if incident.Kind == journal.KindSessionLost && incident.Time.Sub(lastExplained) > aftermath {
			lost = append(lost, incident.Time)
		}
	}
	outages := slices.DeleteFunc(timesOf(incidents, journal.KindUnreachable), afterSleep(incidents))
	lost = slices.DeleteFunc(lost, afterSleep(incidents))
	var findings []report.Finding
	add := func(at []time.Time, code, what, meaning, remedy string) {
		n := occasions(at, time.Second)
		if n == 0 {
			return
		}
		what = fmt.Sprintf("%s %s, last at %s", what, times(n), report.Time(at[len(at)-1]))
		finding := report.Findingf(report.Warn, topicLink, "%s: %s.", what, meaning).Diagnosed(code, remedy)
		if n < enough {
			finding = report.Findingf(report.Note, topicLink, "%s: %s. Too few to call a pattern.", what, meaning).Diagnosed(code, "")
		}
		findings = append(findings, finding)
	}
	add(lost, "restarts", "The server forgot its session", "a restart, or a session that expired or reached another replica",
		"Compare the times with the server's deploys and crashes. If it did not restart, run mcp-tether doctor URL to test stickiness.")
	add(outages, "outages", "The server was unreachable", "a restart, a network or VPN that was down, or a wrong URL",
		"If it is still away, mcp-tether doctor URL says why. Calls wait as long as --retry-for (45 s) for it to return.")
	return findings
}

func afterSleep(incidents []journal.Incident) func(time.Time) bool {
	slept := timesOf(incidents, journal.KindSlept)
	return func(at time.Time) bool { return between(slept, at.Add(-3*aftermath), at.Add(aftermath)) }
}

func unexplained(cuts []cut) report.Finding {
	last := cuts[len(cuts)-1]
	verdict := "Their ages and silences differ, so no time-out explains them."
	if moments(cuts) < enough {
		verdict = "The evidence is too thin to name a cause."
	}
	return report.Findingf(report.Note, topicLink, "%s broke, the last at the age of %s, %s after its last byte. %s",
		report.Count(len(cuts), "stream"), report.Duration(last.Age), report.Duration(last.Silence), verdict).
		Diagnosed("unexplained", "If it goes on, mcp-tether doctor URL --idle 6m watches a stream for a cut.")
}

func timesOf(incidents []journal.Incident, kind journal.IncidentKind) []time.Time {
	var at []time.Time
	for _, incident := range incidents {
		if incident.Kind == kind {
			at = append(at, incident.Time)
		}
	}
	return at
}

func between(sorted []time.Time, from, to time.Time) bool {
	i, _ := slices.BinarySearchFunc(sorted, from, time.Time.Compare)
	return i < len(sorted) && !sorted[i].After(to)
}

// occasions counts times, taking those that follow each other within gap as one: every copy of
// the bridge records the same fault.
func occasions(sorted []time.Time, gap time.Duration) int {
	n := min(len(sorted), 1)
	for i := 1; i < len(sorted); i++ {
		if sorted[i].Sub(sorted[i-1]) > gap {
			n++
		}
	}
	return n
}

func moments(cuts []cut) int {
	at := make([]time.Time, len(cuts))
	for i, c := range cuts {
		at[i] = c.Time
	}
	return occasions(at, together)
}

func split[T any](all []T, test func(T) bool) (yes, no []T) {
	for _, c := range all {
		if test(c) {
			yes = append(yes, c)
		} else {
			no = append(no, c)
		}
	}
	return yes, no
}

func times(n int) string {
	return cmp.Or(map[int]string{1: "once", 2: "twice"}[n], report.Count(n, "time"))
}
