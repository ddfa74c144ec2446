package status

import (
	"errors"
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
	Until    time.Time         `json:"until"`
	Writes   []journal.WriteID `json:"writes"`
	Unlisted int               `json:"unlisted,omitempty"` // the journal's count at the time
}

// loadDismissal takes a file that cannot be read for none: showing too much is the safe side.
func loadDismissal(dir state.Dir) (d dismissal) {
	if dir.Load(dismissalFile, dismissalVersion, &d) != nil {
		return dismissal{}
	}
	return d
}

func (d dismissal) covers(w journal.Write) bool { return slices.Contains(d.Writes, w.WriteID) }

// unlisted counts the unknown outcomes that the journal has dropped and the user has not dealt with.
func (d dismissal) unlisted(history journal.History) int {
	stillListed, _ := split(history.Unknown, d.covers)
	return max(history.Unlisted-d.Unlisted-(len(d.Writes)-len(stillListed)), 0)
}

// saveDismissal hides the unknown outcomes, and the disconnects until now, from later reports. The journal keeps them.
func saveDismissal(dir state.Dir, history journal.History, now time.Time) error {
	if err := dir.Load(dismissalFile, dismissalVersion, new(dismissal)); errors.Is(err, state.ErrNewer) {
		return err
	}
	d := dismissal{Until: now, Unlisted: history.Unlisted}
	for _, w := range history.Unknown {
		d.Writes = append(d.Writes, w.WriteID)
	}
	return dir.Save(dismissalFile, dismissalVersion, d)
}
