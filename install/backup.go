package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

const backupsKept = 5

// folder is where a file's backups and receipts are kept. That is not beside the file,
// where a copy of a project's could get committed.
func (c *Change) folder() state.Dir {
	return state.Dir(filepath.Join(c.system.StateDir, "backups", state.Digest(c.target)))
}

// ScrubBackups blanks a server's secrets in every backup, unless a host's file still holds them.
// It is for an entry of ours that held them itself, and has been removed or now refers to them.
func (s System) ScrubBackups(server Server) error {
	const shortest = 8 // anything shorter may be a setting, and match all over
	if l, found := s.tether().launchIn(server.words()); found {
		server = s.launched(server, l)
	}
	var values []string
	for _, found := range s.secrets(server) {
		if len(found.value) >= shortest {
			values = append(values, spellings(found.value)...)
		}
	}
	if values = s.Unused(values); len(values) == 0 {
		return nil
	}
	var failure error
	for _, folder := range glob(filepath.Join(s.StateDir, "backups"), "*", "") {
		for _, backup := range glob(folder, "*Z-*", "") {
			content, err := atomicfile.ReadFile(backup)
			scrubbed := content
			for _, value := range values {
				scrubbed = bytes.ReplaceAll(scrubbed, []byte(value), []byte("REDACTED"))
			}
			if !bytes.Equal(scrubbed, content) {
				err = atomicfile.Write(backup, scrubbed, 0o600)
			}
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// spellings are the ways in which config files hold a value: bare, and between either kind of quotes.
func spellings(value string) []string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	forHTML, _ := json.Marshal(value)
	return []string{value, escaped, string(forHTML[1 : len(forHTML)-1]), strings.ReplaceAll(escaped, "/", `\/`), strings.ReplaceAll(value, "'", "''")}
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
	if err := atomicfile.Write(backup, c.before, 0o600); err != nil {
		return "", err
	}
	// The oldest stays for good: it is the file from before the first edit.
	older := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !strings.HasSuffix(entry.Name(), suffix) })
	for i := 1; i <= len(older)-backupsKept+1; i++ {
		_ = os.Remove(folder.Path(older[i].Name())) // one too many does no harm
	}
	return backup, nil
}
