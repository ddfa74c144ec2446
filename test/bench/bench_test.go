//go:build linux

package bench

import (
	"slices"
	"testing"
	"time"
)

// figures describe one operation. Less is better in each.
type figures struct {
	wait    time.Duration // the median of what the host waited
	cpu     time.Duration // the bridge's, on average
	peakMiB float64       // the bridge's, over the whole run
}

// report replaces ns/op, which would count the time that the host takes to decode.
func report(b *testing.B, waits []time.Duration, cpu time.Duration, peakMiB float64) figures {
	slices.Sort(waits)
	f := figures{wait: waits[len(waits)/2], cpu: cpu / time.Duration(len(waits)), peakMiB: peakMiB}
	b.ReportMetric(float64(f.wait), "ns/op")
	if len(waits) >= 100 {
		b.ReportMetric(float64(waits[len(waits)*99/100]), "p99-ns")
	}
	b.ReportMetric(float64(f.cpu), "bridge-cpu-ns/op")
	b.ReportMetric(f.peakMiB, "bridge-peak-MiB")
	return f
}

func (w workload) measure(b *testing.B, through bridge) figures {
	s := prepare(b, w.link)
	operation := w.script(s)
	s.listen()
	s.connect(through)
	// Connections open, and a just-in-time compiler gets its chance.
	for began := time.Now(); time.Since(began) < 500*time.Millisecond; {
		operation()
	}
	var waits []time.Duration
	before := usageOf(b, s.Process)
	for b.Loop() {
		if b.Failed() {
			b.FailNow()
		}
		waits = append(waits, operation())
	}
	after := usageOf(b, s.Process)
	return report(b, waits, after.cpu-before.cpu, after.peakMiB)
}

// measureStart times an everyday start, not the first ever, up to the tool list.
func measureStart(b *testing.B, through bridge) figures {
	s := prepare(b, link{})
	s.listen()
	s.connect(through)
	s.Close()
	var (
		waits   []time.Duration
		cpu     time.Duration
		peakMiB float64
	)
	for b.Loop() {
		began := time.Now()
		s.connect(through)
		waits = append(waits, time.Since(began))
		used := usageOf(b, s.Process)
		cpu, peakMiB = cpu+used.cpu, max(peakMiB, used.peakMiB)
		s.Close()
		s.Stdout.Close()
	}
	return report(b, waits, cpu, peakMiB)
}

// eachBenchmark runs a sub-benchmark for the start and for each workload.
func eachBenchmark(b *testing.B, run func(*testing.B, func(*testing.B, bridge) figures)) {
	b.Run("start", func(b *testing.B) { run(b, measureStart) })
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) { run(b, w.measure) })
	}
}

func BenchmarkBridge(b *testing.B) {
	eachBenchmark(b, func(b *testing.B, measure func(*testing.B, bridge) figures) { measure(b, tether) })
}
