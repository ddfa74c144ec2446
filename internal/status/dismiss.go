package status

import (
	"slices"
	"time"

	"github.com/mcp-tether/mcp-tether/internal/journal"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	dismissalFile    = "dismissed.json"
	dismissalVersion = 1
)

// A dismissal is what the user has dealt with. Writes are named one by one, since a write that was
// in flight at the time can become unknown later.
type dismissal struct {
	Until  time.Time   `json:"until"`
	Writes []time.Time `json:"writes"`
}

// loadDismissal takes a file that cannot be read for none: showing too much is the safe side.
func loadDismissal(dir state.Dir) (d dismissal) {
	if dir.Load(dismissalFile, dismissalVersion, &d) != nil {
		return dismissal{}
	}
	return d
}

func (d dismissal) covers(w journal.Write) bool { return slices.ContainsFunc(d.Writes, w.Sent.Equal) }

// Dismiss hides from later reports the unknown outcomes in this one, and the disconnects until now.
// The journal keeps them.
func (r Report) Dismiss(now time.Time) error {
	for _, server := range r.Servers {
		dir := state.Dir(server.Folder)
		history, err := journal.Read(dir)
		if err != nil {
			return err
		}
		before, after := loadDismissal(dir), dismissal{Until: now}
		for _, w := range server.Unknown {
			before.Writes = append(before.Writes, w.Sent)
		}
		for _, w := range history.Unknown { // so the list shrinks with the journal
			if before.covers(w) {
				after.Writes = append(after.Writes, w.Sent)
			}
		}
		if err := dir.Save(dismissalFile, dismissalVersion, after); err != nil {
			return err
		}
	}
	return nil
}
