//go:build linux && interop

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/testing/rig"
)

// BenchmarkAgainstMCPRemote measures both bridges in turn on each workload, and ends with a table
// of mcp-remote's figures as multiples of mcp-tether's.
func BenchmarkAgainstMCPRemote(b *testing.B) {
	script := filepath.Join(rig.NPM(b, "testdata/mcp-remote"), "node_modules", "mcp-remote", "dist", "proxy.js")
	mcpRemote := func(home *rig.Home, over link, args ...string) *exec.Cmd {
		if over.dialect == modern {
			args = append(args, "--protocol", "auto")
		}
		// Its log line for each message would only slow it down.
		return home.Program("node", append(append([]string{script}, args...), "--silent")...)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nmcp-tether, and mcp-remote as a multiple\twait\t\tCPU\t\tpeak memory\t")
	eachBenchmark(b, func(b *testing.B, measure func(*testing.B, bridge) figures) {
		_, name, _ := strings.Cut(b.Name(), "/")
		var ours, theirs figures
		b.Run("mcp-tether", func(b *testing.B) { ours = measure(b, tether) })
		b.Run("mcp-remote", func(b *testing.B) {
			if strings.HasPrefix(name, "request/") && strings.HasSuffix(name, "16MiB") {
				b.Skip("it exits on a line over 10 MiB")
			}
			theirs = measure(b, mcpRemote)
		})
		if ours != (figures{}) {
			fmt.Fprintf(table, "%s\t%v\t%s\t%v\t%s\t%.1f MiB\t%s\n", name,
				ours.wait.Round(time.Microsecond), multiple(theirs.wait, ours.wait),
				ours.cpu.Round(time.Microsecond), multiple(theirs.cpu, ours.cpu),
				ours.peakMiB, multiple(theirs.peakMiB, ours.peakMiB))
		}
	})
	rig.Check(b, table.Flush())
}

func multiple[T time.Duration | float64](theirs, ours T) string {
	if theirs == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1fx", float64(theirs)/float64(ours))
}
