//go:build linux

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A usage is what a process has taken from the system so far.
type usage struct {
	cpu                  time.Duration
	residentMiB, peakMiB float64
	threads, descriptors int
}

func usageOf(tb testing.TB, process *rig.Process) usage {
	tb.Helper()
	pid := process.Cmd.Process.Pid
	var cpu unix.Timespec
	rig.Check(tb, unix.ClockGettime(int32(^pid<<3|2), &cpu)) // the id that clock_getcpuclockid(3) gives
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	rig.Check(tb, err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rig.Check(tb, err)
	field := func(name string) (value float64) {
		_, rest, _ := strings.Cut(string(status), name+":")
		_, err := fmt.Sscan(rest, &value)
		rig.Check(tb, err)
		return value
	}
	return usage{
		cpu:         time.Duration(cpu.Nano()),
		residentMiB: field("VmRSS") / kib, peakMiB: field("VmHWM") / kib,
		threads: int(field("Threads")), descriptors: len(descriptors),
	}
}

func (u usage) String() string {
	return fmt.Sprintf("%.1f MiB resident, %.1f MiB at the peak, %d threads, %d descriptors", u.residentMiB, u.peakMiB, u.threads, u.descriptors)
}
