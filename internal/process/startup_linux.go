package process

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ShedStartup unmaps the executable's pages, so that only those which the relay uses come back.
// Initializing packages and parsing flags touches all of it, the other commands' code included.
// These pages are shared by every copy, so this lowers the resident size, not the private memory.
func ShedStartup() {
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uint64
	for line := range strings.Lines(string(mappings)) {
		first, rest, _ := strings.Cut(line, " ")
		if from, to, isRange := strings.Cut(first, "-"); isRange {
			if !strings.Contains(rest, " /") { // the executable's mappings come first
				return
			}
			start, _ = strconv.ParseUint(from, 16, 64)
			end, _ = strconv.ParseUint(to, 16, 64)
			if !strings.HasPrefix(rest, "r-") {
				end = start
			}
		} else if first == "Anonymous:" && strings.TrimSpace(rest) == "0 kB" { // with no page changed, the file has them all
			for _, advice := range []uintptr{unix.MADV_NOHUGEPAGE, unix.MADV_DONTNEED} {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(start), uintptr(end-start), advice)
			}
		}
	}
}
