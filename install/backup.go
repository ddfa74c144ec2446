package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

const backupsKept = 5

// folder is where a file's backups and receipts are kept. That is not beside the file,
// where a copy of a project's could get committed.
func (c *Change) folder() state.Dir {
	return state.Dir(filepath.Join(c.system.StateDir, "backups", state.Digest(c.target)))
}

func (c *Change) keepBackup() (string, error) {
	if c.info == nil {
		return "", nil
	}
	folder, suffix := c.folder(), "Z-"+filepath.Base(c.target)
	if err := folder.Create(); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(string(folder))
	if err != nil {
		return "", err
	}
	backup := folder.Path(time.Now().UTC().Format("20060102T150405.000000") + suffix)
	if err := state.WriteAtomic(backup, c.before, 0o600); err != nil {
		return "", err
	}
	// The oldest stays for good: it is the file from before the first edit.
	older := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !strings.HasSuffix(entry.Name(), suffix) })
	for i := 1; i <= len(older)-backupsKept+1; i++ {
		_ = os.Remove(folder.Path(older[i].Name())) // one too many does no harm
	}
	return backup, nil
}
