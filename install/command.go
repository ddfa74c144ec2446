package install

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

// Program is the command in a project's file, where a path of this machine would not do.
const Program = "mcp-tether"

// StableCommand returns an absolute path that starts the given executable now and its successor
// after an upgrade. Package managers keep each version in a folder of its own and link to it.
func StableCommand(executable string) string {
	resolved, err := filepath.EvalSymlinks(executable)
	if err != nil {
		return executable
	}
	name := filepath.Base(resolved)
	parts := strings.Split(resolved, string(filepath.Separator))
	var candidates []string
	for i, part := range parts {
		prefix := strings.Join(parts[:i], string(filepath.Separator))
		switch {
		case i+2 >= len(parts):
		case part == "Cellar" || part == "Caskroom": // Homebrew
			candidates = append(candidates, filepath.Join(prefix, "bin", name), filepath.Join(prefix, "opt", parts[i+1], "bin", name))
		case part == "apps": // Scoop
			candidates = append(candidates, filepath.Join(prefix, part, parts[i+1], "current", name))
		}
	}
	if onPath, err := exec.LookPath(name); err == nil && filepath.IsAbs(onPath) {
		candidates = append(candidates, onPath)
	}
	if i := slices.IndexFunc(candidates, func(candidate string) bool { return sameFile(candidate, resolved) }); i >= 0 {
		return candidates[i]
	}
	return resolved
}

// temporaryFolder matches the caches that npx, pnpm dlx, yarn dlx, bunx and go run start a program from.
var temporaryFolder = lazily(`[/\\](?:_npx|dlx|dlx-\w+|bunx-[^/\\]+|go-build\d*)[/\\]`)

// LastingCopy returns where this program must be copied to before an entry can run it, or "" if it will stay where it is.
func (s System) LastingCopy() string {
	if !temporaryFolder().MatchString(s.Executable) {
		return ""
	}
	return s.Absolute(filepath.Join(s.StateDir, "bin", Program+filepath.Ext(s.Executable)))
}

// CopyExecutable puts a program in place, even while hosts run an earlier one from there.
func CopyExecutable(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if earlier, _ := os.ReadFile(to); bytes.Equal(earlier, content) {
		return nil
	}
	if err := state.Dir(filepath.Dir(to)).Create(); err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // a running program can be renamed, but not replaced
		_ = os.Rename(to, to+".old")
	}
	return atomicfile.Write(to, content, 0o700)
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// programName is the name in a command of any system, without folder or Windows extension.
func programName(command string) string {
	name := strings.ToLower(strings.TrimSpace(command[strings.LastIndexAny(command, `/\`)+1:]))
	for _, extension := range []string{".exe", ".cmd", ".bat", ".ps1"} {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}
